// From NF4 to `count` f16 values; see format.wgsl. Dispatch ceil(count / 8192) workgroups.
// `y` is written in whole pieces of eight values.

#include "format.wgsl"

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> absmax: array<u32>;
@group(0) @binding(3) var<storage, read_write> y: array<vec4u>;

const THREADS = 256u;
const LOADS = 4u;

fn decode_four(word: u32, scale: f32) -> vec2u {
    let values = look_up(vec4u(word) >> vec4u(0, 4, 8, 12)) * scale;
    return vec2u(pack2x16float(values.xy), pack2x16float(values.zw));
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let first = group.x * THREADS * LOADS + thread;
    let last = (count - 1u) / 8u;
    var words: array<u32, LOADS>;
    var scales: array<f32, LOADS>;
    for (var j = 0u; j < LOADS; j++) {
        let i = min(first + j * THREADS, last);
        words[j] = codes[i];
        scales[j] = block_scale(absmax[i / 16u], i / 8u);
    }
    stage_levels(thread);
    workgroupBarrier();
    for (var j = 0u; j < LOADS; j++) {
        let i = first + j * THREADS;
        if i <= last {
            y[i] = vec4u(decode_four(words[j], scales[j]), decode_four(words[j] >> 16u, scales[j]));
        }
    }
}
