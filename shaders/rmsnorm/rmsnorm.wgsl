// y = x / sqrt(mean(x²) + epsilon) · weight along each row. Dispatch one workgroup a row.

#include "../common/reduce.wgsl"

struct Params { cols: u32, epsilon: f32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> weight: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

const THREADS = 256u;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.x * params.cols;
    var squares = 0.0;
    for (var col = thread; col < params.cols; col += THREADS) {
        squares += x[row + col] * x[row + col];
    }
    let scale = inverseSqrt(workgroup_sum(squares, thread) / f32(params.cols) + params.epsilon);
    for (var col = thread; col < params.cols; col += THREADS) {
        y[row + col] = x[row + col] * scale * weight[col];
    }
}
