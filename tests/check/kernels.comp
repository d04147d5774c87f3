#version 450
// Kernels for `check`, by KERNEL. A line that should get a finding says so; no other may get one.
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_EXT_buffer_reference : require
#if KERNEL == 8
layout(local_size_x_id = 0) in;
#else
layout(local_size_x = 64) in;
#endif
layout(constant_id = 1) const uint SLOTS = 1;
layout(constant_id = 2) const uint SUBGROUP_SIZE = 32;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(push_constant) uniform P { Floats a; uint n; uint m; } p;
shared uint bins[8];
shared float tile[64];
shared float slots[SLOTS];
shared float half_tile[32];

void main() {
    uint t = gl_LocalInvocationID.x;
#if KERNEL == 0
    if (t >= p.n) return;
    tile[t] = x[t];
    barrier(); // divergent-barrier
    y[t] = tile[0];
#elif KERNEL == 1
    if (t < p.n) tile[t] = x[t];
    barrier();
    float sum = 0.0;
    for (uint i = 0; i < 64; i++) sum += tile[i]; // uninitialized
    y[t] = sum;
#elif KERNEL == 2
    float total;
    for (uint i = 0; i < p.n; i++) total += x[i]; // uninitialized
    y[t] = total;
#elif KERNEL == 3
    float v = x[t];
    for (uint d = 1; d < 32; d *= 2) {
        float before = subgroupShuffleUp(v, d); // undefined
        if (t % 32 >= d) v += before;
    }
    y[t] = v;
#elif KERNEL == 4
    tile[t] = p.a.at[t]; // race
    p.a.at[64 + t] = tile[63 - t];
#elif KERNEL == 5
    if (gl_WorkGroupID.x >= p.m) return;
    for (uint i = t; i < p.n; i += 64) tile[i] = x[i];
    barrier();
    float sum = 0.0;
    for (uint i = 0; i < p.n; i += 4) sum += tile[i] + tile[i + 3];
    y[t] = sum;
#elif KERNEL == 6
    slots[t] = x[t];
    barrier();
    y[t] = slots[63 - t];
#elif KERNEL == 7
    float sum = subgroupAdd(x[t]);
    if (subgroupElect()) tile[gl_SubgroupID] = sum;
    barrier();
    sum = 0.0;
    for (uint i = 0; i < max(64 / SUBGROUP_SIZE, 1); i++) sum += tile[i];
    y[t] = sum;
#elif KERNEL == 8
    half_tile[t] = x[t];
    barrier();
    y[t] = half_tile[0];
#elif KERNEL == 9
    if (t < p.n) half_tile[t] = x[t];
    barrier();
    if (t < p.m) y[t] = half_tile[t] + pow(x[t], 0.5) + float(t / (p.n - p.m));
#elif KERNEL == 10
    for (uint i = t; i < p.n; i += 64) {
        tile[t] = x[i];
        barrier(); // divergent-barrier
        y[i] = tile[63 - t];
        barrier();
    }
#elif KERNEL == 11
    tile[floatBitsToUint(x[t]) % 32 * 2] = 1.0;
    barrier();
    y[t] = tile[t & 62];
#elif KERNEL == 12
    y[t] = tile[floatBitsToUint(x[t]) % 64]; // uninitialized
#elif KERNEL == 13
    atomicAdd(bins[floatBitsToUint(x[t]) % 8], 1); // uninitialized
    barrier();
    y[t] = bins[t % 8];
#elif KERNEL == 14
    if (t < 4) bins[t] = 0;
    barrier();
    if (t < p.n) atomicAdd(bins[floatBitsToUint(x[t]) % 8], 1);
    barrier();
    y[t] = bins[t % 8]; // uninitialized
#endif
}
