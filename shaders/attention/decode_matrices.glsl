// The matrix path of decode_nvidia.comp. Each subgroup takes 16 keys at a time and waits for no
// other, so that some always have loads in flight.

#include "../common/nvidia_layout.glsl"

const uint SUBGROUPS = gl_WorkGroupSize.x / 32;
const uint SLABS = DIM / 16;
const uint PITCH = PIECES + 1;  // odd, to spread the memory banks
const uint WIDEST_PITCH = 128 / 8 + 1;
const uint TILE = 16 * WIDEST_PITCH;

// First the queries. Then for each subgroup its keys and values in turn, and last its share's sums.
shared uvec4 tiles[SUBGROUPS * TILE];
shared vec2 softmaxes[SUBGROUPS][TEAM];  // the peak and the total of that share

uint lane;
uint origin;
Left queries[SLABS];
// Only the first eight rows count, which are the first four elements. Zeros in the rest of `sums`
// take no registers.
Sums sums[SLABS];
float peak;
float total;  // of the invocation's own columns
uvec4 next_keys[SLABS];
uvec4 next_values[SLABS];

void fetch(uint first_key) {
    [[unroll]] for (uint j = 0; j < SLABS; j++) {
        uint i = lane + 32 * j;
        next_keys[j] = k[key_start(first_key + i / PIECES) + i % PIECES];
    }
    [[unroll]] for (uint j = 0; j < SLABS; j++) {
        uint i = lane + 32 * j;
        next_values[j] = v[key_start(first_key + i / PIECES) + i % PIECES];
    }
}

void stage(uvec4 pieces[SLABS]) {
    subgroupBarrier();
    [[unroll]] for (uint j = 0; j < SLABS; j++) {
        uint i = lane + 32 * j;
        tiles[origin + i + i / PIECES] = pieces[j];
    }
}

Left weigh(Sums products, uint first_key) {
    vec4 scores;
    [[unroll]] for (int e = 0; e < 4; e++) {
        scores[e] = score_of(products[e], first_key + column_of(e));
    }
    float top = max(max(scores.x, scores.y), max(scores.z, scores.w));
    top = max(top, subgroupShuffleXor(top, 1));
    top = max(max(top, subgroupShuffleXor(top, 2)), peak);
    float factor = exp2(peak - top);
    peak = top;
    total *= factor;
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        [[unroll]] for (int e = 0; e < 8; e++) {
            sums[d][e] = e < 4 ? sums[d][e] * factor : 0;
        }
    }
    Left weights = Left(0);
    [[unroll]] for (int e = 0; e < 4; e++) {
        float weight = exp2(scores[e] - peak);
        total += weight;
        weights[e] = float16_t(weight);
    }
    return weights;
}

void attend_to_tile(uint first_key, uint next_key) {
    stage(next_keys);
    subgroupBarrier();
    Right keys[SLABS];
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        coopMatLoad(keys[d], tiles, origin + 2 * d, PITCH, BY_COLUMN);
    }
    stage(next_values);
    fetch(next_key);
    subgroupBarrier();
    Sums products = Sums(0);
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        products = coopMatMulAdd(queries[d], keys[d], products);
    }
    Left weights = weigh(products, first_key);
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        Right values;
        coopMatLoad(values, tiles, origin + 2 * d, PITCH, BY_ROW);
        sums[d] = coopMatMulAdd(weights, values, sums[d]);
    }
}

uint sum_at(uint subgroup, uint row, uint four) {
    return subgroup * TILE + row * (FOURS + 1) + four;
}

void leave_share(uint subgroup) {
    total += subgroupShuffleXor(total, 1);
    total += subgroupShuffleXor(total, 2);
    if (lane % 4 == 0) {
        softmaxes[subgroup][row_of(0)] = vec2(peak, total);
    }
    subgroupBarrier();
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        [[unroll]] for (int e = 0; e < 4; e++) {
            uint i = sum_at(subgroup, row_of(e), 4 * d + column_of(e) / 4);
            tiles[i][column_of(e) % 4] = floatBitsToUint(sums[d][e]);
        }
    }
}

// Returns false, and leaves no shares, on a device with another layout. That is found out while the
// first loads are in flight.
bool attend_on_matrices() {
    uint thread = gl_LocalInvocationIndex;
    uint first_key = 16 * (gl_WorkGroupID.z * SUBGROUPS + thread / 32);
    uint step = 16 * SPLITS * SUBGROUPS;
    lane = thread % 32;
    origin = thread / 32 * TILE;
    uvec4 query = q[head_at(thread / 16) * PIECES + min(thread % 16, PIECES - 1)];
    fetch(first_key);
    tiles[thread + thread / 16] = query;
    number_places();  // its barrier serves the queries too
    bool is_known = has_nvidia_layout();
    [[unroll]] for (uint d = 0; d < SLABS; d++) {
        coopMatLoad(queries[d], tiles, 2 * d, WIDEST_PITCH, BY_ROW);
        sums[d] = Sums(0);
    }
    peak = NOTHING.peak;
    total = 0;
    barrier();
    if (!is_known) {
        return false;
    }
    [[dont_unroll]] for (; first_key < params.kv_len; first_key += step) {
        attend_to_tile(first_key, first_key + step);
    }
    leave_share(thread / 32);
    barrier();
    return true;
}

Share merge_subgroups(uint row, uint four) {
    Share shares[16];
    [[unroll]] for (uint i = 0; i < SUBGROUPS; i++) {
        vec4 sum = uintBitsToFloat(tiles[sum_at(i, row, four)]);
        shares[i] = Share(softmaxes[i][row].x, softmaxes[i][row].y, sum);
    }
    return merge_many(shares, SUBGROUPS);
}
