// What decoding and encoding share: their arguments, and the layout of the cache.
//
// K and V are [kv_heads, capacity, stride], f16 if KV_F16 is 1 and else f32, where stride is dim
// rounded up to a multiple of 8. The capacity is at least 1, and rows from `length` on may hold
// anything. The padding of a row, and the rows that the mask hides, may hold any finite values.
// Head h reads KV head h / ratio. A query that sees no key gives zeros.

#include "../common/blocks.wgsl"

struct Params {
    ratio: u32,  // heads / kv_heads
    dim: u32,
    length: u32,
    capacity: u32,
    masked: u32,  // 0: `mask` is not read
    scale: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> q: array<f32>;
@group(0) @binding(4) var<storage, read> mask: array<u32>;  // a byte a key; 0 hides it
@group(0) @binding(5) var<storage, read_write> output: array<f32>;

// Stands for minus infinity, which a shader may not rely on.
const HIDDEN = -1e38f;

fn row_stride() -> u32 {
    return ceil_div(params.dim, 8u) * 8u;
}

fn is_visible(key: u32) -> bool {
    if key >= params.length {
        return false;
    }
    return params.masked == 0u || extractBits(mask[key / 4u], key % 4u * 8u, 8u) != 0u;
}

// Scores are kept in powers of two.
fn score_scale() -> f32 {
    return params.scale * 1.4426950409;
}

// 2^(score - peak), and 0 for a hidden score even while the peak is hidden too.
fn weigh(score: vec4f, peak: vec4f) -> vec4f {
    return exp2(score - max(peak, vec4f(HIDDEN / 2.0)));
}

fn weigh_block(s: mat4x4f, peak: vec4f) -> mat4x4f {
    return mat4x4f(weigh(s[0], peak), weigh(s[1], peak), weigh(s[2], peak), weigh(s[3], peak));
}

fn largest_column(s: mat4x4f) -> vec4f {
    return max(max(s[0], s[1]), max(s[2], s[3]));
}

fn normalized(sum: vec4f, total: vec4f) -> vec4f {
    // The peak's own weight is 1, so the total is either 0 or about 1 at least.
    return sum / max(total, vec4f(0.5));
}
