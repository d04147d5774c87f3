#version 450
// Grouped-query attention in f16 for NVIDIA's matrix units, with f32 sums; see f16.glsl. It takes
// 35 KiB of shared memory, and `scale` must not be negative. With ratio = heads / kv_heads,
// dispatch (kv_heads, ceil(ratio · ceil(seq / 16) / 8)).
//
// A subgroup owns a strip of 16 queries of one head, and eight strips share each tile of keys. On
// NVIDIA's GPUs four adjacent invocations hold a row of a matrix, so the softmax needs two shuffles
// and no shared memory. The kernel checks that layout first, and takes the slow path on any other.

#if SK_COOPERATIVE_MATRIX
#include "../common/matrices.glsl"
#endif

const uint STRIPS = 8;
const uint THREADS = 32 * STRIPS;

layout(local_size_x = THREADS) in;

// Must be dim.
layout(constant_id = 0) const uint DIM = 128;

const uint PIECES = DIM / 8;

#include "f16.glsl"

struct Strip { uint head; uint first_query; };

// Heads that share their keys take turns, so a workgroup's strips end at nearly the same key. The
// last queries see the most keys, so they start first.
Strip strip_at(uint i) {
    uint ratio = params.heads / params.kv_heads;
    uint number = (gl_NumWorkGroups.y - 1 - gl_WorkGroupID.y) * STRIPS + i;
    return Strip(gl_WorkGroupID.x * ratio + number % ratio, number / ratio * 16);
}

#if SK_COOPERATIVE_MATRIX

#include "../common/nvidia_layout.glsl"

const uint KEYS = 64;
const uint BLOCKS = KEYS / 16;
const uint SLABS = DIM / 16;
const uint LOADS = (KEYS * PIECES + THREADS - 1) / THREADS;
const uint PITCH = PIECES + 1;  // odd, to spread the memory banks

// A tile of keys and one of values. The queries and the results pass through it too.
shared uvec4 tiles[2 * KEYS * (MAX_DIM / 8 + 1)];

Strip strip;
Left queries[SLABS];
Sums scores[BLOCKS];
Sums sums[SLABS];
// Of the invocation's two rows. A total covers only its own columns.
float peaks[2];
float totals[2];
uvec4 fetched[LOADS];

// Rows past the end repeat the last one, and are hidden.
#define FETCH(cache, first_key) \
    [[unroll]] for (uint j = 0; j < LOADS; j++) { \
        uint i = gl_LocalInvocationIndex + j * THREADS; \
        uint key = min(first_key + i / PIECES, params.kv_len - 1); \
        fetched[j] = cache[(gl_WorkGroupID.x * params.kv_len + key) * PIECES + i % PIECES]; \
    }

void stage(uint first_row) {
    [[unroll]] for (uint j = 0; j < LOADS; j++) {
        uint i = gl_LocalInvocationIndex + j * THREADS;
        if (KEYS * PIECES % THREADS == 0 || i < KEYS * PIECES) {
            tiles[first_row * PITCH + i + i / PIECES] = fetched[j];
        }
    }
}

void start_strip() {
    uint origin = 16 * gl_SubgroupID * PITCH;
    [[unroll]] for (uint j = 0; j < SLABS; j++) {
        uint i = gl_SubgroupInvocationID + 32 * j;
        uint query = min(strip.first_query + i / PIECES, params.seq - 1);
        tiles[origin + i + i / PIECES] = q[row_start(strip.head, query) + i % PIECES];
    }
    barrier();
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        coopMatLoad(queries[d], tiles, origin + 2 * d, PITCH, BY_ROW);
        sums[d] = Sums(0);
    }
    peaks = float[](HIDDEN / 2, HIDDEN / 2);
    totals = float[](0, 0);
    barrier();
}

void score_tile() {
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        scores[n] = Sums(0);
    }
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
            Right keys;
            coopMatLoad(keys, tiles, 16 * n * PITCH + 2 * d, PITCH, BY_COLUMN);
            scores[n] = coopMatMulAdd(queries[d], keys, scores[n]);
        }
    }
}

