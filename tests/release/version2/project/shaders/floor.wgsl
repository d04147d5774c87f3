override WIDTH: u32 = 32;

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(WIDTH)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let i = id.x;
    if (i >= arrayLength(&y)) { return; }
    let n = f32(arrayLength(&y));
    y[i] = x[i] * floor(n / f32(arrayLength(&x)));
}
