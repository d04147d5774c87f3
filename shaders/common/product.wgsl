// The frame of a product of 4-bit weights [rows, cols] with f32 vectors `x` [vectors, cols].
//
// A workgroup walks the columns a tile at a time, with that tile of VECTORS vectors in workgroup
// memory. A crew of LANES threads spans the tile, each with SPAN columns of four rows, which are the
// lanes of every vec4 sum. The includer defines THREADS, LANES, SPAN and VECTORS, and binds `x` as
// array<vec4f>.

// Set this when cols is a multiple of 4, for speed: x is then read 16 bytes at a time.
override ALIGNED: bool = false;

const TILE = LANES * SPAN;
const ROWS = 4u * THREADS / LANES;
const RUNS = TILE / 32u;
const X_LOADS = VECTORS * TILE / 4u / THREADS;  // 1, 2 or 4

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

// Which vectors, and from which column on. That may have wrapped below zero.
struct Window { first_vector: u32, last_vector: u32, first_col: u32, cols: u32 }

// The i-th four of a tile: zeros outside the columns, and the last vector again past the last.
fn load_four(at: Window, i: u32) -> vec4f {
    let vector = min(at.first_vector + i / (TILE / 4u), at.last_vector);
    let col = at.first_col + i % (TILE / 4u) * 4u;
    if ALIGNED {
        return select(vec4f(), x[vector * (at.cols / 4u) + min(col, at.cols - 1u) / 4u], col < at.cols);
    }
    let j = vector * at.cols + min(col + FOUR, vec4u(at.cols - 1u));
    let four = vec4f(x[j.x / 4u][j.x % 4u], x[j.y / 4u][j.y % 4u], x[j.z / 4u][j.z % 4u], x[j.w / 4u][j.w % 4u]);
    return select(vec4f(), four, col + FOUR < vec4u(at.cols));
}

// This thread's part of a tile. The compiler drops the loads that `stage_x` does not use.
fn fetch_x(at: Window, thread: u32) -> mat4x4f {
    let i = thread + FOUR % X_LOADS * THREADS;
    return mat4x4f(load_four(at, i.x), load_four(at, i.y), load_four(at, i.z), load_four(at, i.w));
}

fn stage_x(fours: mat4x4f, thread: u32) {
    let i = (thread + thread / 8u) + FOUR * (THREADS / 8u * 9u);
    x_tile[i.x] = fours[0];
    if X_LOADS > 1u {
        x_tile[i.y] = fours[1];
    }
    if X_LOADS > 2u {
        x_tile[i.z] = fours[2];
        x_tile[i.w] = fours[3];
    }
}

fn staged_x(vector: u32, run: u32, four: u32) -> vec4f {
    return x_tile[(vector * RUNS + run) * 9u + four];
}

// Byte i of each lane.
fn bytes_at(words: vec4u, i: u32) -> vec4u {
    return extractBits(words, 8u * i, 8u);
}

// The total of one of the workgroup's rows, once x_tile[origin + thread] holds each thread's sums.
fn row_total(origin: u32, row: u32) -> f32 {
    let first = origin + row / 8u * 2u * LANES + row / 4u % 2u;
    var total = 0.0;
    for (var lane = 0u; lane < LANES; lane += 4u) {
        // Rows start at different lanes, to spread the memory banks.
        let i = first + 2u * (lane + (FOUR + row / 8u) % 4u);
        let r = row % 4u;
        total += (x_tile[i.x][r] + x_tile[i.y][r]) + (x_tile[i.z][r] + x_tile[i.w][r]);
    }
    return total;
}
