// Attention for one new token: q and output are [heads, dim], dim at most 256. See cache.wgsl.
//
// Up to four heads that share a KV head form a team and travel as the lanes of a vec4, so that K
// and V are read once for all of them. With teams = ceil(ratio / 4):
//   split  (kv_heads, teams, splits)         attends to a share of the keys; any count is right
//   merge  (kv_heads, teams, ceil(dim / 2))  combines the shares
// `partial` is scratch of [kv_heads, teams, splits, dim + 2] vec4: the sums, the peak, the total.

#if SK_SUBGROUPS
enable subgroups;
#endif

#include "cache.wgsl"

// A crew of LANES adjacent threads takes four keys at a time, and each thread has eight columns of
// them. LANES is 8, 16 or 32, and at least dim / 8.
override LANES: u32 = 16u;
const THREADS = 128u;

// A piece is one 16-byte load.
#if KV_F16
alias Piece = vec4u;
const PIECE = 8u;
#else
alias Piece = vec4f;
const PIECE = 4u;
#endif

// Never written. NVIDIA's driver would move loads of a read-only buffer down to their use.
@group(0) @binding(2) var<storage, read_write> k: array<Piece>;
@group(0) @binding(3) var<storage, read_write> v: array<Piece>;
@group(0) @binding(6) var<storage, read_write> partial: array<vec4f>;
@group(0) @binding(7) var<uniform> splits: u32;

var<workgroup> pool: array<vec4f, 4u * THREADS>;
var<workgroup> by_crew: array<vec4f, 32>;  // peaks, then from 16 on totals

// A thread's eight columns, as two halves of four: of four keys, or of a team's heads.
struct Eight { low: mat4x4f, high: mat4x4f }

fn first_column(lane: u32, half: u32) -> u32 {
    return lane * PIECE + half * select(4u * LANES, 4u, PIECE == 8u);
}

// A thread's columns of four rows, as they lie in memory.
struct Pieces { a: Piece, b: Piece, c: Piece, d: Piece }
#define PIECES(cache, i) Pieces(cache[(i).x], cache[(i).y], cache[(i).z], cache[(i).w])

#if KV_F16
alias Rows = Pieces;
#define LOAD(cache, starts, lane) PIECES(cache, starts + piece_of(lane, 0u))

fn widen_four(a: vec2u, b: vec2u, c: vec2u, d: vec2u) -> mat4x4f {
    return mat4x4f(unpack_halves(a), unpack_halves(b), unpack_halves(c), unpack_halves(d));
}

fn widen(p: Rows) -> Eight {
    let low = widen_four(p.a.xy, p.b.xy, p.c.xy, p.d.xy);
    return Eight(low, widen_four(p.a.zw, p.b.zw, p.c.zw, p.d.zw));
}
#else
struct Rows { low: Pieces, high: Pieces }
#define LOAD(cache, starts, lane) \
    Rows(PIECES(cache, starts + piece_of(lane, 0u)), PIECES(cache, starts + piece_of(lane, 1u)))

fn widen(p: Rows) -> Eight {
    let low = mat4x4f(p.low.a, p.low.b, p.low.c, p.low.d);
    return Eight(low, mat4x4f(p.high.a, p.high.b, p.high.c, p.high.d));
}
#endif

// Columns past the end of a row repeat its last piece, which then meets zeros or is never stored.
fn piece_of(lane: u32, half: u32) -> u32 {
    return min(first_column(lane, half), row_stride() - 1u) / PIECE;
}

fn row_starts(kv_head: u32, keys: vec4u) -> vec4u {
    let last = vec4u(max(params.length, 1u) - 1u);
    return (kv_head * params.capacity + min(keys, last)) * (row_stride() / PIECE);
}

// Where the share of a split starts in `partial`.
fn share_start(group: vec3u, share: u32) -> u32 {
    return ((group.x * ceil_div(params.ratio, 4u) + group.y) * splits + share) * (params.dim + 2u);
}

// One column of a team's queries. A team of fewer than four repeats its last head.
fn load_query(group: vec3u, col: u32) -> vec4f {
    let heads = group.x * params.ratio + min(4u * group.y + FOUR, vec4u(params.ratio - 1u));
    let i = heads * params.dim + min(col, params.dim - 1u);
    return vec4f(q[i.x], q[i.y], q[i.z], q[i.w]) * select(0.0, score_scale(), col < params.dim);
}

