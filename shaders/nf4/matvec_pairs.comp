#version 450
// y = W · x as in matvec.wgsl, with one table lookup for two weights. That table holds the levels
// rounded to f16. cols is a multiple of 32. Dispatch ceil(rows / 112) workgroups.
//
// It needs full subgroups, 512 threads, and 16 + COPIES KiB of shared memory. 128 threads keep
// 4,096 columns of x in registers, and walk their rows four at a time.

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_shuffle : require

#include "levels.h"

const uint THREADS = 512;
const uint LANES = 128;
const uint DEPTH = 28;  // rows to each LANES threads
const uint ROWS = DEPTH * THREADS / LANES;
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
layout(binding = 3) readonly buffer X { vec4 x[]; };
layout(binding = 4) writeonly buffer Y { float y[]; };

// The two levels of each byte. With 32 copies, no two of 32 adjacent threads meet in a memory bank.
shared uint pairs[256][COPIES];
// First x, on its way to the registers, and then each subgroup's sums of each row.
shared vec4 pool[8 * LANES];

uint thread;
vec4 own_x[8];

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

void stage_pairs() {
    float low = LEVELS[thread / 32];
    if (thread % 32 < COPIES) {
        [[unroll]] for (uint high = 0; high < 16; high++) {
            pairs[16 * high + thread / 32][thread % 32] = packHalf2x16(vec2(low, LEVELS[high]));
        }
    }
}

// Each lane's eight fours lie in an order of their own, to spread the memory banks.
uint pool_place(uint i) {
    return i ^ (i / 8 % 8);
}

// Zeros past the last column.
void load_x(uint first_col) {
    vec4 fours[2];
    [[unroll]] for (uint i = 0; i < 2; i++) {
        uint col = first_col + 4 * (thread + i * THREADS);
        fours[i] = mix(vec4(0), x[min(col, params.cols - 1) / 4], bvec4(col < params.cols));
    }
    stage_pairs();
    pool[pool_place(thread)] = fours[0];
    pool[pool_place(thread) + THREADS] = fours[1];
    barrier();
    [[unroll]] for (uint i = 0; i < 8; i++) {
        own_x[i] = pool[pool_place(thread % LANES * 8 + i)];
    }
    barrier();
}

vec4 multiply(Loads loads, uint first_row, uint col) {
    vec4 sums = vec4(0);
    [[unroll]] for (int byte = 0; byte < 16; byte++) {
        vec2 two = byte % 2 == 0 ? own_x[byte / 2].xy : own_x[byte / 2].zw;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            uint code = bitfieldExtract(loads.pieces[i][byte / 4], byte % 4 * 8, 8);
            vec2 pair = unpackHalf2x16(pairs[code][thread % COPIES]);
            sums[i] = fma(pair.y, two.y, fma(pair.x, two.x, sums[i]));
        }
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        sums[i] *= unpackHalf2x16(loads.scales[i] >> (piece_at(first_row + i, col) & 2) * 8).x;
    }
    return sums;
}

// The subgroup's sum of component `thread % 4`. The first two steps each halve what is left to add.
float fold(vec4 four) {
    vec4 ordered = (thread & 2) == 0 ? four : four.zwxy;
    vec2 two = ordered.xy + subgroupShuffleXor(ordered.zw, 2);
    two = (thread & 1) == 0 ? two : two.yx;
    float sum = two.x + subgroupShuffleXor(two.y, 1);
    for (uint bit = 4; bit < gl_SubgroupSize; bit *= 2) {
        sum += subgroupShuffleXor(sum, bit);
    }
    return sum;
}

void main() {
    thread = gl_LocalInvocationIndex;
    uint first_row = gl_WorkGroupID.x * ROWS + thread / LANES * DEPTH;
    float total = 0;
    for (uint first_col = 0; first_col < params.cols; first_col += 32 * LANES) {
        uint col = first_col + thread % LANES * 32;
        Loads next = fetch(first_row, col);
        load_x(first_col);
        [[dont_unroll]] for (uint row = 0; row < DEPTH; row += 4) {
            Loads loads = next;
            next = fetch(first_row + min(row + 4, DEPTH - 4), col);
            subgroupBarrier();  // only to keep the driver from putting those loads off
            float sum = fold(multiply(loads, first_row + row, col));
            if (thread % gl_SubgroupSize < 4) {
                uint i = thread % LANES / gl_SubgroupSize * ROWS + thread / LANES * DEPTH + row;
                pool[i / 4][thread % 4] = sum;
            }
        }
        barrier();
        if (thread < ROWS) {
            for (uint i = 0; i < LANES / gl_SubgroupSize; i++) {
                total += pool[(i * ROWS + thread) / 4][thread % 4];
            }
        }
        barrier();
    }
    if (thread < ROWS && gl_WorkGroupID.x * ROWS + thread < params.rows) {
        y[gl_WorkGroupID.x * ROWS + thread] = total;
    }
}
