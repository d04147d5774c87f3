// What the products of k4 weights W [rows, cols] (see format.wgsl) with f32 x [vectors, cols] share.
//
// Row r times vector v goes to y[r · row_stride + v · vector_stride], so strides (vectors, 1) give
// W·xᵀ and (1, rows) give x·Wᵀ. The includer defines Piece, the words of a row that a thread loads at
// once; SETS, how many times a workgroup has ROWS rows; and what common/product.wgsl asks for.

#include "format.wgsl"

struct Params { rows: u32, cols: u32, vectors: u32, row_stride: u32, vector_stride: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> codes: array<Piece>;
@group(0) @binding(2) var<storage, read> tables: array<vec4u>;
@group(0) @binding(3) var<storage, read> x: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;

#include "../common/product.wgsl"

// The lanes of a crew that lie in one bucket share a slot: a table for each of their rows.
const SHARERS = min(LANES, BUCKET / SPAN);
const SLOTS = THREADS / SHARERS;  // at most 16, so that an index fits a byte
var<workgroup> entries: array<array<f32, SLOTS * 16u>, 4u * SETS>;

// One piece of each of four rows.
struct Pieces { a: Piece, b: Piece, c: Piece, d: Piece }

// Columns past the end repeat the last piece, and then meet zeros.
fn fetch_pieces(first_row: u32, tile: u32, thread: u32) -> Pieces {
    let per_row = row_words(params.cols) * 8u / SPAN;
    let rows = min(first_row + 4u * crew_of(thread) + FOUR, vec4u(params.rows - 1u));
    let i = rows * per_row + min(tile / SPAN + lane_of(thread), per_row - 1u);
    return Pieces(codes[i.x], codes[i.y], codes[i.z], codes[i.w]);
}

// A thread carries half a table to `entries`.
fn fetch_table(first_row: u32, tile: u32, thread: u32) -> vec4u {
    let slot = thread / 2u % SLOTS;
    let owner = slot / 2u * 2u * SHARERS + slot % 2u;
    let r = thread / (2u * SLOTS) % (4u * SETS);
    let row = min(first_row + r / 4u * ROWS + 4u * crew_of(owner) + r % 4u, params.rows - 1u);
    let col = min(tile + lane_of(owner) * SPAN, params.cols - 1u);
    return tables[table_start(row, col, params.cols) / 4u + thread % 2u];
}

fn stage_entries(four: vec4f, r: u32, first: u32) {
    entries[r][first] = four.x;
    entries[r][first + 1u] = four.y;
    entries[r][first + 2u] = four.z;
    entries[r][first + 3u] = four.w;
}

fn stage_table(words: vec4u, thread: u32) {
    let r = thread / (2u * SLOTS);
    if r < 4u * SETS {
        stage_entries(unpack_halves(words.xy), r, thread % (2u * SLOTS) * 8u);
        stage_entries(unpack_halves(words.zw), r, thread % (2u * SLOTS) * 8u + 4u);
    }
}

fn look_up(i: vec4u, r: u32) -> vec4f {
    return vec4f(entries[r][i.x], entries[r + 1u][i.y], entries[r + 2u][i.z], entries[r + 3u][i.w]);
}

// The weights of four columns, from the low four bits of each byte of a word of each row.
fn four_columns(words: vec4u, row_set: u32, thread: u32) -> mat4x4f {
    let slot = thread / (2u * SHARERS) * 2u + thread % 2u;
    let i = (words & vec4u(0x0f0f0f0f)) | vec4u(slot * 0x10101010u);
    let r = 4u * row_set;
    return mat4x4f(
        look_up(bytes_at(i, 0u), r), look_up(bytes_at(i, 1u), r),
        look_up(bytes_at(i, 2u), r), look_up(bytes_at(i, 3u), r),
    );
}

fn store(total: f32, row: u32, vector: u32) {
    if row < params.rows && vector < params.vectors {
        y[row * params.row_stride + vector * params.vector_stride] = total;
    }
}