fn pool_block(i: u32) -> mat4x4f {
    return mat4x4f(pool[i], pool[i + 1u], pool[i + 2u], pool[i + 3u]);
}

fn load_queries(group: vec3u, thread: u32) -> Eight {
    pool[thread] = load_query(group, thread);
    if 8u * LANES > THREADS {
        pool[THREADS + thread] = load_query(group, THREADS + thread);
    }
    workgroupBarrier();
    let lane = thread % LANES;
    let queries = Eight(pool_block(first_column(lane, 0u)), pool_block(first_column(lane, 1u)));
    workgroupBarrier();
    return queries;
}

// The value of thread `thread ^ bits`. `width` is the subgroup size.
fn swap(value: vec4f, bits: u32, thread: u32, width: u32) -> vec4f {
#if SK_SUBGROUPS
    if bits < width {
        return subgroupShuffleXor(value, bits);
    }
#endif
    pool[thread] = value;
    workgroupBarrier();
    let other = pool[thread ^ bits];
    workgroupBarrier();
    return other;
}

fn sum_half_crew(value: vec4f, thread: u32, width: u32) -> vec4f {
    var sum = value + swap(value, 1u, thread, width);
    sum += swap(sum, 2u, thread, width);
    if LANES > 8u {
        sum += swap(sum, 4u, thread, width);
    }
    if LANES > 16u {
        sum += swap(sum, 8u, thread, width);
    }
    return sum;
}

// The scores of a crew's four keys, in this thread's order. Each half of the crew has another two
// keys first, sums those, and hands them to the other half.
fn sum_scores(dots: mat4x4f, visible: vec2<bool>, thread: u32, width: u32) -> mat4x4f {
    let half = LANES / 2u;
    var a = sum_half_crew(dots[0] + swap(dots[2], half, thread, width), thread, width);
    var b = sum_half_crew(dots[1] + swap(dots[3], half, thread, width), thread, width);
    a = select(vec4f(HIDDEN), a, visible.x);
    b = select(vec4f(HIDDEN), b, visible.y);
    return mat4x4f(a, b, swap(a, half, thread, width), swap(b, half, thread, width));
}

// A crew's softmax so far, and one thread's columns of its weighted sum.
struct Running { peak: vec4f, total: vec4f, sums: Eight }

fn advance(state: Running, s: mat4x4f, values: Eight) -> Running {
    let peak = max(state.peak, largest_column(s));
    let factor = weigh(state.peak, peak);
    let weights = weigh_block(s, peak);
    return Running(peak, add_product(state.total * factor, weights, vec4f(1.0)), Eight(
        add_block(scale_rows(state.sums.low, factor), weights, transpose(values.low)),
        add_block(scale_rows(state.sums.high, factor), weights, transpose(values.high)),
    ));
}

// Of two neighbouring crews, the first gets the sum of both `low` and the second of both `high`.
fn fold_crews(low: vec4f, high: vec4f, thread: u32, width: u32) -> vec4f {
    let second = (thread & LANES) != 0u;
    return select(low, high, second) + swap(select(high, low, second), LANES, thread, width);
}

fn write_share(state: Running, start: u32, thread: u32, width: u32) {
    let crew = thread / LANES;
    if thread % LANES == 0u {
        by_crew[crew] = state.peak;
    }
    workgroupBarrier();
    var peak = by_crew[0];
    for (var i = 1u; i < THREADS / LANES; i++) {
        peak = max(peak, by_crew[i]);
    }
    let factor = weigh(state.peak, peak);
    let low = scale_rows(state.sums.low, factor);
    let high = scale_rows(state.sums.high, factor);
    let folded = mat4x4f(
        fold_crews(low[0], high[0], thread, width), fold_crews(low[1], high[1], thread, width),
        fold_crews(low[2], high[2], thread, width), fold_crews(low[3], high[3], thread, width),
    );
    let at = crew / 2u * 8u * LANES + first_column(thread % LANES, crew % 2u);
    pool[at] = folded[0];
    pool[at + 1u] = folded[1];
    pool[at + 2u] = folded[2];
    pool[at + 3u] = folded[3];
    if thread % LANES == 0u {
        by_crew[16u + crew] = state.total * factor;
    }
    workgroupBarrier();
    for (var col = thread; col < params.dim; col += THREADS) {
        var sum = vec4f();
        for (var pair = 0u; pair < THREADS / LANES / 2u; pair++) {
            sum += pool[pair * 8u * LANES + col];
        }
        partial[start + col] = sum;
    }
    if thread == 0u {
        var total = vec4f();
        for (var i = 0u; i < THREADS / LANES; i++) {
            total += by_crew[16u + i];
        }
        partial[start + params.dim] = peak;
        partial[start + params.dim + 1u] = total;
    }
}

