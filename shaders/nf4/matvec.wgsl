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

// One piece of each of four rows, and their absmax.
struct Pieces { a: vec4u, b: vec4u, c: vec4u, d: vec4u, scales: vec4u }

// Pieces past the end of a row repeat its last one, and then meet zeros.
fn piece_index(starts: vec4u, col: u32, shift: u32, thread: u32) -> vec4u {
    return starts + min(col / SPAN + lane_of(thread), (params.cols + shift - 1u) / SPAN);
}

fn fetch_pieces(i: vec4u) -> Pieces {
    let scales = vec4u(absmax[i.x / 4u], absmax[i.y / 4u], absmax[i.z / 4u], absmax[i.w / 4u]);
    return Pieces(codes[i.x], codes[i.y], codes[i.z], codes[i.w], scales);
}

// Adds the eight columns of one word of each row.
fn add_words(sums: vec4f, words: vec4u, lane: u32, word: u32) -> vec4f {
    let even = words & vec4u(0x0f0f0f0f);
    let odd = (words >> vec4u(4)) & vec4u(0x0f0f0f0f);
    let first = mat4x4f(look_up(bytes_at(even, 0u)), look_up(bytes_at(odd, 0u)), look_up(bytes_at(even, 1u)), look_up(bytes_at(odd, 1u)));
    let second = mat4x4f(look_up(bytes_at(even, 2u)), look_up(bytes_at(odd, 2u)), look_up(bytes_at(even, 3u)), look_up(bytes_at(odd, 3u)));
    return add_product(add_product(sums, first, staged_x(0u, lane, 2u * word)), second, staged_x(0u, lane, 2u * word + 1u));
}

fn multiply(p: Pieces, index: vec4u, lane: u32) -> vec4f {
    var sums = add_words(vec4f(), vec4u(p.a.x, p.b.x, p.c.x, p.d.x), lane, 0u);
    sums = add_words(sums, vec4u(p.a.y, p.b.y, p.c.y, p.d.y), lane, 1u);
    sums = add_words(sums, vec4u(p.a.z, p.b.z, p.c.z, p.d.z), lane, 2u);
    sums = add_words(sums, vec4u(p.a.w, p.b.w, p.c.w, p.d.w), lane, 3u);
    let block = index / 2u;
    return sums * vec4f(
        block_scale(p.scales.x, block.x), block_scale(p.scales.y, block.y),
        block_scale(p.scales.z, block.z), block_scale(p.scales.w, block.w),
    );
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let period = SPAN >> countTrailingZeros(params.cols | SPAN);
    let phase = group.x & (period - 1u);
    let first_row = (group.x - phase) * ROWS + phase;
    if first_row >= params.rows {
        return;
    }
    let shift = first_row * params.cols % SPAN;
    let rows = first_row + (4u * crew_of(thread) + FOUR) * period;
    let starts = select(vec4u(first_row), rows, rows < vec4u(params.rows)) * params.cols / SPAN;

    var sums = vec4f();
    stage_levels(thread);
    for (var col = 0u; col < params.cols + shift; col += TILE) {
        let index = piece_index(starts, col, shift, thread);
        let pieces = fetch_pieces(index);
        stage_x(fetch_x(Window(0u, 0u, col - shift, params.cols), thread), thread);
        workgroupBarrier();
        sums += multiply(pieces, index, lane_of(thread));
        workgroupBarrier();
    }
    x_tile[thread] = sums;
    workgroupBarrier();
    let row = first_row + thread * period;
    if thread < ROWS && row < params.rows {
        y[row] = row_total(0u, thread);
    }
}
