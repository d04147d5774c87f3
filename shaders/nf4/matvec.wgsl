// y = W · x, for W [rows, cols] in NF4 (see format.wgsl) and f32 x and y. Any rows and cols.
//
// W is quantized as one flat run, so a row may start anywhere in a block or a word. Rows that lie
// `period` = 32 / gcd(cols, 32) apart start at the same place in a 16-byte piece. A workgroup takes
// 16 such rows and shifts x to match, so that W is always read in aligned pieces.
// Dispatch period · ceil(rows / (16 · period)) workgroups.

#include "format.wgsl"

alias Piece = vec4u;

struct Params { rows: u32, cols: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> codes: array<Piece>;
@group(0) @binding(2) var<storage, read> absmax: array<u32>;
@group(0) @binding(3) var<storage, read> x: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;

const THREADS = 128u;
const LANES = 32u;
const SPAN = 32u;
#define VECTORS 1u

#include "../common/product.wgsl"

// Passing through workgroup memory makes the driver load the scales along with the codes.
var<workgroup> scales: array<vec4f, THREADS>;

fn load_scales(pieces: vec4u) -> vec4f {
    let block = pieces / 2u;
    return vec4f(
        block_scale(absmax[block.x / 2u], block.x), block_scale(absmax[block.y / 2u], block.y),
        block_scale(absmax[block.z / 2u], block.z), block_scale(absmax[block.w / 2u], block.w),
    );
}

// The levels of the four columns in bytes i and i + 1 of a word of each row.
fn four_columns(words: vec4u, i: u32) -> mat4x4f {
    let even = words & vec4u(0x0f0f0f0f);
    let odd = (words >> vec4u(4)) & vec4u(0x0f0f0f0f);
    return mat4x4f(
        look_up(bytes_at(even, i)), look_up(bytes_at(odd, i)),
        look_up(bytes_at(even, i + 1u)), look_up(bytes_at(odd, i + 1u)),
    );
}

fn add_words(sums: vec4f, pieces: Pieces, word: u32, lane: u32) -> vec4f {
    let words = words_at(pieces, word);
    let halfway = add_product(sums, four_columns(words, 0u), staged_x(0u, lane, 2u * word));
    return add_product(halfway, four_columns(words, 2u), staged_x(0u, lane, 2u * word + 1u));
}

fn multiply(pieces: Pieces, lane: u32) -> vec4f {
    let halfway = add_words(add_words(vec4f(), pieces, 0u, lane), pieces, 1u, lane);
    return add_words(add_words(halfway, pieces, 2u, lane), pieces, 3u, lane);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let period = SPAN >> countTrailingZeros(params.cols | SPAN);
    let phase = group.x & (period - 1u);
    let first_row = (group.x - phase) * ROWS + phase;
    let shift = first_row * params.cols % SPAN;
    let end = params.cols + shift;
    let rows = first_row + rows_of(thread) * period;
    let starts = select(vec4u(), rows, rows < vec4u(params.rows)) * params.cols / SPAN;
    // Pieces past the end of a row meet zeros.
    let last = vec4u((params.rows * params.cols - 1u) / SPAN);

    var sums = vec4f();
    stage_levels(thread);
    for (var col = 0u; col < end; col += TILE) {
        let i = min(starts + (col / SPAN + lane_of(thread)), last);
        let pieces = load_pieces(i);
        let fours = fetch_x(Window(0u, 0u, col - shift, params.cols), thread);
        scales[thread] = load_scales(i);
        stage_x(fours, thread);
        workgroupBarrier();
        sums += multiply(pieces, lane_of(thread)) * scales[thread];
        workgroupBarrier();
    }
    x_tile[thread] = sums;
    workgroupBarrier();
    let row = first_row + thread * period;
    if thread < ROWS && row < params.rows {
        y[row] = row_total(0u, thread);
    }
}
