// y = W · x, for W [rows, cols] in NF4 (see format.wgsl) and f32 x and y. Any rows and cols.
//
// W is quantized as one flat run, so a row may start anywhere in a block or a word. Rows that lie
// `period` = 32 / gcd(cols, 32) apart start at the same place in a 16-byte piece. A workgroup takes
// 16 such rows and shifts x to match, so that W is always read in aligned pieces.
// Dispatch period · ceil(rows / (16 · period)) workgroups.

#include "format.wgsl"

struct Params { rows: u32, cols: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> codes: array<vec4u>;
@group(0) @binding(2) var<storage, read> absmax: array<u32>;
@group(0) @binding(3) var<storage, read> x: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;

#ifndef THREADS
#define THREADS 128u
#endif
#ifndef LANES
#define LANES 32u
#endif
const SPAN = 32u;
const VECTORS = 1u;

#include "../common/product.wgsl"

// One piece of each of four rows.
struct Pieces { words: array<vec4u, 4>, scales: vec4u }

// Pieces past the end repeat the last one, and then meet zeros or are never stored.
fn fetch_pieces(i: vec4u) -> Pieces {
    let a = codes[i.x];
    let b = codes[i.y];
    let c = codes[i.z];
    let d = codes[i.w];
    return Pieces(
        array(vec4u(a.x, b.x, c.x, d.x), vec4u(a.y, b.y, c.y, d.y), vec4u(a.z, b.z, c.z, d.z), vec4u(a.w, b.w, c.w, d.w)),
        vec4u(absmax[i.x / 4u], absmax[i.y / 4u], absmax[i.z / 4u], absmax[i.w / 4u]),
    );
}

fn four_columns(codes: vec4u) -> mat4x4f {
    return mat4x4f(look_up(codes), look_up(codes >> vec4u(4)), look_up(codes >> vec4u(8)), look_up(codes >> vec4u(12)));
}

fn multiply(thread: u32, pieces: Pieces, i: vec4u) -> vec4f {
    var sums = vec4f();
    for (var j = 0u; j < 4u; j++) {
        sums = add_product(sums, four_columns(pieces.words[j]), staged_x(0u, lane_of(thread), 2u * j));
        sums = add_product(sums, four_columns(pieces.words[j] >> vec4u(16)), staged_x(0u, lane_of(thread), 2u * j + 1u));
    }
    let s = pieces.scales;
    return sums * vec4f(block_scale(s.x, i.x / 2u), block_scale(s.y, i.y / 2u), block_scale(s.z, i.z / 2u), block_scale(s.w, i.w / 2u));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let period = SPAN >> countTrailingZeros(params.cols | SPAN);
    let first_row = group.x / period * period * 4u * CREWS + group.x % period;
    let shift = first_row * params.cols % SPAN;
    let rows = first_row + (4u * crew_of(thread) + vec4u(0, 1, 2, 3)) * period;
    let last = vec4u((params.rows * params.cols - 1u) / SPAN);
    let end = params.cols + shift;

    var index = min(rows * params.cols / SPAN + lane_of(thread), last);
    var pieces = fetch_pieces(index);
    var fours = fetch_x(thread, 0u, 0u, 0u - shift, params.cols);
    var sums = vec4f();
    stage_levels(thread);
    for (var col = 0u; col < end; col += TILE) {
        stage_x(thread, fours);
        workgroupBarrier();
        let current = pieces;
        let current_index = index;
        // The next tile loads while this one is multiplied.
        if col + TILE < end {
            index = min(index + LANES, last);
            pieces = fetch_pieces(index);
            fours = fetch_x(thread, 0u, 0u, col + TILE - shift, params.cols);
        }
        sums += multiply(thread, current, current_index);
        workgroupBarrier();
    }
    let total = row_total(thread, sums);
    let row = first_row + thread * period;
    if thread < 4u * CREWS && row < params.rows {
        y[row] = total;
    }
}
