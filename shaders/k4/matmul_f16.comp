#version 450
// k4 weights times eight f16 vectors at a time on the matrix units, with f32 sums. The arguments
// are those of products.wgsl, but x is f16 and cols is a multiple of 8. It takes 29 KiB of shared
// memory, and a device without 16 × 16 × 16 matrices gets a slow path.
// Dispatch (any number, ceil(vectors / 8)). One workgroup to each core of the GPU is fast.
//
// A subgroup keeps 512 columns of x in registers, and walks the rows 16 at a time. Each element of
// a Left stands for one 16-byte piece of a row, and takes its 32 weights in turn. So weights go
// from their table straight to the matrix units, whichever invocation holds the element.

#if SK_COOPERATIVE_MATRIX
#include "../common/matrices.glsl"
#endif

const uint WORKERS = 8;
const uint THREADS = 32 * WORKERS;

layout(local_size_x = THREADS) in;

layout(push_constant) uniform Params {
    uint rows;
    uint cols;
    uint vectors;
    uint row_stride;
    uint vector_stride;
} params;

// Never written. NVIDIA's driver would move loads of a readonly buffer down to their use.
layout(binding = 1) buffer Codes { uvec4 codes[]; };
layout(binding = 2) buffer Tables { uvec4 tables[]; };
layout(binding = 3) readonly buffer X { uvec4 x[]; };
layout(binding = 4) buffer Y { float y[]; };

// Outside the matrix, these two give some other part of it.
uvec4 load_piece(uint row, uint piece) {
    uint pieces = (params.cols + 63) / 64 * 2;
    return codes[min(row * pieces + piece, params.rows * pieces - 1)];
}

uvec4 load_half_table(uint row, uint bucket, uint upper) {
    uint buckets = (params.cols + BUCKET - 1) / BUCKET;
    return tables[min(row * buckets + bucket, params.rows * buckets - 1) * 2 + upper];
}

// Zeros past the last column.
uvec4 load_eight(uint vector, uint col) {
    uint start = min(gl_WorkGroupID.y * 8 + vector, params.vectors - 1) * params.cols;
    uvec4 eight = x[(start + min(col, params.cols - 8)) / 8];
    return col < params.cols ? eight : uvec4(0);
}

// The first 128 threads each have one of 16 rows and one of 8 vectors.
void add_to_y(uint first_row, float sum, bool is_first) {
    uint row = first_row + gl_LocalInvocationIndex / 8;
    uint vector = gl_WorkGroupID.y * 8 + gl_LocalInvocationIndex % 8;
    if (row < params.rows && vector < params.vectors) {
        uint i = row * params.row_stride + vector * params.vector_stride;
        y[i] = is_first ? sum : y[i] + sum;
    }
}

#define EACH_ROW_TILE(row) \
    for (uint row = 16 * gl_WorkGroupID.x; row < params.rows; row += 16 * gl_NumWorkGroups.x)

#if SK_COOPERATIVE_MATRIX

#include "../common/nvidia_layout.glsl"

const uint SPAN = 512;
const uint PART_PITCH = 24;
// What an invocation holds of a matrix in subgroups of 4. Drivers drop the unused rest of an array.
const uint MOST_ELEMENTS = 64;

// [worker and code][slot][rows 0 to 7, or 8 to 15]. A row has four slots, which the columns of a
// Left share out as NVIDIA's invocations do. Each of those then reads a memory bank of its own.
shared float16_t entries[WORKERS * 16][64];
shared float parts[WORKERS * 16 * PART_PITCH];

// A slot holds one bucket's table, so the slots of a row fall into runs of this many.
const uint SHARERS = 4 * BUCKET / SPAN;

uint slot_of(uint column) {
    return column / 2 % 4;
}

// Where a row's slots lie in two buckets, they take their pieces in different orders: one load
// from the same bytes of two cache lines meets in the cache's banks.
uint piece_of(uint column) {
    uint slot = slot_of(column);
    uint bucket = slot / SHARERS;
    return ((2 * bucket + (column / 8 ^ bucket)) * SHARERS + slot % SHARERS) * 2 + column % 2;
}

Left places;
// Of the invocation's elements of a Left and of a Right.
uint left_places[MOST_ELEMENTS];
uint right_places[MOST_ELEMENTS];
// For each byte of a piece: in columns 0 to 7 what its high four bits meet, in the rest its low.
Right vectors[16];
bool is_low[MOST_ELEMENTS];  // whether an element of the sums lies in the second eight columns
uvec4 pieces[MOST_ELEMENTS];
uvec4 next_pieces[MOST_ELEMENTS];
uvec4 next_tables[2];

// Always 16. Hiding that where subgroups are narrow spares Mesa minutes of unrolling.
#define BYTES (places.length() <= 16 ? 16 : 2 * min(params.cols, 8))

void fetch(uint first_row, uint first_col) {
    EACH_ELEMENT(e, places) {
        uint place = left_places[e];
        uint piece = (first_col + gl_SubgroupID * SPAN) / 32 + piece_of(place % 16);
        next_pieces[e] = load_piece(first_row + place / 16, piece);
    }
    uint thread = gl_LocalInvocationIndex;
    uint bucket = first_col / BUCKET + (thread / 32 * 4 + thread % 4) / SHARERS;
    next_tables[0] = load_half_table(first_row + thread / 4 % 8, bucket, thread % 2);
    next_tables[1] = load_half_table(first_row + thread / 4 % 8 + 8, bucket, thread % 2);
}

