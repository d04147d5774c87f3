#version 450
// Grouped-query attention with an online softmax, for any dim.
//
// q and result are [heads, seq, dim]; k and v are [kv_heads, kv_len, dim]. Head h reads KV head
// h / (heads / kv_heads), and query s sits at position kv_len - seq + s. A query that sees no key
// gives zeros. Dispatch (heads, ceil(seq / 64), ceil(dim / 128)).
//
// A workgroup holds 64 queries by 128 output columns in registers and walks the keys 64 at a time.
// Both products run through shared memory in slabs 16 deep. Each thread has four queries, which are
// the lanes of every vec4 sum, against four keys and then eight columns.

layout(local_size_x = 256) in;

const uint MASK_NONE = 0;
const uint MASK_CAUSAL = 1;
const uint MASK_WINDOW = 2;    // causal, and only `window` positions, the query's own included
const uint MASK_EXPLICIT = 3;  // `mask` is [seq, kv_len] bytes; 0 hides

layout(push_constant) uniform Params {
    uint heads;
    uint kv_heads;
    uint seq;
    uint kv_len;
    uint dim;
    uint mask_kind;
    uint window;
    float scale;
} params;

layout(binding = 0) readonly buffer Q { float q[]; };
layout(binding = 1) readonly buffer K { float k[]; };
layout(binding = 2) readonly buffer V { float v[]; };
layout(binding = 3) readonly buffer Mask { uint mask[]; };
layout(binding = 4) writeonly buffer Result { float result[]; };

const uint TILE = 64;
const uint SLAB = 16;
const uint PANEL = 128;
const uint PITCH = 17;  // one past 16, to spread the memory banks
const uvec4 FOUR = uvec4(0, 1, 2, 3);
const float HIDDEN = -1e38;  // stands for minus infinity, which a shader may not rely on

shared vec4 left[SLAB * PITCH];       // queries or weights: [16 deep][16 fours of queries]
shared vec4 right[2 * SLAB * PITCH];  // keys likewise; or values, in two halves of 64 columns

// The thread's four of queries, and of keys or columns. Neighbours share one or the other, which
// halves the cost of reading shared memory on some GPUs.
uint down;
uint across;
// Its place when it loads a slab: adjacent threads read adjacent floats.
uint load_row;
uint load_col;

uint first_query;
uint first_col;
uint q_origin;
uint kv_origin;

// Loads outside a matrix repeat its edge, which then meets a zero or is never stored.
uvec4 column_of_four(uint first_row, uint rows, uint col) {
    return min(first_row + 4 * load_row + FOUR, rows - 1) * params.dim + min(col, params.dim - 1);
}

vec4 load_queries(uint slab) {
    uvec4 i = q_origin + column_of_four(first_query, params.seq, slab + load_col);
    return vec4(q[i.x], q[i.y], q[i.z], q[i.w]);
}

vec4 load_keys(uint first_key, uint slab) {
    uvec4 i = kv_origin + column_of_four(first_key, params.kv_len, slab + load_col);
    return vec4(k[i.x], k[i.y], k[i.z], k[i.w]);
}

// A thread's columns lie 16 apart.
vec4 load_values(uint first_key, uint col) {
    uint row = kv_origin + min(first_key + load_row, params.kv_len - 1) * params.dim;
    uvec4 i = row + min(col + load_col + 16 * FOUR, params.dim - 1);
    return vec4(v[i.x], v[i.y], v[i.z], v[i.w]);
}

// The keys [x, y) that a query may see, before any explicit mask.
uvec2 key_range(uint query) {
    if (params.mask_kind != MASK_CAUSAL && params.mask_kind != MASK_WINDOW) {
        return uvec2(0, params.kv_len);
    }
    uint end = max(params.kv_len + query + 1, params.seq) - params.seq;
    return uvec2(params.mask_kind == MASK_WINDOW ? end - min(end, params.window) : 0, end);
}

float masked(float score, uint row, uint key) {
    uint query = min(first_query + 4 * down + row, params.seq - 1);
    uvec2 range = key_range(query);
    bool visible = key >= range.x && key < range.y;
    if (visible && params.mask_kind == MASK_EXPLICIT) {
        uint i = query * params.kv_len + key;
        visible = (mask[i / 4] >> (i % 4 * 8) & 255) != 0;
    }
    return visible ? score : HIDDEN;
}

vec4 masked(vec4 s, uint key) {
    return vec4(masked(s.x, 0, key), masked(s.y, 1, key), masked(s.z, 2, key), masked(s.w, 3, key));
}

// Adds the outer product of one depth of `left` and `right`, whose slab starts at row `origin`.
mat4 add_one(mat4 sum, uint depth, uint origin) {
    vec4 a = left[depth * PITCH + down];
    vec4 b = right[(origin + depth) * PITCH + across];
    return mat4(fma(a, b.xxxx, sum[0]), fma(a, b.yyyy, sum[1]),
                fma(a, b.zzzz, sum[2]), fma(a, b.wwww, sum[3]));
}

mat4 add_four(mat4 sum, uint depth, uint origin) {
    sum = add_one(add_one(sum, depth, origin), depth + 1, origin);
    return add_one(add_one(sum, depth + 2, origin), depth + 3, origin);
}

mat4 scale_rows(mat4 block, vec4 factor) {
    return mat4(block[0] * factor, block[1] * factor, block[2] * factor, block[3] * factor);
}

