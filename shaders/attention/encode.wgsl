// Attention of every position to every other: q and output are [heads, length, dim], for any dim.
// See cache.wgsl. Dispatch (ceil(length / 64), heads, ceil(dim / 128)).
//
// A workgroup holds 64 queries by 128 output columns in registers and walks the keys 64 at a time.
// Both products run through workgroup memory in slabs 16 deep. Each thread has four queries, which
// are the lanes of every vec4 sum, against four keys and then eight columns.

#include "cache.wgsl"

#if KV_F16
alias Four = vec2u;
fn widen(four: Four) -> vec4f {
    return unpack_halves(four);
}
#else
alias Four = vec4f;
fn widen(four: Four) -> vec4f {
    return four;
}
#endif

@group(0) @binding(2) var<storage, read> k: array<Four>;
@group(0) @binding(3) var<storage, read> v: array<Four>;

const TILE = 64u;
const SLAB = 16u;
const PANEL = 128u;
const PITCH = 17u;  // one past 16, to spread the memory banks

// Queries or weights: [16 deep][16 fours of queries].
var<workgroup> left: array<vec4f, SLAB * PITCH>;
// Keys: [16 fours of keys][4 keys][4 fours deep]. Values: [16 deep][32 fours of columns].
var<workgroup> right: array<vec4f, SLAB * PANEL / 4u>;

// The thread's number, and its four of queries and of keys. Neighbours share one or the other,
// which halves the cost of reading workgroup memory on some GPUs.
var<private> thread: u32;
var<private> down: u32;
var<private> across: u32;

// One column of four queries.
fn load_queries(head: u32, first: u32, slab: u32) -> vec4f {
    let col = min(slab + thread % SLAB, params.dim - 1u);
    let rows = min(first + thread / SLAB * 4u + FOUR, vec4u(params.length - 1u));
    let index = (head * params.length + rows) * params.dim + col;
    return vec4f(q[index.x], q[index.y], q[index.z], q[index.w]);
}

// Outside the cache this repeats its edge, which then meets a zero.
fn cache_index(kv_head: u32, key: u32, col: u32) -> u32 {
    let fours = row_stride() / 4u;
    let row = kv_head * params.capacity + min(key, params.length - 1u);
    return row * fours + min(col / 4u, fours - 1u);
}

fn load_keys(kv_head: u32, first: u32, slab: u32) -> Four {
    return k[cache_index(kv_head, first + thread / 4u, slab + thread % 4u * 4u)];
}

struct Pair { near: Four, far: Four }

fn load_values(kv_head: u32, first: u32, panel: u32) -> Pair {
    let col = panel + thread % 32u * 4u;
    let key = first + thread / 32u;
    return Pair(v[cache_index(kv_head, key, col)], v[cache_index(kv_head, key + 8u, col)]);
}

fn left_block(depth: u32) -> mat4x4f {
    let i = depth * PITCH + down;
    return mat4x4f(left[i], left[i + PITCH], left[i + 2u * PITCH], left[i + 3u * PITCH]);
}

fn right_block(i: u32, step: u32) -> mat4x4f {
    return mat4x4f(right[i], right[i + step], right[i + 2u * step], right[i + 3u * step]);
}

fn add_keys(dots: mat4x4f, four: u32) -> mat4x4f {
    return add_block(dots, left_block(4u * four), right_block(across * PITCH + four, 4u));
}

// A thread's sums: four columns in each half of the panel.
struct Sums { low: mat4x4f, high: mat4x4f }

fn add_values(sums: Sums, depth: u32) -> Sums {
    let weights = left_block(depth);
    return Sums(
        add_block(sums.low, weights, transpose(right_block(depth * 32u + across, 32u))),
        add_block(sums.high, weights, transpose(right_block(depth * 32u + across + 16u, 32u))),
    );
}

fn masked(dots: vec4f, key: u32) -> vec4f {
    return select(vec4f(HIDDEN), dots * score_scale(), is_visible(key));
}

