// The frame of y = W · x for 4-bit weights, where cols is a multiple of 32. It needs full
// subgroups and 16 KiB of shared memory.
//
// 128 threads keep 4,096 columns of x in registers, 32 each, and walk 28 rows four at a time. The
// includer defines THREADS, `params`, and:
//   fetch        a thread's Loads: its 32 columns of four rows
//   stage_table  whatever it needs in shared memory
//   multiply     the sums of those four rows with the thread's part of x

const uint LANES = 128;
const uint DEPTH = 28;
const uint ROWS = DEPTH * THREADS / LANES;
const uint X_LOADS = 8 * LANES / THREADS;

layout(binding = 3) readonly buffer X { vec4 x[]; };
layout(binding = 4) writeonly buffer Y { float y[]; };

// First x, on its way to the registers, and then each subgroup's sums of each row.
shared vec4 pool[8 * LANES];

uint thread;
vec4 own_x[8];

// Each lane's eight fours lie in an order of their own, to spread the memory banks.
uint pool_place(uint i) {
    return i ^ (i / 8 % 8);
}

// Zeros past the last column.
void load_x(uint first_col) {
    vec4 fours[X_LOADS];
    [[unroll]] for (uint i = 0; i < X_LOADS; i++) {
        uint col = first_col + 4 * (thread + i * THREADS);
        fours[i] = mix(vec4(0), x[min(col, params.cols - 1) / 4], bvec4(col < params.cols));
    }
    stage_table();
    [[unroll]] for (uint i = 0; i < X_LOADS; i++) {
        pool[pool_place(thread) + i * THREADS] = fours[i];
    }
    barrier();
    [[unroll]] for (uint i = 0; i < 8; i++) {
        own_x[i] = pool[pool_place(thread % LANES * 8 + i)];
    }
    barrier();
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
            float sum = fold(multiply(loads, own_x, first_row + row, col));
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