// Two neighbours each bring half of their tables, for both their slots.
void stage_tables() {
    uint thread = gl_LocalInvocationIndex;
    [[unroll]] for (uint i = 0; i < 16; i++) {
        uint code = thread / 32 * 16 + thread % 2 * 8 + i % 8;
        uint slot = (thread % 32) ^ (i / 8);
        entries[code][2 * slot] = unpackFloat2x16(next_tables[0][i / 2 % 4])[i % 2];
        entries[code][2 * slot + 1] = unpackFloat2x16(next_tables[1][i / 2 % 4])[i % 2];
    }
}

void load_vectors(uint first_col) {
    [[unroll]] for (uint byte = 0; byte < BYTES; byte++) {
        Right values = Right(0);
        EACH_ELEMENT(e, values) {
            uint place = right_places[e];
            uint col = first_col + piece_of(place / 16) * 32 + place / 8 % 2 * 16 + byte / 8 * 8;
            values[e] = unpackFloat2x16(load_eight(place % 8, col)[byte / 2 % 4])[byte % 2];
        }
        vectors[byte % 16] = values;
    }
}

Left decode(uint byte, uint shift) {
    Left weights = Left(0);
    EACH_ELEMENT(e, places) {
        uint place = left_places[e];
        uint four = (pieces[e][byte / 4] >> shift) & 0x0f0f0f0fu | gl_SubgroupID * 0x10101010u;
        uint slot = place / 16 % 8 * 4 + slot_of(place % 16);
        weights[e] = entries[bitfieldExtract(four, int(byte % 4 * 8), 8)][2 * slot + place / 128];
    }
    return weights;
}

void multiply() {
    Sums high = Sums(0);
    Sums low = Sums(0);
    [[unroll]] for (uint byte = 0; byte < BYTES; byte++) {
        high = coopMatMulAdd(decode(byte, 4), vectors[byte % 16], high);
        low = coopMatMulAdd(decode(byte, 0), vectors[byte % 16], low);
    }
    EACH_ELEMENT(e, high) {
        high[e] = is_low[e] ? low[e] : high[e];
    }
    coopMatStore(high, parts, gl_SubgroupID * 16 * PART_PITCH, PART_PITCH, BY_ROW);
}

float sum_parts(uint workers) {
    uint thread = gl_LocalInvocationIndex;
    float sum = 0;
    [[unroll]] for (uint worker = 0; worker < WORKERS; worker++) {
        uint i = (16 * worker + thread / 8) * PART_PITCH + thread % 8;
        sum += worker < workers ? parts[i] + parts[i + 8] : 0;
    }
    return sum;
}

void multiply_all() {
    uint workers = min(gl_NumSubgroups, WORKERS);
    for (uint first_col = 0; first_col < params.cols; first_col += workers * SPAN) {
        fetch(16 * gl_WorkGroupID.x, first_col);
        subgroupBarrier();  // only to keep the driver from putting those loads off
        load_vectors(first_col + gl_SubgroupID * SPAN);
        EACH_ROW_TILE(first_row) {
            stage_tables();
            EACH_ELEMENT(e, places) {
                pieces[e] = next_pieces[e];
            }
            // The next rows load while these are multiplied.
            fetch(first_row + 16 * gl_NumWorkGroups.x, first_col);
            barrier();
            if (gl_SubgroupID < workers) {
                multiply();
            }
            barrier();
            if (gl_LocalInvocationIndex < 128) {
                add_to_y(first_row, sum_parts(workers), first_col == 0);
            }
        }
    }
}

void load_places() {
    Right right = places_of_right();
    Sums sums = places_of_sums();
    EACH_ELEMENT(e, places) {
        left_places[e] = uint(places[e]);
    }
    EACH_ELEMENT(e, right) {
        right_places[e] = uint(right[e]);
    }
    EACH_ELEMENT(e, sums) {
        is_low[e] = uint(sums[e]) % 16 >= 8;
    }
}

void main() {
    number_places();
    places = places_of_left();
    // The same work twice. Given a formula for the places, the driver needs no registers for them,
    // and drops the half of each product that is never used.
    if (has_nvidia_layout()) {
        [[unroll]] for (int e = 0; e < 8; e++) {
            left_places[e] = place_of(e);
            right_places[e] = 16 * column_of(e) + row_of(e);
            is_low[e] = e % 4 >= 2;
        }
        multiply_all();
    } else {
        load_places();
        multiply_all();
    }
}

#else

float element(uvec4 eight, uint i) {
    return unpackHalf2x16(eight[i / 2])[i % 2];
}

void main() {
    if (gl_LocalInvocationIndex >= 128) {
        return;
    }
    EACH_ROW_TILE(first_row) {
        uint row = first_row + gl_LocalInvocationIndex / 8;
        float sum = 0;
        for (uint col = 0; col < params.cols; col++) {
            uint word = load_piece(row, col / 32)[col % 16 / 4];
            uint code = word >> (col % 4 * 8 + (col % 32 < 16 ? 4 : 0)) & 15;
            float weight = element(load_half_table(row, col / BUCKET, code / 8), code % 8);
            sum += weight * element(load_eight(gl_LocalInvocationIndex % 8, col), col % 8);
        }
        add_to_y(first_row, sum, true);
    }
}

#endif
