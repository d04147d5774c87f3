// NF4: f16 values, flattened, in blocks of 64; the last block may be short.
//
// `absmax` holds each block's largest magnitude as f16, two to a word. `codes` has eight values to
// a word, element i in bits 4i to 4i + 3, each the index of the level nearest to value / absmax.
// Every buffer is allocated in whole elements of its declared type.

#include "../common/blocks.wgsl"

const LEVELS = array<f32, 16>(
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453,
    -0.28444138169288635, -0.18477343022823334, -0.09105003625154495, 0.0,
    0.07958029955625534, 0.16093020141124725, 0.24611230194568634, 0.33791524171829224,
    0.44070982933044434, 0.5626170039176941, 0.7229568362236023, 1.0,
);

// Lookups that differ by thread are much faster in workgroup memory than in a constant.
var<workgroup> levels: array<f32, 16>;

// A barrier must follow.
fn stage_levels(thread: u32) {
    if thread == 0u {
        levels = LEVELS;
    }
}

fn look_up(i: vec4u) -> vec4f {
    return vec4f(levels[i.x], levels[i.y], levels[i.z], levels[i.w]);
}

// The absmax of a block, given the word that holds it.
fn block_scale(word: u32, block: u32) -> f32 {
    return unpack2x16float(word >> (block % 2u * 16u)).x;
}
