// k4 weights times eight vectors at a time, which decodes W once for all eight. Any sizes; see
// products.wgsl. Dispatch (ceil(rows / 56), ceil(vectors / 8)).

alias Piece = vec2u;
const SPAN = 16u;
const LANES = 16u;
const THREADS = 128u;
#define VECTORS 8u
const SETS = 2u;

#include "products.wgsl"

// A thread has seven rows: the second set's last is never stored, so the compiler drops its work.
// Against eight, that shares the common row counts out more evenly among a GPU's cores.
const DEPTH = 7u;

// Four rows by eight vectors, for each set of rows.
struct Sums { low: mat4x4f, high: mat4x4f }
struct Sets { first: Sums, second: Sums }

fn four_vectors(v: u32, lane: u32, four: u32) -> mat4x4f {
    return mat4x4f(
        staged_x(v, lane, four), staged_x(v + 1u, lane, four),
        staged_x(v + 2u, lane, four), staged_x(v + 3u, lane, four),
    );
}

fn add_columns(sets: Sets, first: vec4u, second: vec4u, four: u32, thread: u32) -> Sets {
    let low = four_vectors(0u, lane_of(thread), four);
    let high = four_vectors(4u, lane_of(thread), four);
    let a = four_columns(first, 0u, thread);
    let b = four_columns(second, 1u, thread);
    return Sets(
        Sums(add_block(sets.first.low, a, low), add_block(sets.first.high, a, high)),
        Sums(add_block(sets.second.low, b, low), add_block(sets.second.high, b, high)),
    );
}

fn add_words(sets: Sets, loads: Loads, word: u32, thread: u32) -> Sets {
    let first = words_at(loads.first, word);
    let second = words_at(loads.second, word);
    let high = add_columns(sets, first >> vec4u(4), second >> vec4u(4), word, thread);
    return add_columns(high, first, second, word + 2u, thread);
}

// `depth` of the block's four rows count.
fn store_block(sums: mat4x4f, depth: u32, first_row: u32, first_vector: u32, thread: u32) {
    let kept = FOUR < vec4u(depth);
    x_tile[thread] = select(vec4f(), sums[0], kept);
    x_tile[thread + THREADS] = select(vec4f(), sums[1], kept);
    x_tile[thread + 2u * THREADS] = select(vec4f(), sums[2], kept);
    x_tile[thread + 3u * THREADS] = select(vec4f(), sums[3], kept);
    workgroupBarrier();
    let row = thread % ROWS;
    if row < depth * CREWS {
        let vector = thread / ROWS;
        store(row_total(vector * THREADS, row), first_row + row, first_vector + vector);
    }
    workgroupBarrier();
}

// What a thread loads for one tile.
struct Loads { first: Pieces, second: Pieces, table_words: vec4u, x: mat4x4f }

fn fetch(group: vec3u, tile: u32, thread: u32) -> Loads {
    let first_row = group.x * DEPTH * CREWS;
    return Loads(
        fetch_pieces(first_row, tile, thread),
        fetch_pieces(first_row + ROWS, tile, thread),
        fetch_tables(first_row, tile, thread),
        fetch_x(Window(group.y * VECTORS, params.vectors - 1u, tile, params.cols), thread),
    );
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sets = Sets();
    var next = fetch(group, 0u, thread);
    var tile = 0u;
    // With the test at the end, NVIDIA's driver keeps each sum in one register.
    loop {
        stage_x(next.x, thread);
        stage_tables(next.table_words, thread);
        let current = next;
        tile += TILE;
        // The next tile loads while this one is multiplied.
        next = fetch(group, tile, thread);
        workgroupBarrier();
        sets = add_words(sets, current, 0u, thread);
        sets = add_words(sets, current, 1u, thread);
        workgroupBarrier();
        if tile >= params.cols {
            break;
        }
    }
    let first_row = group.x * DEPTH * CREWS;
    let first_vector = group.y * VECTORS;
    store_block(sets.first.low, 4u, first_row, first_vector, thread);
    store_block(sets.first.high, 4u, first_row, first_vector + 4u, thread);
    store_block(sets.second.low, DEPTH - 4u, first_row + ROWS, first_vector, thread);
    store_block(sets.second.high, DEPTH - 4u, first_row + ROWS, first_vector + 4u, thread);
}
