// The product of k4 weights W [rows, cols] (see format.wgsl) with f32 x [vectors, cols]. Any sizes.
//
// Row r times vector v goes to y[r · row_stride + v · vector_stride], so strides (vectors, 1) give
// W·xᵀ and (1, rows) give x·Wᵀ. A workgroup takes VECTORS vectors at once:
//   1, for a matrix-vector product   dispatch (ceil(rows / 16), vectors)
//   8, which decodes W once for all  dispatch (ceil(rows / 32), ceil(vectors / 8))

#include "format.wgsl"

// A thread loads WORDS words of each of its rows at once.
#if VECTORS == 1
alias Piece = vec4u;
const WORDS = 4u;
#ifndef LANES
#define LANES 32u
#endif
#else
alias Piece = vec2u;
const WORDS = 2u;
const LANES = 16u;
#endif
#ifndef THREADS
#define THREADS 128u
#endif
const SPAN = 8u * WORDS;

struct Params { rows: u32, cols: u32, vectors: u32, row_stride: u32, vector_stride: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> codes: array<Piece>;
@group(0) @binding(2) var<storage, read> tables: array<u32>;
@group(0) @binding(3) var<storage, read> x: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;

#include "../common/product.wgsl"

// The lanes of a crew that lie in one bucket share a table for each of their four rows.
const SHARERS = min(LANES, BUCKET / SPAN);
var<workgroup> entries: array<array<f32, THREADS / SHARERS * 16u>, 4>;

fn first_entry(thread: u32) -> u32 {
    return (thread / (2u * SHARERS) * 2u + thread % 2u) * 16u;
}

// One piece of each of four rows, and one word of each of their tables.
struct Pieces { rows: array<Piece, 4>, table_words: vec4u }

// Columns past the end repeat the last, and then meet zeros.
fn fetch_pieces(thread: u32, rows: vec4u, tile: u32) -> Pieces {
    let col = min(tile + lane_of(thread) * SPAN, params.cols - 1u);
    var pieces: Pieces;
    for (var r = 0u; r < 4u; r++) {
        pieces.rows[r] = codes[rows[r] * (row_words(params.cols) / WORDS) + col / 32u * (32u / SPAN) + lane_of(thread) % (32u / SPAN)];
        pieces.table_words[r] = tables[table_start(rows[r], col, params.cols) + lane_of(thread) % 8u];
    }
    return pieces;
}

fn stage_tables(thread: u32, words: vec4u) {
    let word = lane_of(thread) % SHARERS;
    if word < 8u {
        for (var r = 0u; r < 4u; r++) {
            let pair = unpack2x16float(words[r]);
            entries[r][first_entry(thread) + 2u * word] = pair.x;
            entries[r][first_entry(thread) + 2u * word + 1u] = pair.y;
        }
    }
}

fn look_up(thread: u32, codes: vec4u) -> vec4f {
    let i = (codes & vec4u(15)) | vec4u(first_entry(thread));
    return vec4f(entries[0][i.x], entries[1][i.y], entries[2][i.z], entries[3][i.w]);
}

// The four columns in the low four bits of each byte.
fn four_columns(thread: u32, codes: vec4u) -> mat4x4f {
    return mat4x4f(look_up(thread, codes), look_up(thread, codes >> vec4u(8)), look_up(thread, codes >> vec4u(16)), look_up(thread, codes >> vec4u(24)));
}

fn multiply(sums: ptr<function, array<vec4f, VECTORS>>, thread: u32, rows: array<Piece, 4>) {
    for (var j = 0u; j < WORDS; j++) {
        let words = vec4u(rows[0][j], rows[1][j], rows[2][j], rows[3][j]);
        let run = lane_of(thread) * WORDS / 4u;
        let four = lane_of(thread) * WORDS % 4u + j;
        let high = four_columns(thread, words >> vec4u(4));
        for (var v = 0u; v < VECTORS; v++) {
            (*sums)[v] = add_product((*sums)[v], high, staged_x(v, run, four));
        }
        let low = four_columns(thread, words);
        for (var v = 0u; v < VECTORS; v++) {
            (*sums)[v] = add_product((*sums)[v], low, staged_x(v, run, four + 4u));
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first_row = group.x * 4u * CREWS;
    let first_vector = group.y * VECTORS;
    let last_vector = params.vectors - 1u;
    let rows = min(first_row + 4u * crew_of(thread) + vec4u(0, 1, 2, 3), vec4u(params.rows - 1u));

    var pieces = fetch_pieces(thread, rows, 0u);
    var fours = fetch_x(thread, first_vector, last_vector, 0u, params.cols);
    var sums = array<vec4f, VECTORS>();
    for (var tile = 0u; tile < params.cols; tile += TILE) {
        stage_x(thread, fours);
        stage_tables(thread, pieces.table_words);
        workgroupBarrier();
        let current = pieces.rows;
        // The next tile loads while this one is multiplied.
        if tile + TILE < params.cols {
            pieces = fetch_pieces(thread, rows, tile + TILE);
            fours = fetch_x(thread, first_vector, last_vector, tile + TILE, params.cols);
        }
        multiply(&sums, thread, current);
        workgroupBarrier();
    }
    for (var v = 0u; v < VECTORS; v++) {
        let total = row_total(thread, sums[v]);
        let row = first_row + thread;
        if thread < 4u * CREWS && row < params.rows && first_vector + v <= last_vector {
            y[row * params.row_stride + (first_vector + v) * params.vector_stride] = total;
        }
    }
}
