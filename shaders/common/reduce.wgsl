// The sum and the maximum of a value over a workgroup of 256 threads, for every thread.

var<workgroup> pool: array<f32, 256>;
var<workgroup> sixteenths: array<f32, 16>;
var<workgroup> whole: f32;

#define FOUR_AT(memory, i, step) \
    vec4f(memory[i], memory[i + step], memory[i + 2u * step], memory[i + 3u * step])
#define SIXTEEN_AT(memory, i, step) mat4x4f( \
    FOUR_AT(memory, i, step), FOUR_AT(memory, i + 4u * step, step), \
    FOUR_AT(memory, i + 8u * step, step), FOUR_AT(memory, i + 12u * step, step))

fn sum_of(block: mat4x4f) -> f32 {
    let four = (block[0] + block[1]) + (block[2] + block[3]);
    return (four.x + four.y) + (four.z + four.w);
}

fn largest_of(block: mat4x4f) -> f32 {
    let four = max(max(block[0], block[1]), max(block[2], block[3]));
    return max(max(four.x, four.y), max(four.z, four.w));
}

fn workgroup_sum(value: f32, thread: u32) -> f32 {
    pool[thread] = value;
    workgroupBarrier();
    if thread < 16u {
        sixteenths[thread] = sum_of(SIXTEEN_AT(pool, thread, 16u));
    }
    workgroupBarrier();
    if thread == 0u {
        whole = sum_of(SIXTEEN_AT(sixteenths, 0u, 1u));
    }
    workgroupBarrier();
    return whole;
}

fn workgroup_max(value: f32, thread: u32) -> f32 {
    pool[thread] = value;
    workgroupBarrier();
    if thread < 16u {
        sixteenths[thread] = largest_of(SIXTEEN_AT(pool, thread, 16u));
    }
    workgroupBarrier();
    if thread == 0u {
        whole = largest_of(SIXTEEN_AT(sixteenths, 0u, 1u));
    }
    workgroupBarrier();
    return whole;
}
