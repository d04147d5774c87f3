#version 450
// Attention for one new token in a single pass, on NVIDIA's matrix units. The cache and the mask
// are those of cache.wgsl, in f16. q is [heads, DIM] f16, and result the same in f32.
//
// Up to eight heads that share a KV head form a team, and are the rows of the matrices. With
// teams = ceil(ratio / 8), dispatch (kv_heads, teams, SPLITS). The last of a team's workgroups to
// finish merges their shares:
//   partial   scratch of [heads, SPLITS, DIM / 4 + 1] vec4
//   finished  [kv_heads, teams] counts. They must start as zeros, and end so.
//
// It needs 16 × 16 × 16 matrices and 37 KiB of shared memory, and takes a slow path unless they
// have NVIDIA's layout. decode.wgsl is for every other device.

#include "../common/matrices.glsl"

const uint TEAM = 8;

layout(local_size_x = 32 * TEAM) in;

// A multiple of 16, up to 128.
layout(constant_id = 0) const uint DIM = 128;
// Without it, `mask` is not read.
layout(constant_id = 1) const bool MASKED = false;
// Shares of the keys. Any count is right, and one workgroup to each core is fast.
layout(constant_id = 2) const uint SPLITS = 16;

layout(push_constant) uniform Params {
    uint ratio;
    uint kv_len;  // `length` in cache.wgsl
    uint capacity;
    float scale;
} params;

// A piece is a uvec4: eight f16. K and V are never written, but NVIDIA's driver would move loads of
// a readonly buffer down to their use.
layout(binding = 1) readonly buffer Q { uvec4 q[]; };
layout(binding = 2) buffer K { uvec4 k[]; };
layout(binding = 3) buffer V { uvec4 v[]; };
layout(binding = 4) readonly buffer Mask { uint mask[]; };
layout(binding = 5) writeonly buffer Result { vec4 result[]; };
layout(binding = 6) coherent buffer Partial { vec4 partial[]; };
layout(binding = 7) buffer Finished { uint finished[]; };

const uint PIECES = DIM / 8;
const uint FOURS = DIM / 4;
const float HIDDEN = -1e38;  // stands for minus infinity, which a shader may not rely on
const float LOG2_E = 1.44269504;

shared float slow_scores[32 * TEAM];
shared bool is_last;

// A short team repeats its last head.
uint head_at(uint row) {
    return gl_WorkGroupID.x * params.ratio + min(gl_WorkGroupID.y * TEAM + row, params.ratio - 1);
}

// Keys past the end repeat the last one, and are hidden.
uint key_start(uint key) {
    return (gl_WorkGroupID.x * params.capacity + min(key, max(params.kv_len, 1) - 1)) * PIECES;
}

// In powers of two, for exp2.
float score_of(float product, uint key) {
    bool is_visible = key < params.kv_len;
    if (MASKED && is_visible) {
        is_visible = bitfieldExtract(mask[key / 4], int(key % 4 * 8), 8) != 0;
    }
    return is_visible ? product * (params.scale * LOG2_E) : HIDDEN;
}

// One head's softmax over some of the keys, and four columns of its weighted sum.
struct Share { float peak; float total; vec4 sum; };

const Share NOTHING = Share(HIDDEN / 2, 0, vec4(0));

Share merge(Share a, Share b) {
    float peak = max(a.peak, b.peak);
    vec2 by = exp2(vec2(a.peak, b.peak) - peak);
    return Share(peak, a.total * by.x + b.total * by.y, a.sum * by.x + b.sum * by.y);
}

// The first `count` of them. This takes half the exponentials of merging them in turn.
Share merge_many(Share shares[16], uint count) {
    Share whole = NOTHING;
    [[unroll]] for (uint i = 0; i < count; i++) {
        whole.peak = max(whole.peak, shares[i].peak);
    }
    [[unroll]] for (uint i = 0; i < count; i++) {
        float weight = exp2(shares[i].peak - whole.peak);
        whole.total += weight * shares[i].total;
        whole.sum += weight * shares[i].sum;
    }
    return whole;
}

#include "decode_matrices.glsl"

vec4 widen(uvec4 piece, uint upper) {
    return vec4(unpackHalf2x16(piece[2 * upper]), unpackHalf2x16(piece[2 * upper + 1]));
}

// The 32 invocations of a head each score one key, and then all weigh those 32.
Share attend_slowly(uint row, uint four) {
    uint thread = gl_LocalInvocationIndex;
    Share share = NOTHING;
    for (uint first = 32 * gl_WorkGroupID.z; first < params.kv_len; first += 32 * SPLITS) {
        uint key = first + thread % 32;
        float product = 0;
        for (uint i = 0; i < FOURS; i++) {
            vec4 query = widen(q[head_at(row) * PIECES + i / 2], i % 2);
            product += dot(query, widen(k[key_start(key) + i / 2], i % 2));
        }
        slow_scores[thread] = score_of(product, key);
        barrier();
        for (uint i = 0; i < 32; i++) {
            vec4 value = widen(v[key_start(first + i) + four / 2], four % 2);
            share = merge(share, Share(slow_scores[32 * row + i], 1, value));
        }
        barrier();
    }
    return share;
}

uint share_start(uint head, uint split) {
    return (head * SPLITS + split) * (FOURS + 1);
}

// Sixteen at a time, so that their loads are in flight together.
Share merge_splits(uint head, uint four) {
    Share whole = NOTHING;
    [[unroll]] for (uint first = 0; first < SPLITS; first += 16) {
        uint count = min(SPLITS - first, 16);
        Share shares[16];
        [[unroll]] for (uint i = 0; i < count; i++) {
            uint start = share_start(head, first + i);
            vec2 softmax = partial[start + FOURS].xy;
            shares[i] = Share(softmax.x, softmax.y, partial[start + four]);
        }
        whole = merge(whole, merge_many(shares, count));
    }
    return whole;
}

// Returns whether all the team's other workgroups have finished. Their shares are then visible.
bool finish() {
    memoryBarrierBuffer();
    barrier();
    if (gl_LocalInvocationIndex == 0) {
        uint team = gl_WorkGroupID.x * gl_NumWorkGroups.y + gl_WorkGroupID.y;
        is_last = atomicAdd(finished[team], 1) == SPLITS - 1;
        if (is_last) {
            atomicAdd(finished[team], -SPLITS);
        }
    }
    barrier();
    if (is_last) {
        memoryBarrierBuffer();
    }
    return is_last;
}

void main() {
    // An invocation answers for four columns of one head.
    uint row = gl_LocalInvocationIndex / 32;
    uint four = gl_LocalInvocationIndex % 32;
    uint head = head_at(row);
    bool has_columns = gl_WorkGroupID.y * TEAM + row < params.ratio && four < FOURS;
    uint valid = min(four, FOURS - 1);
    Share share = attend_on_matrices() ? merge_subgroups(row, valid) : attend_slowly(row, valid);
    if (has_columns) {
        uint start = share_start(head, gl_WorkGroupID.z);
        partial[start + four] = share.sum;
        if (four == 0) {
            partial[start + FOURS] = vec4(share.peak, share.total, 0, 0);
        }
    }
    if (finish() && has_columns) {
        Share whole = merge_splits(head, four);
        // The peak's own weight is 1, so the total is either 0 or about 1 at least.
        result[head * FOURS + four] = whole.sum / max(whole.total, 0.5);
    }
}
