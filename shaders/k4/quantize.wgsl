// From f32 x [rows, cols] to k4; see format.wgsl. Dispatch (buckets, any number up to rows);
// ceil(rows · BUCKET / 512) is the most that have work.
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

// LANES adjacent threads take the bucket of one row, and each has two words of its codes.
const THREADS = 32u;
const LANES = BUCKET / 16u;
const ROWS = THREADS / LANES;
const PAST_THE_END = 1e38f;

#include "sort.wgsl"

// 16 for each row: the table, and for each entry the first that equals it.
var<workgroup> entries: array<f32, 16u * ROWS>;
var<workgroup> first_equal: array<u32, 16u * ROWS>;

fn table_entry(i: u32, n: u32, thread: u32) -> f32 {
    if i == 0u || i == 15u {
        return sorted(i / 15u * (n - 1u), thread);
    }
    let start = i * n / 16u;
    let end = max((i + 1u) * n / 16u, start + 1u);
    var sum = 0.0;
    for (var j = start; j < end; j++) {
        sum += sorted(j, thread);
    }
    // Rounding must not take a mean out of its slice: that keeps the table sorted.
    return min(max(sum / f32(end - start), sorted(start, thread)), sorted(end - 1u, thread));
}

fn entries_at(i: vec4u) -> vec4f {
    return vec4f(entries[i.x], entries[i.y], entries[i.z], entries[i.w]);
}

fn skip_lower(i: vec4u, step: u32, four: vec4f) -> vec4u {
    return select(i, i + step, entries_at(i + (step - 1u)) < four);
}

// The place of the first entry of a table that is not below each value, or else of its last.
fn search(table: u32, four: vec4f) -> vec4u {
    let quarter = skip_lower(skip_lower(vec4u(table), 8u, four), 4u, four);
    return skip_lower(skip_lower(quarter, 2u, four), 1u, four);
}

fn nearest(table: u32, four: vec4f) -> vec4u {
    let above = search(table, four);
    let i = max(above, vec4u(table + 1u)) - 1u;
    let below = vec4u(first_equal[i.x], first_equal[i.y], first_equal[i.z], first_equal[i.w]);
    // Signed gaps, since two far entries may round to one distance.
    return select(below, above, entries_at(above) - four < four - entries_at(i)) - table;
}

// The columns in the high four bits of the bytes of a word. The low bits have those 16 further on.
fn columns(word: u32) -> vec4u {
    return word / 4u * 32u + word % 4u * 4u + FOUR;
}

fn load_four(start: u32, cols: vec4u, n: u32) -> vec4f {
    let i = start + min(cols, vec4u(n - 1u));
    return select(vec4f(PAST_THE_END), vec4f(x[i.x], x[i.y], x[i.z], x[i.w]), cols < vec4u(n));
}

fn store_word(start: u32, word: u32, high: vec4f, low: vec4f, table: u32, n: u32) {
    let bytes = select(vec4u(), nearest(table, high), columns(word) < vec4u(n)) * 16u
        + select(vec4u(), nearest(table, low), columns(word) + 16u < vec4u(n));
    if word < row_words(n) {
        codes[start + word] = dot(bytes, vec4u(1) << (8u * FOUR));
    }
}

fn quantize_bucket(row: u32, first: u32, thread: u32) {
    let n = min(params.cols - first, BUCKET);
    let lane = thread % LANES;
    let table = thread / LANES * 16u;
    let start = min(row, params.rows - 1u) * params.cols + first;
    let near = columns(lane);
    let far = columns(lane + LANES);
    let values = mat4x4f(
        load_four(start, near, n), load_four(start, near + 16u, n),
        load_four(start, far, n), load_four(start, far + 16u, n),
    );
    sort(values, thread);
    if lane < 16u {
        entries[table + lane] = table_entry(lane, n, thread);
    }
    workgroupBarrier();
    if lane < 16u {
        first_equal[table + lane] = search(table, vec4f(entries[table + lane])).x;
    }
    workgroupBarrier();
    if ROWS > 1u && row >= params.rows {
        return;
    }
    if lane < 8u {
        let pair = vec2f(entries[table + 2u * lane], entries[table + 2u * lane + 1u]);
        tables[table_start(row, first, params.cols) + lane] = pack2x16float(pair);
    }
    let words = row * row_words(params.cols) + first / 8u;
    store_word(words, lane, values[0], values[1], table, n);
    store_word(words, lane + LANES, values[2], values[3], table, n);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    for (var row = group.y * ROWS; row < params.rows; row += groups.y * ROWS) {
        quantize_bucket(row + thread / LANES, group.x * BUCKET, thread);
    }
}
