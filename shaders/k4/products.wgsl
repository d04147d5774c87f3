// What the products of k4 weights W [rows, cols] with f32 x [vectors, cols] share; see format.wgsl.
//
// Row r times vector v goes to y[r · row_stride + v · vector_stride], so strides (vectors, 1) give
// W·xᵀ and (1, rows) give x·Wᵀ. The includer defines what common/product.wgsl asks for, and SETS:
// how many fours of rows a thread has.

#include "format.wgsl"

struct Params { rows: u32, cols: u32, vectors: u32, row_stride: u32, vector_stride: u32 }

@group(0) @binding(0) var<uniform> params: Params;
// Never written. NVIDIA's driver would move loads of a read-only buffer down to their use.
@group(0) @binding(1) var<storage, read_write> codes: array<Piece>;
@group(0) @binding(2) var<storage, read_write> tables: array<u32>;
@group(0) @binding(3) var<storage, read> x: array<vec4f>;
@group(0) @binding(4) var<storage, read_write> y: array<f32>;

#include "../common/product.wgsl"

// The lanes of a crew that lie in one bucket share a slot: a table for each of their rows.
const SHARERS = min(LANES, BUCKET / SPAN);
const SLOTS = THREADS / SHARERS;  // at most 16, so that an index fits a byte
const TABLE_LOADS = 4u * SETS * SLOTS * 8u / THREADS;  // 2 or 4
var<workgroup> entries: array<f32, 4u * SETS * SLOTS * 16u>;  // [row of the crew][slot][16]

// Columns past the end repeat the last piece, and then meet zeros.
fn fetch_pieces(first_row: u32, tile: u32, thread: u32) -> Pieces {
    let per_row = row_words(params.cols) * 8u / SPAN;
    let rows = min(first_row + rows_of(thread), vec4u(params.rows - 1u));
    return load_pieces(rows * per_row + min(tile / SPAN + lane_of(thread), per_row - 1u));
}

// The words that a thread carries to `entries`, THREADS apart.
fn fetch_tables(first_row: u32, tile: u32, thread: u32) -> vec4u {
    let slot = thread / 8u % SLOTS;
    let owner = slot / 2u * 2u * SHARERS + slot % 2u;
    let r = (thread + FOUR % TABLE_LOADS * THREADS) / (8u * SLOTS);
    let rows = min(first_row + rows_of(owner).x + r * CREWS, vec4u(params.rows - 1u));
    let col = min(tile + lane_of(owner) * SPAN, params.cols - 1u);
    let in_row = table_start(0u, col, params.cols) + thread % 8u;
    let i = rows * table_start(1u, 0u, params.cols) + in_row;
    return vec4u(tables[i.x], tables[i.y], tables[i.z], tables[i.w]);
}

fn stage_pair(word: u32, place: u32) {
    entries[2u * place] = unpack2x16float(word).x;
    entries[2u * place + 1u] = unpack2x16float(word).y;
}

fn stage_tables(words: vec4u, thread: u32) {
    stage_pair(words.x, thread);
    stage_pair(words.y, thread + THREADS);
    if TABLE_LOADS > 2u {
        stage_pair(words.z, thread + 2u * THREADS);
        stage_pair(words.w, thread + 3u * THREADS);
    }
}

fn look_up(bytes: vec4u, row_set: u32) -> vec4f {
    let i = bytes + (4u * row_set + FOUR) * SLOTS * 16u;
    return vec4f(entries[i.x], entries[i.y], entries[i.z], entries[i.w]);
}

// The weights of four columns, from the low four bits of each byte of a word of each row.
fn four_columns(words: vec4u, row_set: u32, thread: u32) -> mat4x4f {
    let slot = thread / (2u * SHARERS) * 2u + thread % 2u;
    let i = (words & vec4u(0x0f0f0f0f)) | vec4u(slot * 0x10101010u);
    return mat4x4f(
        look_up(bytes_at(i, 0u), row_set), look_up(bytes_at(i, 1u), row_set),
        look_up(bytes_at(i, 2u), row_set), look_up(bytes_at(i, 3u), row_set),
    );
}

fn store(total: f32, row: u32, vector: u32) {
    if row < params.rows && vector < params.vectors {
        y[row * params.row_stride + vector * params.vector_stride] = total;
    }
}