fn score_tile(head: u32, kv_head: u32, first_query: u32, first_key: u32) -> mat4x4f {
    var dots = mat4x4f();
    var queries = load_queries(head, first_query, 0u);
    var keys = load_keys(kv_head, first_key, 0u);
    for (var slab = 0u; slab < params.dim; slab += SLAB) {
        let depth = thread % SLAB;
        left[depth * PITCH + thread / SLAB] = select(vec4f(), queries, slab + depth < params.dim);
        right[thread + thread / 16u] = widen(keys);
        // The next slab loads while this one is multiplied.
        queries = load_queries(head, first_query, slab + SLAB);
        keys = load_keys(kv_head, first_key, slab + SLAB);
        workgroupBarrier();
        dots = add_keys(add_keys(add_keys(add_keys(dots, 0u), 1u), 2u), 3u);
        workgroupBarrier();
    }
    let key = first_key + 4u * across;
    return mat4x4f(
        masked(dots[0], key), masked(dots[1], key + 1u),
        masked(dots[2], key + 2u), masked(dots[3], key + 3u),
    );
}

// The largest and the sum of `value` over the 16 threads that share this one's queries.
fn across_row(value: vec4f) -> mat2x4f {
    left[across * PITCH + down] = value;
    workgroupBarrier();
    var result = mat2x4f(value, vec4f());
    for (var i = 0u; i < 16u; i++) {
        let other = left[i * PITCH + down];
        result = mat2x4f(max(result[0], other), result[1] + other);
    }
    workgroupBarrier();
    return result;
}

fn store_column(four: vec4f, head: u32, first_query: u32, col: u32) {
    for (var i = 0u; i < 4u; i++) {
        let row = first_query + 4u * down + i;
        if row < params.length && col < params.dim {
            output[(head * params.length + row) * params.dim + col] = four[i];
        }
    }
}

fn store_block(block: mat4x4f, total: vec4f, head: u32, first_query: u32, first_col: u32) {
    let col = first_col + 4u * across;
    store_column(normalized(block[0], total), head, first_query, col);
    store_column(normalized(block[1], total), head, first_query, col + 1u);
    store_column(normalized(block[2], total), head, first_query, col + 2u);
    store_column(normalized(block[3], total), head, first_query, col + 3u);
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index;
    down = index / 32u * 2u + index % 2u;
    across = index / 2u % 16u;
    let first_query = group.x * TILE;
    let head = group.y;
    let kv_head = head / params.ratio;
    let panel = group.z * PANEL;

    var peak = vec4f(HIDDEN);
    var total = vec4f();
    var sums = Sums();
    for (var first_key = 0u; first_key < params.length; first_key += TILE) {
        let s = score_tile(head, kv_head, first_query, first_key);
        var values = load_values(kv_head, first_key, panel);
        let next_peak = max(peak, across_row(largest_column(s))[0]);
        let factor = weigh(peak, next_peak);
        peak = next_peak;
        let weights = weigh_block(s, peak);
        total = add_product(total * factor, weights, vec4f(1.0));
        sums = Sums(scale_rows(sums.low, factor), scale_rows(sums.high, factor));

        for (var slab = 0u; slab < min(TILE, params.length - first_key); slab += SLAB) {
            if across / 4u == slab / SLAB {
                let i = across % 4u * 4u * PITCH + down;
                left[i] = weights[0];
                left[i + PITCH] = weights[1];
                left[i + 2u * PITCH] = weights[2];
                left[i + 3u * PITCH] = weights[3];
            }
            right[thread] = widen(values.near);
            right[thread + 256u] = widen(values.far);
            values = load_values(kv_head, first_key + slab + SLAB, panel);
            workgroupBarrier();
            sums = add_values(add_values(add_values(add_values(sums, 0u), 4u), 8u), 12u);
            workgroupBarrier();
        }
    }
    total = across_row(total)[1];
    store_block(sums.low, total, head, first_query, panel);
    store_block(sums.high, total, head, first_query, panel + 64u);
}
