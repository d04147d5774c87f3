#version 450
// y = W · x as in matvec.wgsl, with one table lookup for two weights. That table holds the levels
// rounded to f16. cols is a multiple of 32. Dispatch ceil(rows / 112) workgroups.
//
// It needs full subgroups, 512 threads, and 16 + COPIES KiB of shared memory.

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_shuffle : require

#include "levels.h"

const uint THREADS = 512;
const float LEVELS[16] = float[](NF4_LEVELS);

layout(local_size_x = THREADS) in;

// Of the table: 32, or 16 for a device with 32 KiB.
layout(constant_id = 0) const uint COPIES = 32;

layout(push_constant) uniform Params {
    uint rows;
    uint cols;
} params;

// Never written. NVIDIA's driver would move loads of a readonly buffer down to their use.
layout(binding = 1) buffer Codes { uvec4 codes[]; };
layout(binding = 2) buffer Absmax { uint absmax[]; };

// The two levels of each byte. With 32 copies, no two of 32 adjacent threads meet in a memory bank.
shared uint pairs[256][COPIES];

// One piece of each of four rows, and the words that hold their scales.
struct Loads { uvec4 pieces[4]; uint scales[4]; };

// Outside the matrix this repeats its edge, which meets zeros or is never stored.
uint piece_at(uint row, uint col) {
    return min(row, params.rows - 1) * (params.cols / 32) + min(col, params.cols - 1) / 32;
}

Loads fetch(uint first_row, uint col) {
    Loads loads;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uint piece = piece_at(first_row + i, col);
        loads.pieces[i] = codes[piece];
        loads.scales[i] = absmax[piece / 4];
    }
    return loads;
}

void stage_table() {
    uint thread = gl_LocalInvocationIndex;
    float low = LEVELS[thread / 32];
    if (thread % 32 < COPIES) {
        [[unroll]] for (uint high = 0; high < 16; high++) {
            pairs[16 * high + thread / 32][thread % 32] = packHalf2x16(vec2(low, LEVELS[high]));
        }
    }
}

vec4 multiply(Loads loads, vec4 own_x[8], uint first_row, uint col) {
    vec4 sums = vec4(0);
    [[unroll]] for (int byte = 0; byte < 16; byte++) {
        vec2 two = byte % 2 == 0 ? own_x[byte / 2].xy : own_x[byte / 2].zw;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint code = bitfieldExtract(loads.pieces[i][byte / 4], byte % 4 * 8, 8);
            vec2 pair = unpackHalf2x16(pairs[code][gl_LocalInvocationIndex % COPIES]);
            sums[i] = fma(pair.y, two.y, fma(pair.x, two.x, sums[i]));
        }
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        sums[i] *= unpackHalf2x16(loads.scales[i] >> (piece_at(first_row + i, col) & 2) * 8).x;
    }
    return sums;
}

#include "../common/matvec.glsl"
