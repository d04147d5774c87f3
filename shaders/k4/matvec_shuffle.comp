#version 450
// y = W · x for k4/512, with the tables in registers; see format.wgsl and common/matvec.glsl.
// Dispatch ceil(rows / 56) workgroups.
//
// The 16 threads of a bucket each hold one entry of its table, and read the others by shuffle. So
// subgroups must have at least 16 invocations.

#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_shader_subgroup_shuffle : require

const uint THREADS = 256;

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Params {
    uint rows;
    uint cols;
} params;

// Never written. NVIDIA's driver would move loads of a readonly buffer down to their use.
layout(binding = 1) buffer Codes { uvec4 codes[]; };
layout(binding = 2) buffer Tables { float16_t tables[]; };

// One piece of each of four rows, and the thread's entry of each one's table.
struct Loads { uvec4 pieces[4]; float16_t entries[4]; };

// Outside the matrix this repeats its edge, which meets zeros or is never stored.
Loads fetch(uint first_row, uint col) {
    uint last = min(col, params.cols - 1);
    Loads loads;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        uint row = min(first_row + i, params.rows - 1);
        uint table = row * ((params.cols + 511) / 512) + last / 512;
        loads.pieces[i] = codes[row * ((params.cols + 63) / 64 * 2) + last / 32];
        loads.entries[i] = tables[16 * table + gl_SubgroupInvocationID % 16];
    }
    return loads;
}

void stage_table() {}

// The weight whose code is the low four bits of one byte of a word.
float look_up(float entry, uint word, int byte) {
    uint holders = word & 0x0f0f0f0fu | gl_SubgroupInvocationID / 16 * 0x10101010u;
    return subgroupShuffle(entry, bitfieldExtract(holders, 8 * byte, 8));
}

vec4 multiply(Loads loads, vec4 own_x[8], uint first_row, uint col) {
    vec4 sums = vec4(0);
    [[unroll]] for (int byte = 0; byte < 16; byte++) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            float entry = float(loads.entries[i]);
            uint word = loads.pieces[i][byte / 4];
            sums[i] = fma(look_up(entry, word >> 4, byte % 4), own_x[byte / 4][byte % 4], sums[i]);
            sums[i] = fma(look_up(entry, word, byte % 4), own_x[4 + byte / 4][byte % 4], sums[i]);
        }
    }
    return sums;
}

#include "../common/matvec.glsl"
