#version 450
// Causal grouped-query attention in f16 on the matrix units, with f32 sums. It takes 16 × 16 × 16
// cooperative matrices and 22 KiB of shared memory; a device without them gets a slow plain path.
//
// Layouts and positions are those of gqa_attention.comp, in f16. dim is a multiple of 16 up to 128.
// Dispatch (heads, ceil(seq / 64)).
//
// A subgroup owns a strip of 16 queries. No invocation knows which elements of a cooperative matrix
// it holds, so a row's maximum costs a trip through shared memory. The softmax therefore keeps its
// old peak until some score passes it by SLACK, and takes row sums as a product with ones.

#if SK_COOPERATIVE_MATRIX
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_vote : require

#define Left coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
#define Halves coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>
#define BY_ROW gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMN gl_CooperativeMatrixLayoutColumnMajor
#endif

const uint STRIPS = 4;
const uint KEYS = 32;
const uint THREADS = 32 * STRIPS;

layout(local_size_x = THREADS) in;

// Set this to dim for speed: the loops then unroll and the matrices stay in registers.
layout(constant_id = 0) const uint FIXED_DIM = 0;

layout(push_constant) uniform Params {
    uint heads;
    uint kv_heads;
    uint seq;
    uint kv_len;
    uint dim;
    float scale;
} params;

// A piece is a uvec4: eight f16. K and V are never written, but NVIDIA's driver would move loads of
// a readonly buffer down to their use, and undo the prefetch.
layout(binding = 0) readonly buffer Q { uvec4 q[]; };
layout(binding = 1) buffer K { uvec4 k[]; };
layout(binding = 2) buffer V { uvec4 v[]; };
layout(binding = 3) writeonly buffer Result { uvec4 result[]; };

const uint MAX_DIM = 128;
// Indices are taken modulo this, or Mesa unrolls every loop on the guess that it fills its array.
const uint SLABS = MAX_DIM / 16;
const uint LOADS = KEYS * MAX_DIM / 8 / THREADS;
const uint PITCH = MAX_DIM / 8 + 1;  // odd, to spread the memory banks
const uint PAD_PITCH = KEYS / 8 + 1;
const float HIDDEN = -1e38;  // stands for minus infinity, which a shader may not rely on
const float SLACK = 8;       // in powers of two: weights stay far inside f16

#define PIECES ((FIXED_DIM != 0 ? FIXED_DIM : params.dim) / 8)

uint row_start(uint query) {
    return (gl_WorkGroupID.x * params.seq + query) * PIECES;
}

uint key_start(uint key) {
    return (gl_WorkGroupID.x / (params.heads / params.kv_heads) * params.kv_len + key) * PIECES;
}

// One past the last key that a query sees.
uint key_end(uint query) {
    return max(params.kv_len + min(query + 1, params.seq), params.seq) - params.seq;
}

#if SK_COOPERATIVE_MATRIX

shared uvec4 key_tile[KEYS * PITCH];
shared uvec4 value_tile[KEYS * PITCH];
shared uvec4 pads[STRIPS * 16 * PAD_PITCH];  // 16 rows of scratch for each strip

uint pad;
uint first_query;
Left queries[SLABS];
Sums sums[SLABS];
Sums peak;  // this and `total` repeat one value along each row
Sums total;
uvec4 next_keys[LOADS];
uvec4 next_values[LOADS];

// Each call stands beside a matrix load or store, which the subgroup does in step. Mesa's software
// driver would take subgroupBarrier() for a barrier of the whole workgroup.
void sync_pad() {
    subgroupMemoryBarrierShared();
}

// Rows past the end repeat the last one, and are hidden or never stored.
void fetch_tile(uint first_key) {
    [[unroll]] for (uint j = 0; j < LOADS; j++) {
        uint i = gl_LocalInvocationIndex + j * THREADS;
        uint key = min(first_key + i / PIECES, params.kv_len - 1);
        uint index = key_start(key) + i % PIECES;
        next_keys[j] = k[index];
        next_values[j] = v[index];
    }
}

void stage_tile() {
    [[unroll]] for (uint j = 0; j < LOADS; j++) {
        uint i = gl_LocalInvocationIndex + j * THREADS;
        if (i < KEYS * PIECES) {
            key_tile[i / PIECES * PITCH + i % PIECES] = next_keys[j];
            value_tile[i / PIECES * PITCH + i % PIECES] = next_values[j];
        }
    }
}

