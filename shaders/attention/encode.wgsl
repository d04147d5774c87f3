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
    let col = slab + thread % SLAB;
    if col >= params.dim {
        return vec4f();
    }
    let rows = min(first + thread / SLAB * 4u + vec4u(0, 1, 2, 3), vec4u(params.length - 1u));
    let index = (head * params.length + rows) * params.dim + col;
    return vec4f(q[index.x], q[index.y], q[index.z], q[index.w]);
}

// Outside the cache this repeats its edge, which then meets a zero.
fn cache_index(kv_head: u32, key: u32, col: u32) -> u32 {
    let fours = row_stride() / 4u;
    return (kv_head * params.capacity + min(key, params.length - 1u)) * fours + min(col / 4u, fours - 1u);
}

fn load_keys(kv_head: u32, first: u32, slab: u32) -> Four {
    return k[cache_index(kv_head, first + thread / 4u, slab + thread % 4u * 4u)];
}

fn load_values(kv_head: u32, first: u32, panel: u32) -> array<Four, 2> {
    let col = panel + thread % 32u * 4u;
    let key = first + thread / 32u;
    return array(v[cache_index(kv_head, key, col)], v[cache_index(kv_head, key + 8u, col)]);
}

fn left_block(depth: u32) -> mat4x4f {
    let i = depth * PITCH + down;
    return mat4x4f(left[i], left[i + PITCH], left[i + 2u * PITCH], left[i + 3u * PITCH]);
}

fn right_block(i: u32, step: u32) -> mat4x4f {
    return mat4x4f(right[i], right[i + step], right[i + 2u * step], right[i + 3u * step]);
}

// sum + a * b
fn add_block(sum: mat4x4f, a: mat4x4f, b: mat4x4f) -> mat4x4f {
    return mat4x4f(
        add_product(sum[0], a, b[0]), add_product(sum[1], a, b[1]),
        add_product(sum[2], a, b[2]), add_product(sum[3], a, b[3]),
    );
}

fn scale_block(block: mat4x4f, factor: vec4f) -> mat4x4f {
    return mat4x4f(block[0] * factor, block[1] * factor, block[2] * factor, block[3] * factor);
}

fn masked(dots: vec4f, key: u32) -> vec4f {
    return select(vec4f(HIDDEN), dots * params.scale, is_visible(key));
}

fn score_tile(head: u32, kv_head: u32, first_query: u32, first_key: u32) -> mat4x4f {
    var dots = mat4x4f();
    var queries = load_queries(head, first_query, 0u);
    var keys = load_keys(kv_head, first_key, 0u);
    for (var slab = 0u; slab < params.dim; slab += SLAB) {
        left[thread % SLAB * PITCH + thread / SLAB] = queries;
        right[thread + thread / 16u] = widen(keys);
        workgroupBarrier();
        // The next slab loads while this one is multiplied.
        queries = load_queries(head, first_query, slab + SLAB);
        keys = load_keys(kv_head, first_key, slab + SLAB);
        for (var i = 0u; i < SLAB / 4u; i++) {
            dots = add_block(dots, left_block(4u * i), right_block(across * PITCH + i, 4u));
        }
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

fn store_block(block: mat4x4f, total: vec4f, head: u32, first_query: u32, first_col: u32) {
    for (var i = 0u; i < 16u; i++) {
        let row = first_query + 4u * down + i / 4u;
        let col = first_col + 4u * across + i % 4u;
        if row < params.length && col < params.dim {
            output[(head * params.length + row) * params.dim + col] = normalized(block[i % 4u], total)[i / 4u];
        }
    }
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
    thread = index;
    down = index / 32u * 2u + index % 2u;
    across = index / 2u % 16u;
    let first_query = group.x * TILE;
    let head = group.y;
    let kv_head = head / (params.heads / params.kv_heads);
    let panel = group.z * PANEL;

    var peak = vec4f(HIDDEN);
    var total = vec4f();
    var low = mat4x4f();
    var high = mat4x4f();
    for (var first_key = 0u; first_key < params.length; first_key += TILE) {
        let s = score_tile(head, kv_head, first_query, first_key);
        var values = load_values(kv_head, first_key, panel);
        let next_peak = max(peak, across_row(max(max(s[0], s[1]), max(s[2], s[3])))[0]);
        let factor = weigh(peak, next_peak);
        peak = next_peak;
        let weights = mat4x4f(weigh(s[0], peak), weigh(s[1], peak), weigh(s[2], peak), weigh(s[3], peak));
        total = add_product(total * factor, weights, vec4f(1.0));
        low = scale_block(low, factor);
        high = scale_block(high, factor);

        for (var slab = 0u; slab < min(TILE, params.length - first_key); slab += SLAB) {
            if across / 4u == slab / SLAB {
                let i = across % 4u * 4u * PITCH + down;
                left[i] = weights[0];
                left[i + PITCH] = weights[1];
                left[i + 2u * PITCH] = weights[2];
                left[i + 3u * PITCH] = weights[3];
            }
            right[thread] = widen(values[0]);
            right[thread + 256u] = widen(values[1]);
            workgroupBarrier();
            values = load_values(kv_head, first_key + slab + SLAB, panel);
            for (var depth = 0u; depth < SLAB; depth += 4u) {
                let block = left_block(depth);
                low = add_block(low, block, transpose(right_block(depth * 32u + across, 32u)));
                high = add_block(high, block, transpose(right_block(depth * 32u + across + 16u, 32u)));
            }
            workgroupBarrier();
        }
    }
    total = across_row(total)[1];
    store_block(low, total, head, first_query, panel);
    store_block(high, total, head, first_query, panel + 64u);
}
