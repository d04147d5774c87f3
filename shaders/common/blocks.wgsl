// Small pieces of arithmetic that several kernels share.
//
// Hot paths are straight-line code on vectors and matrices, not loops over arrays: wgpu bounds
// every loop at run time, so no driver unrolls it and the array leaves the registers.

fn ceil_div(count: u32, step: u32) -> u32 {
    return (count + step - 1u) / step;
}

// Four f16 values. They travel as u32 so that no kernel needs the f16 feature.
fn unpack_halves(words: vec2u) -> vec4f {
    return vec4f(unpack2x16float(words.x), unpack2x16float(words.y));
}

// sum + m * v, in sixteen fused operations. Written with operators it takes twenty.
fn add_product(sum: vec4f, m: mat4x4f, v: vec4f) -> vec4f {
    return fma(m[3], v.wwww, fma(m[2], v.zzzz, fma(m[1], v.yyyy, fma(m[0], v.xxxx, sum))));
}

// sum + a * b
fn add_block(sum: mat4x4f, a: mat4x4f, b: mat4x4f) -> mat4x4f {
    return mat4x4f(
        add_product(sum[0], a, b[0]), add_product(sum[1], a, b[1]),
        add_product(sum[2], a, b[2]), add_product(sum[3], a, b[3]),
    );
}

fn scale_rows(block: mat4x4f, factor: vec4f) -> mat4x4f {
    return mat4x4f(block[0] * factor, block[1] * factor, block[2] * factor, block[3] * factor);
}

const FOUR = vec4u(0, 1, 2, 3);
