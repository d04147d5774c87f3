// NF4: f16 values, flattened, in blocks of 64; the last block may be short.
//
// `absmax` holds each block's largest magnitude as f16, two to a word. `codes` has eight values to
// a word, element i in bits 4i to 4i + 3, each the index of the level nearest to value / absmax.
// Every buffer is allocated in whole elements of its declared type.

#include "../common/blocks.wgsl"
#include "levels.h"

const LEVELS = array<f32, 16>(NF4_LEVELS);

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
