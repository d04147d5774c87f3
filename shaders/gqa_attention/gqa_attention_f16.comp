#version 450
// Grouped-query attention in f16 on the matrix units, with f32 sums; see f16.glsl and tiles.glsl.
// It takes 19 KiB of shared memory. A device without 16 × 16 × 16 matrices gets the slow path.
// Dispatch (heads, ceil(seq / 64)).

#if SK_COOPERATIVE_MATRIX
#include "../common/matrices.glsl"
#endif

const uint STRIPS = 4;
const uint THREADS = 32 * STRIPS;

layout(local_size_x = THREADS) in;

// Set this to dim for speed: the loops then unroll and the matrices stay in registers.
layout(constant_id = 0) const uint FIXED_DIM = 0;

#define PIECES ((FIXED_DIM != 0 ? FIXED_DIM : params.dim) / 8)
#define HEAD gl_WorkGroupID.x

#include "f16.glsl"

#if SK_COOPERATIVE_MATRIX

#include "tiles.glsl"

#else

void main() {
    uint query = gl_WorkGroupID.y * 16 * STRIPS + gl_LocalInvocationIndex;
    if (gl_LocalInvocationIndex < 16 * STRIPS && query < params.seq) {
        attend_alone(HEAD, query);
    }
}

#endif
