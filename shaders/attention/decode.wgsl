// Attention for one new token: q and output are [heads, dim], dim at most 256. See cache.wgsl.
//
// Up to four heads that share a KV head form a team and travel as the lanes of a vec4, so that K
// and V are read once for all of them. With teams = kv_heads · ceil(heads / kv_heads / 4):
//   split  (teams, splits)          attends to a share of the keys; any number of splits is right
//   merge  (teams, ceil(dim / 4))   combines the shares
// `partial` is scratch of [teams, splits, dim + 2] vec4: the weighted sums, the peak, the total.

#if SK_SUBGROUPS
enable subgroups;
#endif

#include "cache.wgsl"

// A piece is one 16-byte load: FOURS times four values of a row.
#if KV_F16
alias Piece = vec4u;
const FOURS = 2u;
fn four(piece: Piece, i: u32) -> vec4f {
    return unpack_halves(select(piece.xy, piece.zw, i == 1u));
}
#else
alias Piece = vec4f;
const FOURS = 1u;
fn four(piece: Piece, i: u32) -> vec4f {
    return piece;
}
#endif

@group(0) @binding(2) var<storage, read> k: array<Piece>;
@group(0) @binding(3) var<storage, read> v: array<Piece>;
@group(0) @binding(6) var<storage, read_write> partial: array<vec4f>;
@group(0) @binding(7) var<uniform> splits: u32;

#ifndef THREADS
#define THREADS 128u
#endif
#ifndef KEYS
#define KEYS 8u
#endif
const MAX_LANES = 64u / FOURS;

var<workgroup> queries: array<array<vec4f, MAX_LANES>, 4u * FOURS>;
var<workgroup> scores: array<vec4f, THREADS / 4u * KEYS>;
var<workgroup> pool: array<vec4f, THREADS / 4u * KEYS>;

struct Team { kv_head: u32, first_head: u32, size: u32 }

fn find_team(index: u32) -> Team {
    let ratio = params.heads / params.kv_heads;
    let teams = ceil_div(ratio, 4u);
    let first = index % teams * 4u;
    return Team(index / teams, index / teams * ratio + first, min(ratio - first, 4u));
}

// `lanes` adjacent threads make a crew, and each holds one piece of the crew's KEYS rows. Threads
// past the last whole crew repeat its work, and nothing reads their results.
struct Place { thread: u32, lane: u32, lanes: u32, crew: u32, crews: u32 }

fn find_place(thread: u32, pieces: u32) -> Place {
    let lanes = ceil_div(pieces, 4u) * 4u;
    let crews = THREADS / lanes;
    return Place(thread, thread % lanes, lanes, min(thread / lanes, crews - 1u), crews);
}

fn stage_queries(team: Team, at: Place) {
    for (var col = at.thread; col < at.lanes * 4u * FOURS; col += THREADS) {
        var heads = vec4f();
        if col < params.dim {
            let index = (team.first_head + min(vec4u(0, 1, 2, 3), vec4u(team.size - 1u))) * params.dim + col;
            heads = vec4f(q[index.x], q[index.y], q[index.z], q[index.w]);
        }
        queries[col % (4u * FOURS)][col / (4u * FOURS)] = heads;
    }
}

// The value of thread `thread ^ bit`, for bit 1 or 2: the smallest subgroup is enough.
#if SK_SUBGROUPS
fn swap(value: vec4f, thread: u32, bit: u32) -> vec4f {
    return subgroupShuffleXor(value, bit);
}
#else
var<workgroup> swapped: array<vec4f, THREADS>;
fn swap(value: vec4f, thread: u32, bit: u32) -> vec4f {
    swapped[thread] = value;
    workgroupBarrier();
    let other = swapped[thread ^ bit];
    workgroupBarrier();
    return other;
}
#endif

// Of two partners, one gets the sum of both `a` and the other the sum of both `b`.
fn fold(a: vec4f, b: vec4f, thread: u32, bit: u32) -> vec4f {
    let upper = (thread & bit) != 0u;
    return select(a, b, upper) + swap(select(b, a, upper), thread, bit);
}

// Fills scores[crew · KEYS + j] for key `first + j · crews + crew`.
fn score_tile(keys: array<Piece, KEYS>, first: u32, at: Place) {
    var dots = array<vec4f, KEYS>();
    for (var i = 0u; i < FOURS; i++) {
        let query = mat4x4f(
            queries[4u * i][at.lane], queries[4u * i + 1u][at.lane],
            queries[4u * i + 2u][at.lane], queries[4u * i + 3u][at.lane],
        );
        for (var j = 0u; j < KEYS; j++) {
            dots[j] = add_product(dots[j], query, four(keys[j], i));
        }
    }
    for (var j = 0u; j < KEYS; j += 4u) {
        let low = fold(dots[j], dots[j + 1u], at.thread, 1u);
        let high = fold(dots[j + 2u], dots[j + 3u], at.thread, 1u);
        pool[at.thread / 4u * KEYS + j + at.thread % 4u] = fold(low, high, at.thread, 2u);
    }
    workgroupBarrier();
    let quads = at.lanes / 4u;
    for (var slot = at.thread; slot < at.crews * KEYS; slot += THREADS) {
        let crew = slot / KEYS;
        var sum = vec4f();
        for (var quad = 0u; quad < quads; quad++) {
            sum += pool[(crew * quads + quad) * KEYS + slot % KEYS];
        }
        let visible = is_visible(first + slot % KEYS * at.crews + crew);
        scores[slot] = select(vec4f(HIDDEN), sum * params.scale, visible);
    }
    workgroupBarrier();
}

