// The matrix path of gqa_attention_f16.comp, for any layout of elements and any subgroup size.
//
// A subgroup owns a strip of 16 queries, and the workgroup walks the keys a tile at a time. A row's
// maximum costs a trip through shared memory, so the softmax keeps its old peak until some score
// passes it by SLACK, and takes row sums as a product with ones. Such a tile, the first, and those
// that the mask cuts take the general step. The others take a quick one, in a loop of its own:
// NVIDIA's driver copies every sum at a branch that may change them.

#include "../common/places.glsl"

const uint QUERIES = 16 * STRIPS;
const uint KEYS = QUERIES / 2;
const uint BLOCKS = KEYS / 16;
// Indices are taken modulo this, or Mesa unrolls every loop on the guess that it fills its array.
const uint SLABS = MAX_DIM / 16;
const uint LOADS = KEYS * MAX_DIM / 8 / THREADS;
const uint PITCH = MAX_DIM / 8 + 1;  // odd, to spread the memory banks
const uint PAD_PITCH = 5;            // likewise, for 16 scores or 32 weights
const uint VALUES = KEYS * PITCH;
const float SLACK = 12;  // in powers of two: weights stay inside f16

// A tile of keys, and from VALUES on one of values. The general step reuses the first as a pad, and
// the queries and results pass through both.
shared uvec4 tiles[2 * VALUES];
shared vec2 rows[QUERIES];  // a query's peak, and what its last rise multiplies the sums by
shared uint last_excess;    // one past the first key of the last tile that passed the slack

uint first_query;
uint strip;
uint pad;
bool is_owner;  // spare subgroups repeat a strip and store nothing
Left queries[SLABS];
Sums scores[BLOCKS];
Left weights[BLOCKS];
Sums sums[SLABS];
Sums peak;  // this and `total` repeat one value along each row
Sums total;
uvec4 fetched[LOADS];

// Rows past the end repeat the last one, and are hidden or never stored.
#define FETCH(source, start, first, count) \
    [[unroll]] for (uint j = 0; j < LOADS; j++) { \
        uint i = gl_LocalInvocationIndex + j * THREADS; \
        fetched[j] = source[start(HEAD, min(first + i / PIECES, count - 1)) + i % PIECES]; \
    }

void stage(uint origin) {
    [[unroll]] for (uint j = 0; j < LOADS; j++) {
        uint i = gl_LocalInvocationIndex + j * THREADS;
        if (i < KEYS * PIECES) {
            tiles[origin + i / PIECES * PITCH + i % PIECES] = fetched[j];
        }
    }
}

// Keys and values take turns: one loads while the other is multiplied.
void stage_keys(uint first_key) {
    stage(0);
    FETCH(v, key_start, first_key, params.kv_len)
    barrier();
}

void stage_values(uint first_key) {
    stage(VALUES);
    FETCH(k, key_start, first_key + KEYS, params.kv_len)
    barrier();
}

// The quick step hands sums to a Left element by element, which needs both to have one layout.
bool has_one_layout() {
    Left left = places_of_left();
    Sums places = places_of_sums();
    bool differ = left.length() != places.length();
    EACH_ELEMENT(e, left) {
        differ = differ || float(left[e]) != places[e % places.length()];
    }
    return !subgroupAny(differ);
}

void start_strips() {
    FETCH(q, row_start, first_query, params.seq)
    stage(0);
    FETCH(q, row_start, first_query + KEYS, params.seq)
    stage(VALUES);
    FETCH(k, key_start, 0, params.kv_len)
    if (gl_LocalInvocationIndex < QUERIES) {
        rows[gl_LocalInvocationIndex] = vec2(HIDDEN / 2);
    }
    if (gl_LocalInvocationIndex == 0) {
        last_excess = 0;
    }
    barrier();
    [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
        coopMatLoad(queries[d % SLABS], tiles, 16 * strip * PITCH + 2 * d, PITCH, BY_ROW);
        sums[d % SLABS] = Sums(0);
    }
    total = Sums(0);
    barrier();
}

// In powers of two, for exp2.
Sums score_block(uint n) {
    Sums dots = Sums(0);
    [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
        Right keys;
        coopMatLoad(keys, tiles, 16 * n * PITCH + 2 * d, PITCH, BY_COLUMN);
        dots = coopMatMulAdd(queries[d % SLABS], keys, dots);
    }
    return dots * (params.scale * LOG2_E);
}

void add_values() {
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        total = coopMatMulAdd(weights[n], Right(1), total);
        [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
            Right values;
            coopMatLoad(values, tiles, VALUES + 16 * n * PITCH + 2 * d, PITCH, BY_ROW);
            sums[d % SLABS] = coopMatMulAdd(weights[n], values, sums[d % SLABS]);
        }
    }
}

