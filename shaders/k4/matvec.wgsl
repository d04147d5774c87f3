// k4 weights times one vector at a time, for any sizes; see products.wgsl.
// Dispatch (ceil(rows / 16), vectors).

alias Piece = vec4u;
const SPAN = 32u;
const LANES = 32u;
const THREADS = 128u;
#define VECTORS 1u
const SETS = 1u;

#include "products.wgsl"

fn add_words(sums: vec4f, pieces: Pieces, word: u32, thread: u32) -> vec4f {
    let words = words_at(pieces, word);
    let high = four_columns(words >> vec4u(4), 0u, thread);
    let halfway = add_product(sums, high, staged_x(0u, lane_of(thread), word));
    let low = four_columns(words, 0u, thread);
    return add_product(halfway, low, staged_x(0u, lane_of(thread), word + 4u));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first_row = group.x * ROWS;
    var sums = vec4f();
    for (var tile = 0u; tile < params.cols; tile += TILE) {
        let pieces = fetch_pieces(first_row, tile, thread);
        let table_words = fetch_tables(first_row, tile, thread);
        stage_x(fetch_x(Window(group.y, group.y, tile, params.cols), thread), thread);
        stage_tables(table_words, thread);
        workgroupBarrier();
        sums = add_words(sums, pieces, 0u, thread);
        sums = add_words(sums, pieces, 1u, thread);
        sums = add_words(sums, pieces, 2u, thread);
        sums = add_words(sums, pieces, 3u, thread);
        workgroupBarrier();
    }
    x_tile[thread] = sums;
    workgroupBarrier();
    if thread < ROWS {
        store(row_total(0u, thread), first_row + thread, group.y);
    }
}
