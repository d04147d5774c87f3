// Sixteen independent chains of f32 multiply-adds, 128 of them a round.
struct Params {
    rounds: u32,
    factor: f32,
    term: f32,
}

@group(0) @binding(0) var<storage, read_write> sums: array<f32>;
@group(0) @binding(1) var<uniform> params: Params;

fn advance(x: vec4<f32>, factor: vec4<f32>, term: vec4<f32>) -> vec4<f32> {
    let y = fma(fma(fma(fma(x, factor, term), factor, term), factor, term), factor, term);
    return fma(fma(fma(fma(y, factor, term), factor, term), factor, term), factor, term);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let factor = vec4(params.factor);
    let term = vec4(params.term);
    var a = vec4(1.0, 2.0, 3.0, 4.0) + f32(id.x % 7u);
    var b = a + 4.0;
    var c = a + 8.0;
    var d = a + 12.0;
    for (var i = 0u; i < params.rounds; i++) {
        a = advance(a, factor, term);
        b = advance(b, factor, term);
        c = advance(c, factor, term);
        d = advance(d, factor, term);
    }
    sums[id.x] = dot(a + b + c + d, vec4(1.0));
}
