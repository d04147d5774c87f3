RWStructuredBuffer<uint> o;
#define TWICE(i) \
  o[i] += 1u; /* the first, \
  and then */ \
  o[i] += 1u;
// import missing; \
import missing;
[shader("compute")] [numthreads(1, 1, 1)]
void main() {
  TWICE(0)
  o[1] = 1u;
  // switched off: \
  o[1] = 2u;
}
