@group(0) @binding(0) var<storage, read_write> o: array<u32>;
#define NEG(x) -x
#define SLASH /
#define CALL(f, ...) f(__VA_ARGS__)
#define EACH(n, body) for (var i = 0u; i < n; i++) { body } // a comment \
    that goes on
#define LONG 1u /* one, \
    then */ + 2u
#define JOIN(a, b) a ## b
#define o o
#if (2 || 1 / 0) && (1 ? -1 : 0u) > 0 && 0x10 == 020 && ~0 >> 70
#define CHOSEN 1u
#endif
@compute @workgroup_size(1)
fn main() {
    let a = 6;
    o[0] = u32(a-NEG(NEG(NEG(1)))) + u32(a SLASH/* not a comment's start */2);
    o[1] = CALL(clamp, 9u, 1u, JOIN(4, u));
    EACH(2u,
        o[2] += LONG; // within a call
        o[3] += CHOSEN;
    )
}
