// The frame of a product of 4-bit weights [rows, cols] with f32 vectors `x` [vectors, cols].
//
// A workgroup walks the columns a tile at a time, with that tile of VECTORS vectors in workgroup
// memory. A crew of LANES threads spans the tile, each with a Piece of SPAN columns of four rows,
// which are the lanes of every vec4 sum. The includer defines those four and THREADS, and binds
// `codes` as array<Piece> and `x` as array<vec4f>.

// Set this when cols is a multiple of 4, for speed: x is then read 16 bytes at a time.
override ALIGNED: bool = false;

const TILE = LANES * SPAN;
const CREWS = THREADS / LANES;
const ROWS = 4u * CREWS;
const RUNS = TILE / 32u;
const X_LOADS = VECTORS * TILE / 4u / THREADS;  // 1, 2 or 4

// Runs of 32 columns take nine vec4 each, to spread the memory banks.
var<workgroup> x_tile: array<vec4f, VECTORS * RUNS * 9u>;

// Neighbours have the same columns of different rows, which halves the cost of reading `x_tile` on
// some GPUs.
fn lane_of(thread: u32) -> u32 {
    return thread / 2u % LANES;
}

// Which of the workgroup's ROWS rows.
fn rows_of(thread: u32) -> vec4u {
    return thread / (2u * LANES) * 2u + thread % 2u + FOUR * CREWS;
}

// Which vectors, and from which column on. That may have wrapped below zero.
struct Window { first_vector: u32, last_vector: u32, first_col: u32, cols: u32 }

fn x_at(i: u32) -> f32 {
    return x[i / 4u][i % 4u];
}

// The i-th four of a tile: zeros outside the columns, and the last vector again past the last.
fn load_four(at: Window, i: u32) -> vec4f {
#if VECTORS == 1
    let vector = at.first_vector;
#else
    let vector = min(at.first_vector + i / (TILE / 4u), at.last_vector);
#endif
    let col = at.first_col + i % (TILE / 4u) * 4u;
    if ALIGNED {
        let four = x[vector * (at.cols / 4u) + min(col, at.cols - 1u) / 4u];
        return select(vec4f(), four, col < at.cols);
    }
    let j = vector * at.cols + min(col + FOUR, vec4u(at.cols - 1u));
    let four = vec4f(x_at(j.x), x_at(j.y), x_at(j.z), x_at(j.w));
    return select(vec4f(), four, col + FOUR < vec4u(at.cols));
}

// This thread's part of a tile. The compiler drops the loads that `stage_x` does not use.
fn fetch_x(at: Window, thread: u32) -> mat4x4f {
    let i = thread + FOUR % X_LOADS * THREADS;
    return mat4x4f(load_four(at, i.x), load_four(at, i.y), load_four(at, i.z), load_four(at, i.w));
}

fn stage_x(fours: mat4x4f, thread: u32) {
    // Half a run of k4's codes has fours 0, 1, 4 and 5 of the run, and the other half the rest.
    let by_halves = thread % 2u + (thread & 2u) * 2u + (thread & 4u) / 2u;
    let four = select(thread % 8u, by_halves, SPAN == 16u);
    let i = (thread / 8u * 9u + four) + FOUR * (THREADS / 8u * 9u);
    x_tile[i.x] = fours[0];
    if X_LOADS > 1u {
        x_tile[i.y] = fours[1];
    }
    if X_LOADS > 2u {
        x_tile[i.z] = fours[2];
        x_tile[i.w] = fours[3];
    }
}

// One of the fours that a lane's piece meets.
fn staged_x(vector: u32, lane: u32, four: u32) -> vec4f {
    let first = lane * (SPAN / 4u);
    return x_tile[first + first / 8u + (vector * RUNS * 9u + four)];
}

// One piece of each of four rows.
struct Pieces { a: Piece, b: Piece, c: Piece, d: Piece }

fn load_pieces(i: vec4u) -> Pieces {
    return Pieces(codes[i.x], codes[i.y], codes[i.z], codes[i.w]);
}

fn words_at(pieces: Pieces, i: u32) -> vec4u {
    return vec4u(pieces.a[i], pieces.b[i], pieces.c[i], pieces.d[i]);
}

// Byte i of each lane.
fn bytes_at(words: vec4u, i: u32) -> vec4u {
    return extractBits(words, 8u * i, 8u);
}

// The total of one of the workgroup's rows, once x_tile[origin + thread] holds each thread's sums.
fn row_total(origin: u32, row: u32) -> f32 {
    let pair = row % CREWS / 2u;
    let first = origin + pair * 2u * LANES + row % 2u;
    let r = row / CREWS;
    var total = 0.0;
    for (var lane = 0u; lane < LANES; lane += 4u) {
        // Rows start at different lanes, to spread the memory banks.
        let i = first + 2u * (lane + (FOUR + pair) % 4u);
        total += (x_tile[i.x][r] + x_tile[i.y][r]) + (x_tile[i.z][r] + x_tile[i.w][r]);
    }
    return total;
}
