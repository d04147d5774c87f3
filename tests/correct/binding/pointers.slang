// Slang's pointers: subscripts, arithmetic, members, choices and atomics.
struct Item { uint weight; uint* values; };

uint* skipped(uint* from, int count) { return from + count; }

[shader("compute")]
[numthreads(32, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uniform uint* x, uniform uint* y, uniform Item* items,
          uniform uint* total, uniform uint n)
{
    uint i = id.x;
    if (i >= n) return;
    items[i].weight = i;
    items[i].values = skipped(x, i);
    uint* end = x + n;
    uint* chosen = i % 2 == 0 ? items[i].values : end - 1;
    uint sum = 0;
    for (uint* p = x; p != end && p != x + 3; p++) sum += *p;
    y[i] = *chosen + end[-1 - int(i)] + (items + i)->weight + sum + *(uint*)((uint64_t)x + 4 * i);
    InterlockedAdd(*total, x[i]);
}
