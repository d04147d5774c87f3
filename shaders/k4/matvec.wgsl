// k4 weights times one vector at a time, for any sizes; see products.wgsl.
// Dispatch (ceil(rows / 16), vectors).

alias Piece = vec4u;
const SPAN = 32u;
const LANES = 32u;
const THREADS = 128u;
const VECTORS = 1u;
const SETS = 1u;

#include "products.wgsl"

fn add_words(sums: vec4f, words: vec4u, word: u32, thread: u32) -> vec4f {
    let high = four_columns(words >> vec4u(4), 0u, thread);
    let low = four_columns(words, 0u, thread);
    let lane = lane_of(thread);
    return add_product(add_product(sums, high, staged_x(0u, lane, word)), low, staged_x(0u, lane, word + 4u));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first_row = group.x * ROWS;
    var sums = vec4f();
    for (var tile = 0u; tile < params.cols; tile += TILE) {
        let p = fetch_pieces(first_row, tile, thread);
        let table = fetch_table(first_row, tile, thread);
        stage_x(fetch_x(Window(group.y, group.y, tile, params.cols), thread), thread);
        stage_table(table, thread);
        workgroupBarrier();
        sums = add_words(sums, vec4u(p.a.x, p.b.x, p.c.x, p.d.x), 0u, thread);
        sums = add_words(sums, vec4u(p.a.y, p.b.y, p.c.y, p.d.y), 1u, thread);
        sums = add_words(sums, vec4u(p.a.z, p.b.z, p.c.z, p.d.z), 2u, thread);
        sums = add_words(sums, vec4u(p.a.w, p.b.w, p.c.w, p.d.w), 3u, thread);
        workgroupBarrier();
    }
    x_tile[thread] = sums;
    workgroupBarrier();
    if thread < ROWS {
        store(row_total(0u, thread), first_row + thread, group.y);
    }
}
