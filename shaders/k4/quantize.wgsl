// From f32 x [rows, cols] to k4; see format.wgsl. Dispatch (buckets, any number up to rows).
//
// Of a sorted bucket of n values, entry i is the mean of the slice [i·n/16, (i+1)·n/16), but
// entry 0 is the minimum and entry 15 the maximum. An empty slice borrows the next value. Each
// value takes the nearest entry, the lower of two. Padding gets code 0. Values must fit f16.

#include "format.wgsl"

struct Params { rows: u32, cols: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> codes: array<u32>;
@group(0) @binding(3) var<storage, read_write> tables: array<u32>;

const THREADS = BUCKET / 2u;
const PAST_THE_END = 1e38f;

var<workgroup> sorted: array<f32, BUCKET>;
var<workgroup> table: array<f32, 16>;
var<workgroup> chosen: array<u32, BUCKET>;

// A bitonic sort: each thread orders one pair a step.
fn sort(thread: u32) {
    for (var run = 2u; run <= BUCKET; run *= 2u) {
        for (var gap = run / 2u; gap > 0u; gap /= 2u) {
            let i = 2u * thread - (thread & (gap - 1u));
            let low = min(sorted[i], sorted[i + gap]);
            let high = max(sorted[i], sorted[i + gap]);
            let rising = (i & run) == 0u;
            sorted[i] = select(high, low, rising);
            sorted[i + gap] = select(low, high, rising);
            workgroupBarrier();
        }
    }
}

fn table_entry(i: u32, n: u32) -> f32 {
    if i == 0u || i == 15u {
        return sorted[i / 15u * (n - 1u)];
    }
    let start = i * n / 16u;
    let end = max((i + 1u) * n / 16u, start + 1u);
    var sum = 0.0;
    for (var j = start; j < end; j++) {
        sum += sorted[j];
    }
    // Rounding must not take a mean out of its slice: that keeps the table sorted.
    return min(max(sum / f32(end - start), sorted[start]), sorted[end - 1u]);
}

fn nearest(value: f32) -> u32 {
    var best = 0u;
    for (var i = 1u; i < 16u; i++) {
        // Signed gaps, since two far entries may round to one distance.
        if table[i] > table[best] && table[i] - value < value - table[best] {
            best = i;
        }
    }
    return best;
}

fn pack_word(word: u32) -> u32 {
    var packed = 0u;
    for (var byte = 0u; byte < 4u; byte++) {
        let col = word / 4u * 32u + word % 4u * 4u + byte;
        packed |= (chosen[col] * 16u + chosen[col + 16u]) << (8u * byte);
    }
    return packed;
}

fn quantize_bucket(row: u32, first: u32, thread: u32) {
    let n = min(params.cols - first, BUCKET);
    let start = row * params.cols + first;
    for (var i = thread; i < BUCKET; i += THREADS) {
        sorted[i] = select(PAST_THE_END, x[start + min(i, n - 1u)], i < n);
    }
    workgroupBarrier();
    sort(thread);
    if thread < 16u {
        table[thread] = table_entry(thread, n);
    }
    workgroupBarrier();
    for (var i = thread; i < BUCKET; i += THREADS) {
        chosen[i] = select(0u, nearest(x[start + min(i, n - 1u)]), i < n);
    }
    workgroupBarrier();
    if thread < 8u {
        let pair = vec2f(table[2u * thread], table[2u * thread + 1u]);
        tables[table_start(row, first, params.cols) + thread] = pack2x16float(pair);
    }
    if thread < row_words(n) {
        codes[row * row_words(params.cols) + first / 8u + thread] = pack_word(thread);
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    for (var row = group.y; row < params.rows; row += groups.y) {
        quantize_bucket(row, group.x * BUCKET, thread);
    }
}