@compute @workgroup_size(THREADS)
fn split(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
#if SK_SUBGROUPS
    @builtin(subgroup_size) width: u32,
#endif
) {
#if !SK_SUBGROUPS
    let width = 1u;
#endif
    let lane = thread % LANES;
    let order = thread / LANES * 4u + (FOUR ^ vec4u(lane / (LANES / 2u) * 2u));
    let tile = THREADS / LANES * 4u;

    // Loads run one tile ahead: bandwidth comes from bytes in flight.
    var starts = row_starts(group.x, group.z * tile + order);
    var keys = LOAD(k, starts, lane);
    var values = LOAD(v, starts, lane);
    let queries = load_queries(group, thread);
    var state = Running(vec4f(HIDDEN), vec4f(), Eight());
    for (var first = group.z * tile; first < params.length; first += splits * tile) {
        let visible = vec2(is_visible(first + order.x), is_visible(first + order.y));
        let wide = widen(keys);
        let dots = add_block(queries.low * wide.low, queries.high, wide.high);
        starts = row_starts(group.x, first + splits * tile + order);
        keys = LOAD(k, starts, lane);
        let present = values;
#if KV_F16
        // NVIDIA's driver waits for the next keys and values together, so they start together.
        values = LOAD(v, starts, lane);
#else
        workgroupBarrier();  // only to keep the driver from putting those loads off
#endif
        state = advance(state, sum_scores(dots, visible, thread, width), widen(present));
#if !KV_F16
        values = LOAD(v, starts, lane);
#endif
    }
    write_share(state, share_start(group, group.z), thread, width);
}

// One head's column, from some of the splits.
struct Share { peak: f32, total: f32, sum: f32 }

// Eight outputs a workgroup, which are two columns of a team, and 16 threads to each.
var<workgroup> shares: array<Share, THREADS>;

fn combine(peaks: vec4f, totals: vec4f, sums: vec4f) -> Share {
    let peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
    let factors = weigh(peaks, vec4f(peak));
    return Share(peak, dot(totals, factors), dot(sums, factors));
}

fn combine_shares(a: Share, b: Share, c: Share, d: Share) -> Share {
    return combine(
        vec4f(a.peak, b.peak, c.peak, d.peak),
        vec4f(a.total, b.total, c.total, d.total),
        vec4f(a.sum, b.sum, c.sum, d.sum),
    );
}

fn gather(i: vec4u, head: u32) -> vec4f {
    return vec4f(partial[i.x][head], partial[i.y][head], partial[i.z][head], partial[i.w][head]);
}

fn four_shares(i: u32) -> Share {
    return combine_shares(shares[i], shares[i + 8u], shares[i + 16u], shares[i + 24u]);
}

@compute @workgroup_size(THREADS)
fn merge(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let head = thread % 4u;
    let col = min(2u * group.z + thread / 4u % 2u, params.dim - 1u);
    let nothing = Share(HIDDEN, 0.0, 0.0);
    var own = nothing;
    for (var first = thread / 8u; first < splits; first += 64u) {
        let four = first + 16u * FOUR;
        let i = share_start(group, 0u) + min(four, vec4u(splits - 1u)) * (params.dim + 2u);
        let peaks = select(vec4f(HIDDEN), gather(i + params.dim, head), four < vec4u(splits));
        let more = combine(peaks, gather(i + params.dim + 1u, head), gather(i + col, head));
        own = combine_shares(own, more, nothing, nothing);
    }
    shares[thread] = own;
    workgroupBarrier();
    if thread < 8u && 4u * group.y + head < params.ratio {
        let whole = combine_shares(
            four_shares(thread), four_shares(thread + 32u),
            four_shares(thread + 64u), four_shares(thread + 96u),
        );
        let row = group.x * params.ratio + 4u * group.y + head;
        output[row * params.dim + col] = normalized(vec4f(whole.sum), vec4f(whole.total)).x;
    }
}
