// Names that shaderkit, naga, Slang or GLSL use for things of their own.
struct std140_mat { m_col0: u32, m_col1: u32 }
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
var<workgroup> sk_first: array<u32, 2>;
var<workgroup> sk_i: u32;
var<private> sk_jump: u32;
var<private> gl_NumWorkGroups: u32;
override sk_0 = 2u;
override sk_copy = 3u;
fn sk_probe() -> u32 { return sk_0; }
fn sk_zero_main() -> u32 { return sk_copy; }
fn sk_barrier() -> u32 { return 4u; }
fn sk_remainder(a: i32) -> i32 { return a % 3; }
fn naga_div(a: u32, b: u32) -> u32 { return a / b + 1u; }
fn naga_mod(a: i32, b: i32) -> i32 { return a + b; }
fn main_1() -> u32 { return 5u; }
fn put(p: ptr<workgroup, u32>, sk_at_p: u32) { *p = sk_at_p; }
fn sk_put(barrier: u32) -> u32 { return barrier + std140_mat(1u, 2u).m_col1; }
@compute @workgroup_size(1)
fn main() {
    let sk_index = o[0] + 1u;
    var loop_bound = vec2(2u, 0u);
    while loop_bound.x > 0u { loop_bound -= vec2(1u, 0u); sk_jump++; }
    put(&sk_first[sk_index], sk_probe());
    put(&sk_i, sk_zero_main());
    workgroupBarrier();
    gl_NumWorkGroups = sk_jump;
    let uint = sk_first[1];
    let _e1 = sk_first[0] + sk_i;
    o[0] = uint + 10u * _e1 + 100u * gl_NumWorkGroups;
    o[1] = sk_barrier() + main_1() + sk_put(sk_index);
    o[2] = u32(naga_mod(sk_remainder(-7 - i32(sk_index)), 10)) + naga_div(6u, sk_index);
}