// A crew's softmax so far, and one thread's columns of its weighted sum.
struct Running { peak: vec4f, total: vec4f, sums: array<vec4f, 4u * FOURS> }

fn rescale(state: ptr<function, Running>, peak: vec4f) {
    let factor = weigh((*state).peak, peak);
    (*state).peak = peak;
    (*state).total *= factor;
    for (var col = 0u; col < 4u * FOURS; col++) {
        (*state).sums[col] *= factor;
    }
}

fn add_values(state: ptr<function, Running>, values: array<Piece, KEYS>, crew: u32) {
    var peak = (*state).peak;
    for (var j = 0u; j < KEYS; j++) {
        peak = max(peak, scores[crew * KEYS + j]);
    }
    rescale(state, peak);
    for (var j = 0u; j < KEYS; j++) {
        let weight = weigh(scores[crew * KEYS + j], peak);
        (*state).total += weight;
        for (var i = 0u; i < FOURS; i++) {
            let value = four(values[j], i);
            (*state).sums[4u * i] += weight * value.x;
            (*state).sums[4u * i + 1u] += weight * value.y;
            (*state).sums[4u * i + 2u] += weight * value.z;
            (*state).sums[4u * i + 3u] += weight * value.w;
        }
    }
}

// The sum of `value` over the threads that hold this lane, for those of the first crew.
fn sum_crews(value: vec4f, at: Place) -> vec4f {
    workgroupBarrier();
    pool[at.thread] = value;
    workgroupBarrier();
    var sum = vec4f();
    for (var i = at.thread; at.crew == 0u && i < at.crews * at.lanes; i += at.lanes) {
        sum += pool[i];
    }
    return sum;
}

fn write_partial(state: ptr<function, Running>, base: u32, at: Place) {
    pool[at.thread] = (*state).peak;
    workgroupBarrier();
    var peak = vec4f(HIDDEN);
    for (var crew = 0u; crew < at.crews; crew++) {
        peak = max(peak, pool[crew * at.lanes]);
    }
    rescale(state, peak);
    let total = sum_crews((*state).total, at);
    if at.thread == 0u {
        partial[base + params.dim] = peak;
        partial[base + params.dim + 1u] = total;
    }
    for (var i = 0u; i < 4u * FOURS; i++) {
        let sum = sum_crews((*state).sums[i], at);
        let col = at.thread * 4u * FOURS + i;
        if col < params.dim {
            partial[base + col] = sum;
        }
    }
}

@compute @workgroup_size(THREADS)
fn split(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let team = find_team(group.x);
    let pieces = row_stride() / (4u * FOURS);
    let at = find_place(thread, pieces);
    let origin = team.kv_head * params.capacity * pieces + min(at.lane, pieces - 1u);
    let tile = find_place(0u, pieces).crews * KEYS;
    stage_queries(team, at);
    workgroupBarrier();

    var state = Running(vec4f(HIDDEN), vec4f(), array<vec4f, 4u * FOURS>());
    for (var first = group.y * tile; first < params.length; first += splits * tile) {
        // Every load starts before any is used: bandwidth comes from bytes in flight.
        var keys: array<Piece, KEYS>;
        var values: array<Piece, KEYS>;
        for (var j = 0u; j < KEYS; j++) {
            let index = origin + min(first + j * at.crews + at.crew, params.length - 1u) * pieces;
            keys[j] = k[index];
            values[j] = v[index];
        }
        score_tile(keys, first, at);
        add_values(&state, values, at.crew);
    }
    write_partial(&state, (group.x * splits + group.y) * (params.dim + 2u), at);
}

struct Share { peak: vec4f, total: vec4f, sum: vec4f }

const MERGERS = 128u;
var<workgroup> shares: array<Share, MERGERS>;

fn combine(a: Share, b: Share) -> Share {
    let peak = max(a.peak, b.peak);
    let of_a = weigh(a.peak, peak);
    let of_b = weigh(b.peak, peak);
    return Share(peak, a.total * of_a + b.total * of_b, a.sum * of_a + b.sum * of_b);
}

// Four columns a workgroup, and 32 threads to each column.
@compute @workgroup_size(MERGERS)
fn merge(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let col = group.y * 4u + thread % 4u;
    var own = Share(vec4f(HIDDEN), vec4f(), vec4f());
    for (var i = thread / 4u; i < splits && col < params.dim; i += MERGERS / 4u) {
        let base = (group.x * splits + i) * (params.dim + 2u);
        let stats = base + params.dim;
        own = combine(own, Share(partial[stats], partial[stats + 1u], partial[base + col]));
    }
    for (var half = MERGERS / 2u; half >= 4u; half /= 2u) {
        if thread >= half && thread < 2u * half {
            shares[thread] = own;
        }
        workgroupBarrier();
        if thread < half {
            own = combine(own, shares[thread + half]);
        }
    }
    if thread < 4u && col < params.dim {
        let team = find_team(group.x);
        let result = normalized(own.sum, own.total);
        for (var head = 0u; head < team.size; head++) {
            output[(team.first_head + head) * params.dim + col] = result[head];
        }
    }
}
