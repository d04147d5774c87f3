// Softmax over the rows of a matrix, one workgroup a row.
struct Params {
    cols: u32,
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

const THREADS = 64u;
var<workgroup> shares: array<f32, THREADS>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) me: u32) {
    let first = group.x * params.cols;
    let end = first + params.cols;

    var peak = x[first];
    for (var i = first + me; i < end; i += THREADS) {
        peak = max(peak, x[i]);
    }
    shares[me] = peak;
    workgroupBarrier();
    for (var other = 0u; other < THREADS; other++) {
        peak = max(peak, shares[other]);
    }
    workgroupBarrier(); // Delete this line, and `shaderkit validate` finds the race.

    var share = 0.0;
    for (var i = first + me; i < end; i += THREADS) {
        share += exp(x[i] - peak);
    }
    shares[me] = share;
    workgroupBarrier();
    var total = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        total += shares[other];
    }

    for (var i = first + me; i < end; i += THREADS) {
        y[i] = exp(x[i] - peak) / total;
    }
}