void load_ragged_queries() {
    [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
        for (uint i = gl_SubgroupInvocationID; i < 32; i += gl_SubgroupSize) {
            uint query = min(first_query + i / 2, params.seq - 1);
            pads[pad + i / 2 * PAD_PITCH + i % 2] = q[row_start(query) + 2 * d + i % 2];
        }
        sync_pad();
        coopMatLoad(queries[d % SLABS], pads, pad, PAD_PITCH, BY_ROW);
        sync_pad();
    }
}

void start_strip() {
    if (first_query + 16 > params.seq) {
        load_ragged_queries();
    } else {
        [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
            coopMatLoad(queries[d % SLABS], q, row_start(first_query) + 2 * d, PIECES, BY_ROW);
        }
    }
    [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
        sums[d % SLABS] = Sums(0);
    }
    peak = Sums(HIDDEN / 2);
    total = Sums(0);
}

void hide_future(inout Sums scores, uint first_key) {
    coopMatStore(scores, pads, pad, PAD_PITCH, BY_ROW);
    sync_pad();
    for (uint i = gl_SubgroupInvocationID; i < 64; i += gl_SubgroupSize) {
        uint place = pad + i / 4 * PAD_PITCH + i % 4;
        uvec4 key = first_key + i % 4 * 4 + uvec4(0, 1, 2, 3);
        bvec4 visible = lessThan(key, uvec4(key_end(first_query + i / 4)));
        pads[place] = mix(floatBitsToUint(vec4(HIDDEN)), pads[place], visible);
    }
    sync_pad();
    coopMatLoad(scores, pads, pad, PAD_PITCH, BY_ROW);
    sync_pad();
}

// Moves each row's peak up to the largest of that row of `highest`.
void raise_peak(Sums highest) {
    coopMatStore(highest, pads, pad, PAD_PITCH, BY_ROW);
    sync_pad();
    for (uint row = gl_SubgroupInvocationID; row < 16; row += gl_SubgroupSize) {
        uint start = pad + row * PAD_PITCH;
        vec4 top = vec4(HIDDEN);
        [[unroll]] for (uint i = 0; i < 4; i++) {
            top = max(top, uintBitsToFloat(pads[start + i]));
        }
        [[unroll]] for (uint i = 0; i < 4; i++) {
            pads[start + i] = floatBitsToUint(vec4(max(max(top.x, top.y), max(top.z, top.w))));
        }
    }
    sync_pad();
    coopMatLoad(highest, pads, pad, PAD_PITCH, BY_ROW);
    sync_pad();
    Sums factor = Sums(0);
    [[unroll]] for (int e = 0; e < peak.length(); e++) {
        factor[e] = exp2(peak[e] - highest[e]);
    }
    total *= factor;
    [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
        sums[d % SLABS] *= factor;
    }
    peak = highest;
}

// Leaves the tile's weights in the pad.
void weigh_tile(uint first_key) {
    Sums scores[KEYS / 16];
    [[unroll]] for (uint n = 0; n < KEYS / 16; n++) {
        scores[n] = Sums(0);
        [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
            Right keys;
            coopMatLoad(keys, key_tile, 16 * n * PITCH + 2 * d, PITCH, BY_COLUMN);
            scores[n] = coopMatMulAdd(queries[d % SLABS], keys, scores[n]);
        }
        scores[n] *= params.scale * 1.44269504;  // log2(e), for exp2
    }
    if (first_key + KEYS > key_end(first_query)) {
        [[unroll]] for (uint n = 0; n < KEYS / 16; n++) {
            hide_future(scores[n], first_key + 16 * n);
        }
    }
    Sums highest = peak;
    float excess = 0;
    [[unroll]] for (int e = 0; e < peak.length(); e++) {
        [[unroll]] for (uint n = 0; n < KEYS / 16; n++) {
            highest[e] = max(highest[e], scores[n][e]);
        }
        excess = max(excess, highest[e] - peak[e]);
    }
    if (subgroupAny(excess > SLACK)) {
        raise_peak(highest);
    }
    [[unroll]] for (uint n = 0; n < KEYS / 16; n++) {
        [[unroll]] for (int e = 0; e < peak.length(); e++) {
            scores[n][e] = exp2(scores[n][e] - peak[e]);
        }
        coopMatStore(Halves(scores[n]), pads, pad + 2 * n, PAD_PITCH, BY_ROW);
    }
    sync_pad();
}