mat4 score_tile(uint first_key) {
    mat4 dots = mat4(0);
    vec4 queries = load_queries(0);
    vec4 keys = load_keys(first_key, 0);
    for (uint slab = 0; slab < params.dim; slab += SLAB) {
        left[load_col * PITCH + load_row] = slab + load_col < params.dim ? queries : vec4(0);
        right[load_col * PITCH + load_row] = keys;
        // The next slab loads while this one is multiplied.
        queries = load_queries(slab + SLAB);
        keys = load_keys(first_key, slab + SLAB);
        barrier();
        dots = add_four(add_four(add_four(add_four(dots, 0, 0), 4, 0), 8, 0), 12, 0);
        barrier();
    }
    mat4 s = dots * params.scale;
    bool whole = first_key >= key_range(first_query + TILE - 1).x
        && first_key + TILE <= key_range(first_query).y;
    if (whole && params.mask_kind != MASK_EXPLICIT) {
        return s;
    }
    uint key = first_key + 4 * across;
    return mat4(masked(s[0], key), masked(s[1], key + 1),
                masked(s[2], key + 2), masked(s[3], key + 3));
}

// The largest and the sum of `value` over the 16 threads that share this one's queries.
mat2x4 across_row(vec4 value) {
    left[across * PITCH + down] = value;
    barrier();
    mat2x4 both = mat2x4(value, vec4(0));
    for (uint i = 0; i < 16; i++) {
        vec4 other = left[i * PITCH + down];
        both = mat2x4(max(both[0], other), both[1] + other);
    }
    barrier();
    return both;
}

// exp(score - peak), and 0 for a hidden score even while the peak is hidden too.
vec4 weigh(vec4 score, vec4 peak) {
    return exp(score - max(peak, HIDDEN / 2));
}

void add_values(inout mat4 low, inout mat4 high, uint depth) {
    low = add_four(low, depth, 0);
    high = add_four(high, depth, SLAB);
}

void mix_tile(inout mat4 low, inout mat4 high, mat4 weights, uint first_key, uint keys) {
    vec4 low_values = load_values(first_key, first_col);
    vec4 high_values = load_values(first_key, first_col + PANEL / 2);
    for (uint slab = 0; slab < keys; slab += SLAB) {
        if (across / 4 == slab / SLAB) {
            uint i = across % 4 * 4 * PITCH + down;
            left[i] = weights[0];
            left[i + PITCH] = weights[1];
            left[i + 2 * PITCH] = weights[2];
            left[i + 3 * PITCH] = weights[3];
        }
        right[load_row * PITCH + load_col] = low_values;
        right[(SLAB + load_row) * PITCH + load_col] = high_values;
        low_values = load_values(first_key + slab + SLAB, first_col);
        high_values = load_values(first_key + slab + SLAB, first_col + PANEL / 2);
        barrier();
        add_values(low, high, 0);
        add_values(low, high, 4);
        add_values(low, high, 8);
        add_values(low, high, 12);
        barrier();
    }
}

void store_column(vec4 four, uint col) {
    for (uint i = 0; i < 4; i++) {
        uint row = first_query + 4 * down + i;
        if (row < params.seq && col < params.dim) {
            result[q_origin + row * params.dim + col] = four[i];
        }
    }
}

void store_block(mat4 block, uint col) {
    store_column(block[0], col + across);
    store_column(block[1], col + across + 16);
    store_column(block[2], col + across + 32);
    store_column(block[3], col + across + 48);
}

void main() {
    uint thread = gl_LocalInvocationIndex;
    down = thread / 32 * 2 + thread % 2;
    across = thread / 2 % 16;
    load_row = thread / 16;
    load_col = thread % 16;
    // The last queries see the most keys, so they start first.
    first_query = ((params.seq - 1) / TILE - gl_WorkGroupID.y) * TILE;
    first_col = gl_WorkGroupID.z * PANEL;
    q_origin = gl_WorkGroupID.x * params.seq * params.dim;
    kv_origin = gl_WorkGroupID.x / (params.heads / params.kv_heads) * params.kv_len * params.dim;

    vec4 peak = vec4(HIDDEN);
    vec4 total = vec4(0);
    mat4 low = mat4(0);
    mat4 high = mat4(0);
    uint end = key_range(min(first_query + TILE, params.seq) - 1).y;
    for (uint first_key = key_range(first_query).x; first_key < end; first_key += TILE) {
        mat4 s = score_tile(first_key);
        vec4 next_peak = max(peak, across_row(max(max(s[0], s[1]), max(s[2], s[3])))[0]);
        vec4 factor = weigh(peak, next_peak);
        peak = next_peak;
        mat4 weights = mat4(weigh(s[0], peak), weigh(s[1], peak),
                            weigh(s[2], peak), weigh(s[3], peak));
        total = total * factor + weights * vec4(1);
        low = scale_rows(low, factor);
        high = scale_rows(high, factor);
        mix_tile(low, high, weights, first_key, min(end - first_key, TILE));
    }
    // The peak's own weight is 1, so the total is either 0 or about 1 at least.
    vec4 share = 1 / max(across_row(total)[1], 0.5);
    store_block(scale_rows(low, share), first_col);
    store_block(scale_rows(high, share), first_col + PANEL / 2);
}
