// Small pieces of arithmetic that several kernels share.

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
