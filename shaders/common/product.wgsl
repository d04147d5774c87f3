// The frame of a product of 4-bit weights [rows, cols] with f32 vectors `x` [vectors, cols].
//
// A workgroup walks the columns a tile at a time, with that tile of VECTORS vectors in workgroup
// memory. A crew of LANES threads spans the tile, each with SPAN columns of four rows, which are the
// lanes of every vec4 sum. The includer defines THREADS, LANES, SPAN and VECTORS, and binds `x` as
// array<vec4f>.

const TILE = LANES * SPAN;
const CREWS = THREADS / LANES;
const RUNS = TILE / 32u;
const X_LOADS = VECTORS * TILE / 4u / THREADS;

// Runs of 32 columns take nine vec4 each, to spread the memory banks.
var<workgroup> x_tile: array<vec4f, VECTORS * RUNS * 9u>;

// Neighbours have the same columns of different rows, which halves the cost of reading `x_tile` on
// some GPUs.
fn lane_of(thread: u32) -> u32 {
    return thread / 2u % LANES;
}

fn crew_of(thread: u32) -> u32 {
    return thread / (2u * LANES) * 2u + thread % 2u;
}

fn x_at(start: u32, col: u32, cols: u32) -> f32 {
    if col >= cols {
        return 0.0;
    }
    return x[(start + col) / 4u][(start + col) % 4u];
}

// Four columns of the vector at `start`, and zeros outside it. `col` may have wrapped below zero.
fn load_four(start: u32, col: u32, cols: u32) -> vec4f {
    if (start + col) % 4u == 0u && col < cols && col + 3u < cols {
        return x[(start + col) / 4u];
    }
    return vec4f(x_at(start, col, cols), x_at(start, col + 1u, cols), x_at(start, col + 2u, cols), x_at(start, col + 3u, cols));
}

// This thread's part of a tile. Vectors past the last repeat it.
fn fetch_x(thread: u32, first_vector: u32, last_vector: u32, first_col: u32, cols: u32) -> array<vec4f, X_LOADS> {
    var fours: array<vec4f, X_LOADS>;
    for (var j = 0u; j < X_LOADS; j++) {
        let i = 4u * (thread + j * THREADS);
        fours[j] = load_four(min(first_vector + i / TILE, last_vector) * cols, first_col + i % TILE, cols);
    }
    return fours;
}

fn stage_x(thread: u32, fours: array<vec4f, X_LOADS>) {
    for (var j = 0u; j < X_LOADS; j++) {
        let i = thread + j * THREADS;
        x_tile[i + i / 8u] = fours[j];
    }
}

fn staged_x(vector: u32, run: u32, four: u32) -> vec4f {
    return x_tile[(vector * RUNS + run) * 9u + four];
}

// Adds up each crew's sums. Thread 4 · crew + r gets the total of that crew's row r.
fn row_total(thread: u32, sums: vec4f) -> f32 {
    x_tile[lane_of(thread) * CREWS + crew_of(thread)] = sums;
    workgroupBarrier();
    var total = vec4f();
    if thread < 4u * CREWS {
        for (var lane = 0u; lane < LANES; lane++) {
            total += x_tile[lane * CREWS + thread / 4u];
        }
    }
    workgroupBarrier();
    return total[thread % 4u];
}