void hide_unseen(uint first_key, float scale) {
    [[unroll]] for (int e = 0; e < 8; e++) {
        int seen = int(key_end(strip.first_query + row_of(e)) - first_key - column_of(e));
        [[unroll]] for (int n = 0; n < BLOCKS; n++) {
            scores[n][e] = 16 * n < seen ? scores[n][e] * scale : HIDDEN;
        }
    }
}

// On every tile: a branch around this makes NVIDIA's driver copy the sums, which costs more.
void raise_peaks(float scale) {
    float factors[2];
    [[unroll]] for (int row = 0; row < 2; row++) {
        float top = scores[0][4 * row];
        [[unroll]] for (int i = 1; i < 4 * BLOCKS; i++) {
            top = max(top, scores[i / 4][4 * row + i % 4]);
        }
        top *= scale;
        top = max(top, subgroupShuffleXor(top, 1));
        top = max(max(top, subgroupShuffleXor(top, 2)), peaks[row]);
        factors[row] = exp2(peaks[row] - top);
        peaks[row] = top;
        totals[row] *= factors[row];
    }
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        [[unroll]] for (int e = 0; e < 8; e++) {
            sums[d][e] *= factors[e / 4];
        }
    }
}

void add_values(float scale) {
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        Left weights = Left(0);
        [[unroll]] for (int e = 0; e < 8; e++) {
            float weight = exp2(fma(scores[n][e], scale, -peaks[e / 4]));
            totals[e / 4] += weight;
            weights[e] = float16_t(weight);
        }
        [[unroll]] for (uint d = 0; d < SLABS; d++) {
            Right values;
            coopMatLoad(values, tiles, (KEYS + 16 * n) * PITCH + 2 * d, PITCH, BY_ROW);
            sums[d] = coopMatMulAdd(weights, values, sums[d]);
        }
    }
}

// Keys and values take turns: one loads while the other is multiplied.
void attend_to_tile(uint first_key, bool is_cut) {
    stage(0);
    FETCH(v, first_key)
    barrier();
    score_tile();
    stage(KEYS);
    FETCH(k, first_key + KEYS)
    barrier();
    float scale = params.scale * LOG2_E;  // for exp2
    if (is_cut) {
        hide_unseen(first_key, scale);
        scale = 1;
    }
    raise_peaks(scale);
    add_values(scale);
}

void finish_strip() {
    vec2 total = vec2(totals[0], totals[1]);
    total += subgroupShuffleXor(total, 1);
    // The peak's own weight is 1, so the total is either 0 or about 1 at least.
    vec2 factors = 1 / max(total + subgroupShuffleXor(total, 2), 0.5);
    uint origin = 16 * gl_SubgroupID * PITCH;
    barrier();
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        [[unroll]] for (int e = 0; e < 8; e++) {
            sums[d][e] *= factors[e / 4];
        }
        coopMatStore(Halves(sums[d]), tiles, origin + 2 * d, PITCH, BY_ROW);
    }
    barrier();
    [[unroll]] for (uint j = 0; j < SLABS; j++) {
        uint i = gl_SubgroupInvocationID + 32 * j;
        if (strip.first_query + i / PIECES < params.seq) {
            result[row_start(strip.head, strip.first_query) + i] = tiles[origin + i + i / PIECES];
        }
    }
}

void attend_together() {
    strip = strip_at(gl_SubgroupID);
    FETCH(k, 0)
    start_strip();
    uint first_key = 0;
    for (; first_key + KEYS <= key_end(strip_at(0).first_query); first_key += KEYS) {
        attend_to_tile(first_key, false);
    }
    for (; first_key < key_end(strip_at(STRIPS - 1).first_query + 15); first_key += KEYS) {
        attend_to_tile(first_key, true);
    }
    finish_strip();
}

#endif

void main() {
#if SK_COOPERATIVE_MATRIX
    number_places();
    if (has_nvidia_layout()) {
        attend_together();
        return;
    }
#endif
    Strip own = strip_at(gl_LocalInvocationIndex / 16);
    uint query = own.first_query + gl_LocalInvocationIndex % 16;
    if (gl_LocalInvocationIndex < 16 * STRIPS && query < params.seq) {
        attend_alone(own.head, query);
    }
}