// Moves each row's peak up to the largest of that row of `highest`.
void raise_peaks(Sums highest, Sums places) {
    barrier();
    if (is_owner) {
        coopMatStore(highest, tiles, pad, PAD_PITCH, BY_ROW);
    }
    barrier();
    uint row = gl_LocalInvocationIndex;
    if (row < QUERIES) {
        vec4 top = rows[row].xxxx;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            top = max(top, uintBitsToFloat(tiles[row * PAD_PITCH + i]));
        }
        float higher = max(max(top.x, top.y), max(top.z, top.w));
        rows[row] = vec2(higher, exp2(rows[row].x - higher));
    }
    barrier();
    Sums factor = Sums(0);
    peak = Sums(0);
    EACH_ELEMENT(e, places) {
        vec2 own = rows[16 * strip + uint(places[e]) / 16];
        peak[e] = own.x;
        factor[e] = own.y;
    }
    total *= factor;
    [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
        sums[d % SLABS] *= factor;
    }
}

void weigh_any_tile(uint first_key) {
    stage_keys(first_key);
    Sums places = places_of_sums();
    Sums highest = Sums(HIDDEN);
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        scores[n] = score_block(n);
        EACH_ELEMENT(e, places) {
            uint place = uint(places[e]);
            uint end = key_end(first_query + 16 * strip + place / 16);
            scores[n][e] = first_key + 16 * n + place % 16 < end ? scores[n][e] : HIDDEN;
            highest[e] = max(highest[e], scores[n][e]);
        }
    }
    raise_peaks(highest, places);
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        EACH_ELEMENT(e, places) {
            scores[n][e] = exp2(scores[n][e] - peak[e]);
        }
        if (is_owner) {
            coopMatStore(Halves(scores[n]), tiles, pad + 2 * n, PAD_PITCH, BY_ROW);
        }
    }
    barrier();
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        coopMatLoad(weights[n], tiles, pad + 2 * n, PAD_PITCH, BY_ROW);
    }
    stage_values(first_key);
}

// For a tile that every query sees whole. Returns whether the peaks are high enough.
bool score_quickly(uint first_key) {
    stage_keys(first_key);
    float excess = 0;
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        scores[n] = score_block(n) - peak;
        EACH_ELEMENT(e, peak) {
            excess = max(excess, scores[n][e]);
        }
    }
    if (excess > SLACK) {
        atomicMax(last_excess, first_key + 1);
    }
    stage_values(first_key);
    return last_excess <= first_key;
}

void weigh_quickly() {
    [[unroll]] for (uint n = 0; n < BLOCKS; n++) {
        EACH_ELEMENT(e, peak) {
            weights[n][e] = float16_t(exp2(scores[n][e]));
        }
    }
}

void finish_strips(uint first_strip) {
    // The peak's own weight is 1, so the total is either 0 or about 1 at least.
    EACH_ELEMENT(e, total) {
        total[e] = 1 / max(total[e], 0.5);
    }
    barrier();
    if (is_owner) {
        [[unroll]] for (uint d = 0; d < PIECES / 2; d++) {
            Halves means = Halves(sums[d % SLABS] * total);
            coopMatStore(means, tiles, 16 * strip * PITCH + 2 * d, PITCH, BY_ROW);
        }
    }
    barrier();
    uint end = min(16 * min(first_strip + gl_NumSubgroups, STRIPS), params.seq - first_query);
    uint start = 16 * first_strip * PIECES + gl_LocalInvocationIndex;
    for (uint i = start; i < end * PIECES; i += THREADS) {
        result[row_start(HEAD, first_query) + i] = tiles[i / PIECES * PITCH + i % PIECES];
    }
    barrier();
}

void main() {
    // The last queries see the most keys, so they start first.
    first_query = (gl_NumWorkGroups.y - 1 - gl_WorkGroupID.y) * QUERIES;
    number_places();
    // Leaving narrow subgroups out spares Mesa's software driver half of its compiling.
    bool may_hurry = gl_SubgroupSize >= 16 && has_one_layout();
    // One round, unless subgroups are wider than 32.
    for (uint first_strip = 0; first_strip < STRIPS; first_strip += gl_NumSubgroups) {
        strip = (first_strip + gl_SubgroupID) % STRIPS;
        pad = 16 * strip * PAD_PITCH;
        is_owner = first_strip + gl_SubgroupID < STRIPS;
        start_strips();
        for (uint first_key = 0; first_key < key_end(first_query + QUERIES - 1);) {
            weigh_any_tile(first_key);
            add_values();
            first_key += KEYS;
            for (; may_hurry && first_key + KEYS <= key_end(first_query); first_key += KEYS) {
                if (!score_quickly(first_key)) {
                    FETCH(k, key_start, first_key, params.kv_len)
                    break;
                }
                weigh_quickly();
                add_values();
            }
        }
        finish_strips(first_strip);
    }
}