void add_values() {
    [[unroll]] for (uint n = 0; n < KEYS / 16; n++) {
        Left weights;
        coopMatLoad(weights, pads, pad + 2 * n, PAD_PITCH, BY_ROW);
        total = coopMatMulAdd(weights, Right(1), total);
        [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
            Right values;
            coopMatLoad(values, value_tile, 16 * n * PITCH + 2 * d, PITCH, BY_ROW);
            sums[d % SLABS] = coopMatMulAdd(weights, values, sums[d % SLABS]);
        }
    }
}

void finish_strip() {
    // The peak's own weight is 1, so the total is either 0 or about 1 at least.
    [[unroll]] for (int e = 0; e < total.length(); e++) {
        total[e] = max(total[e], 0.5);
    }
    [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
        coopMatStore(Halves(sums[d % SLABS] / total), pads, pad, PAD_PITCH, BY_ROW);
        sync_pad();
        for (uint i = gl_SubgroupInvocationID; i < 32; i += gl_SubgroupSize) {
            if (first_query + i / 2 < params.seq) {
                uvec4 piece = pads[pad + i / 2 * PAD_PITCH + i % 2];
                result[row_start(first_query + i / 2) + 2 * d + i % 2] = piece;
            }
        }
        sync_pad();
    }
}

void main() {
    // The last queries see the most keys, so they start first.
    uint tile_start = (gl_NumWorkGroups.y - 1 - gl_WorkGroupID.y) * 16 * STRIPS;
    uint end = key_end(tile_start + 16 * STRIPS - 1);
    // One round, unless subgroups are wider than 32.
    for (uint first_strip = 0; first_strip < STRIPS; first_strip += gl_NumSubgroups) {
        uint strip = first_strip + gl_SubgroupID;
        pad = strip * 16 * PAD_PITCH;
        first_query = tile_start + 16 * strip;
        bool busy = strip < STRIPS && first_query < params.seq;
        fetch_tile(0);
        if (busy) {
            start_strip();
        }
        for (uint first_key = 0; first_key < end; first_key += KEYS) {
            stage_tile();
            fetch_tile(first_key + KEYS);
            barrier();
            if (busy && first_key < key_end(first_query + 15)) {
                weigh_tile(first_key);
                add_values();
            }
            barrier();
        }
        if (busy) {
            finish_strip();
        }
    }
}

#else

mat2x4 widen(uvec4 piece) {
    return mat2x4(unpackHalf2x16(piece.x), unpackHalf2x16(piece.y),
                  unpackHalf2x16(piece.z), unpackHalf2x16(piece.w));
}

uvec4 narrow(mat2x4 eight) {
    return uvec4(packHalf2x16(eight[0].xy), packHalf2x16(eight[0].zw),
                 packHalf2x16(eight[1].xy), packHalf2x16(eight[1].zw));
}

// One query a thread.
void main() {
    uint query = gl_WorkGroupID.y * 16 * STRIPS + gl_LocalInvocationIndex;
    if (gl_LocalInvocationIndex >= 16 * STRIPS || query >= params.seq) {
        return;
    }
    mat2x4 sums[MAX_DIM / 8];
    for (uint i = 0; i < PIECES; i++) {
        sums[i] = mat2x4(0);
    }
    float peak = HIDDEN;
    float total = 0;
    for (uint key = 0; key < key_end(query); key++) {
        float score = 0;
        for (uint i = 0; i < PIECES; i++) {
            mat2x4 a = widen(q[row_start(query) + i]);
            mat2x4 b = widen(k[key_start(key) + i]);
            score += params.scale * (dot(a[0], b[0]) + dot(a[1], b[1]));
        }
        float factor = exp(min(peak - score, 0));
        peak = max(peak, score);
        float weight = exp(score - peak);
        total = total * factor + weight;
        for (uint i = 0; i < PIECES; i++) {
            sums[i] = sums[i] * factor + widen(v[key_start(key) + i]) * weight;
        }
    }
    for (uint i = 0; i < PIECES; i++) {
        result[row_start(query) + i] = narrow(sums[i] / max(total, 0.5));
    }
}

#endif
