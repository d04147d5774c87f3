override SCALE = 1.0;
var<push_constant> count: u32;
var<workgroup> total: atomic<u32>;
@group(0) @binding(0) var<storage> x: array<f32>;
@group(1) @binding(0) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(num_workgroups) groups: vec3u) {
    for (var i = lane; i < min(count, arrayLength(&x)); i += 8) {
        atomicAdd(&total, u32(x[i] * SCALE > 0));
    }
    workgroupBarrier();
    y[lane] = atomicLoad(&total) << groups.x;
}
