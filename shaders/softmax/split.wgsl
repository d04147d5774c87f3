// y = softmax(x) along rows that are too few and too long for one workgroup each.
//
// A row is cut into runs of 4,096. With runs = ceil(cols / 4096):
//   measure  (runs, rows)  finds each run's largest value, and its sum of exp(value - largest)
//   finish   (runs, rows)  merges those of the row, and writes the run
// `partial` is scratch of [rows, runs, 2] f32.

#include "../common/blocks.wgsl"
#include "../common/reduce.wgsl"

struct Params { cols: u32 }

// Never written. NVIDIA's driver would move loads of a read-only buffer down to their use.
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
@group(0) @binding(3) var<storage, read_write> partial: array<vec2f>;

const THREADS = 256u;
const RUN = 16u * THREADS;

// The columns of the i-th of a thread's four fours.
fn columns(first: u32, i: u32) -> vec4u {
    return first + (4u * i + FOUR) * THREADS;
}

// Columns past the end repeat the last one.
fn load_four(row: u32, cols: vec4u) -> vec4f {
    let i = row * params.cols + min(cols, vec4u(params.cols - 1u));
    return vec4f(x[i.x], x[i.y], x[i.z], x[i.w]);
}

fn load_block(row: u32, first: u32) -> mat4x4f {
    return mat4x4f(
        load_four(row, columns(first, 0u)), load_four(row, columns(first, 1u)),
        load_four(row, columns(first, 2u)), load_four(row, columns(first, 3u)),
    );
}

fn weigh(four: vec4f, peak: f32, cols: vec4u) -> vec4f {
    return select(vec4f(), exp(four - peak), cols < vec4u(params.cols));
}

fn store_four(four: vec4f, row: u32, cols: vec4u) {
    let i = row * params.cols + cols;
    if cols.x < params.cols { y[i.x] = four.x; }
    if cols.y < params.cols { y[i.y] = four.y; }
    if cols.z < params.cols { y[i.z] = four.z; }
    if cols.w < params.cols { y[i.w] = four.w; }
}

@compute @workgroup_size(THREADS)
fn measure(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * RUN + thread;
    let block = load_block(group.y, first);
    let peak = workgroup_max(largest_of(block), thread);
    let weights = mat4x4f(
        weigh(block[0], peak, columns(first, 0u)), weigh(block[1], peak, columns(first, 1u)),
        weigh(block[2], peak, columns(first, 2u)), weigh(block[3], peak, columns(first, 3u)),
    );
    let total = workgroup_sum(sum_of(weights), thread);
    if thread == 0u {
        partial[group.y * ceil_div(params.cols, RUN) + group.x] = vec2f(peak, total);
    }
}

@compute @workgroup_size(THREADS)
fn finish(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    // The rows that were measured last are the likeliest to be in the cache still.
    let row = groups.y - 1u - group.y;
    let first = group.x * RUN + thread;
    let block = load_block(row, first);

    let runs = ceil_div(params.cols, RUN);
    var own = vec2f(partial[row * runs].x, 0.0);
    for (var run = thread; run < runs; run += THREADS) {
        let other = partial[row * runs + run];
        let higher = max(own.x, other.x);
        own = vec2f(higher, own.y * exp(own.x - higher) + other.y * exp(other.x - higher));
    }
    let peak = workgroup_max(own.x, thread);
    let scale = 1.0 / workgroup_sum(own.y * exp(own.x - peak), thread);
    store_four(exp(block[0] - peak) * scale, row, columns(first, 0u));
    store_four(exp(block[1] - peak) * scale, row, columns(first, 1u));
    store_four(exp(block[2] - peak) * scale, row, columns(first, 2u));
    store_four(exp(block[3] - peak) * scale, row, columns(first, 3u));
}
