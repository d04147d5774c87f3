// From NF4 to `count` f16 values; see format.wgsl. Dispatch ceil(count / 8192) workgroups.
// `y` is written in whole pieces of eight values.

#include "format.wgsl"

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> absmax: array<u32>;
@group(0) @binding(3) var<storage, read_write> y: array<vec4u>;

const THREADS = 256u;

fn decode_four(word: u32, scale: f32) -> vec2u {
    let values = look_up((vec4u(word) >> (4u * FOUR)) & vec4u(15)) * scale;
    return vec2u(pack2x16float(values.xy), pack2x16float(values.zw));
}

fn write_piece(i: u32, word: u32, scales: u32) {
    let scale = block_scale(scales, i / 8u);
    let piece = vec4u(decode_four(word, scale), decode_four(word >> 16u, scale));
    if i * 8u < count {
        y[i] = piece;
    }
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let pieces = (4u * group.x + FOUR) * THREADS + thread;
    let i = min(pieces, vec4u((count - 1u) / 8u));
    let words = vec4u(codes[i.x], codes[i.y], codes[i.z], codes[i.w]);
    let scales = vec4u(absmax[i.x / 16u], absmax[i.y / 16u], absmax[i.z / 16u], absmax[i.w / 16u]);
    stage_levels(thread);
    workgroupBarrier();
    write_piece(pieces.x, words.x, scales.x);
    write_piece(pieces.y, words.y, scales.y);
    write_piece(pieces.z, words.z, scales.z);
    write_piece(pieces.w, words.w, scales.w);
}
