// k4 weights times eight vectors at a time, which decodes W once for all eight. Any sizes; see
// products.wgsl. Dispatch (ceil(rows / 64), ceil(vectors / 8)).

alias Piece = vec2u;
const SPAN = 16u;
const LANES = 16u;
const THREADS = 128u;
const VECTORS = 8u;
const SETS = 2u;

#include "products.wgsl"

// Four rows by eight vectors, for each set of rows.
struct Sums { low: mat4x4f, high: mat4x4f }
struct Sets { first: Sums, second: Sums }

fn four_vectors(v: u32, run: u32, four: u32) -> mat4x4f {
    return mat4x4f(
        staged_x(v, run, four), staged_x(v + 1u, run, four),
        staged_x(v + 2u, run, four), staged_x(v + 3u, run, four),
    );
}

fn add_columns(sets: Sets, first: vec4u, second: vec4u, offset: u32, thread: u32) -> Sets {
    let run = lane_of(thread) / 2u;
    let four = lane_of(thread) % 2u * 2u + offset;
    let low = four_vectors(0u, run, four);
    let high = four_vectors(4u, run, four);
    let a = four_columns(first, 0u, thread);
    let b = four_columns(second, 1u, thread);
    return Sets(
        Sums(add_block(sets.first.low, a, low), add_block(sets.first.high, a, high)),
        Sums(add_block(sets.second.low, b, low), add_block(sets.second.high, b, high)),
    );
}

fn add_words(sets: Sets, first: vec4u, second: vec4u, word: u32, thread: u32) -> Sets {
    let high = add_columns(sets, first >> vec4u(4), second >> vec4u(4), word, thread);
    return add_columns(high, first, second, word + 4u, thread);
}

fn store_block(sums: mat4x4f, first_row: u32, first_vector: u32, thread: u32) {
    x_tile[thread] = sums[0];
    x_tile[thread + THREADS] = sums[1];
    x_tile[thread + 2u * THREADS] = sums[2];
    x_tile[thread + 3u * THREADS] = sums[3];
    workgroupBarrier();
    let vector = thread / ROWS;
    store(row_total(vector * THREADS, thread % ROWS), first_row + thread % ROWS, first_vector + vector);
    workgroupBarrier();
}

// What a thread loads for one tile.
struct Loads { first: Pieces, second: Pieces, table: vec4u, x: mat4x4f }

fn fetch(group: vec3u, tile: u32, thread: u32) -> Loads {
    let first_row = group.x * SETS * ROWS;
    return Loads(
        fetch_pieces(first_row, tile, thread),
        fetch_pieces(first_row + ROWS, tile, thread),
        fetch_table(first_row, tile, thread),
        fetch_x(Window(group.y * VECTORS, params.vectors - 1u, tile, params.cols), thread),
    );
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sets = Sets();
    var next = fetch(group, 0u, thread);
    for (var tile = 0u; tile < params.cols; tile += TILE) {
        stage_x(next.x, thread);
        stage_table(next.table, thread);
        let p = next.first;
        let q = next.second;
        // The next tile loads while this one is multiplied.
        next = fetch(group, tile + TILE, thread);
        workgroupBarrier();
        sets = add_words(sets, vec4u(p.a.x, p.b.x, p.c.x, p.d.x), vec4u(q.a.x, q.b.x, q.c.x, q.d.x), 0u, thread);
        sets = add_words(sets, vec4u(p.a.y, p.b.y, p.c.y, p.d.y), vec4u(q.a.y, q.b.y, q.c.y, q.d.y), 1u, thread);
        workgroupBarrier();
    }
    let first_row = group.x * SETS * ROWS;
    let first_vector = group.y * VECTORS;
    store_block(sets.first.low, first_row, first_vector, thread);
    store_block(sets.first.high, first_row, first_vector + 4u, thread);
    store_block(sets.second.low, first_row + ROWS, first_vector, thread);
    store_block(sets.second.high, first_row + ROWS, first_vector + 4u, thread);
}
