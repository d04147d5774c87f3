// What the f16 kernels share: their arguments, and a slow path that needs no matrices.
//
// Layouts and positions are those of gqa_attention.comp, in f16. dim is a multiple of 16 up to 128.
// The includer defines PIECES as dim / 8.

// Without it, every query sees every key.
layout(constant_id = 1) const bool CAUSAL = true;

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
const float HIDDEN = -1e38;  // stands for minus infinity, which a shader may not rely on
const float LOG2_E = 1.44269504;

uint row_start(uint head, uint query) {
    return (head * params.seq + query) * PIECES;
}

uint key_start(uint head, uint key) {
    return (head / (params.heads / params.kv_heads) * params.kv_len + key) * PIECES;
}

// One past the last key that a query sees.
uint key_end(uint query) {
    uint seen = CAUSAL ? min(query + 1, params.seq) : params.seq;
    return max(params.kv_len + seen, params.seq) - params.seq;
}

mat2x4 widen(uvec4 piece) {
    return mat2x4(unpackHalf2x16(piece.x), unpackHalf2x16(piece.y),
                  unpackHalf2x16(piece.z), unpackHalf2x16(piece.w));
}

uvec4 narrow(mat2x4 eight) {
    return uvec4(packHalf2x16(eight[0].xy), packHalf2x16(eight[0].zw),
                 packHalf2x16(eight[1].xy), packHalf2x16(eight[1].zw));
}

void attend_alone(uint head, uint query) {
    mat2x4 sums[MAX_DIM / 8];
    for (uint i = 0; i < PIECES; i++) {
        sums[i] = mat2x4(0);
    }
    float peak = HIDDEN;
    float total = 0;
    for (uint key = 0; key < key_end(query); key++) {
        float score = 0;
        for (uint i = 0; i < PIECES; i++) {
            mat2x4 a = widen(q[row_start(head, query) + i]);
            mat2x4 b = widen(k[key_start(head, key) + i]);
            score += params.scale * (dot(a[0], b[0]) + dot(a[1], b[1]));
        }
        float factor = exp(min(peak - score, 0));
        peak = max(peak, score);
        float weight = exp(score - peak);
        total = total * factor + weight;
        for (uint i = 0; i < PIECES; i++) {
            sums[i] = sums[i] * factor + widen(v[key_start(head, key) + i]) * weight;
        }
    }
    for (uint i = 0; i < PIECES; i++) {
        result[row_start(head, query) + i] = narrow(sums[i] / max(total, 0.5));
    }
}
