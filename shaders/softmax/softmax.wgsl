// y = softmax(x) along each row. Dispatch one workgroup a row.

struct Params { cols: u32 }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

const THREADS = 256u;

// The largest value so far, and the sum of exp(value - peak).
struct Running { peak: f32, total: f32 }

var<workgroup> partial: array<Running, THREADS>;

fn merge(a: Running, b: Running) -> Running {
    let peak = max(a.peak, b.peak);
    return Running(peak, a.total * exp(a.peak - peak) + b.total * exp(b.peak - peak));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.x * params.cols;
    var own = Running(x[row], 0.0);
    for (var col = thread; col < params.cols; col += THREADS) {
        own = merge(own, Running(x[row + col], 1.0));
    }
    partial[thread] = own;
    workgroupBarrier();
    for (var half = THREADS / 2u; half > 0u; half /= 2u) {
        if thread < half {
            partial[thread] = merge(partial[thread], partial[thread + half]);
        }
        workgroupBarrier();
    }
    let whole = partial[0];
    for (var col = thread; col < params.cols; col += THREADS) {
        y[row + col] = exp(x[row + col] - whole.peak) / whole.total;
    }
}
