// k4 weights times one vector at a time, for any sizes; see products.wgsl.
// Dispatch (ceil(rows / 16), vectors).

// 32 adjacent threads must read no more than two tables, which then lie in separate memory banks.
#if BUCKET == 512
alias Piece = vec4u;
const SPAN = 32u;
#else
alias Piece = vec2u;
const SPAN = 16u;
#endif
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
    return add_product(halfway, low, staged_x(0u, lane_of(thread), word + SPAN / 8u));
}

// What a thread loads for one tile.
struct Loads { pieces: Pieces, table_words: vec4u, x: mat4x4f }

fn fetch(group: vec3u, tile: u32, thread: u32) -> Loads {
    return Loads(
        fetch_pieces(group.x * ROWS, tile, thread),
        fetch_tables(group.x * ROWS, tile, thread),
        fetch_x(Window(group.y, group.y, tile, params.cols), thread),
    );
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sums = vec4f();
#if BUCKET != 512
    var loads = fetch(group, 0u, thread);
#endif
    for (var tile = 0u; tile < params.cols; tile += TILE) {
#if BUCKET == 512
        let loads = fetch(group, tile, thread);
#endif
        stage_x(loads.x, thread);
        stage_tables(loads.table_words, thread);
        let pieces = loads.pieces;
#if BUCKET != 512
        // A short tile does not hide the wait for its loads, so the next one loads meanwhile.
        loads = fetch(group, tile + TILE, thread);
#endif
        workgroupBarrier();
        sums = add_words(add_words(sums, pieces, 0u, thread), pieces, 1u, thread);
#if BUCKET == 512
        sums = add_words(add_words(sums, pieces, 2u, thread), pieces, 3u, thread);
#endif
        workgroupBarrier();
    }
    x_tile[thread] = sums;
    workgroupBarrier();
    if thread < ROWS {
        store(row_total(0u, thread), group.x * ROWS + thread, group.y);
    }
}
