// From k4 to f32 y [rows, cols]; see format.wgsl.
// Dispatch (ceil(cols / 2048), any number up to rows).

#include "format.wgsl"

struct Params { rows: u32, cols: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> tables: array<u32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

const THREADS = 256u;
const COLUMNS = 8u * THREADS;

fn decode(row: u32, unclamped: u32) -> f32 {
    let col = min(unclamped, params.cols - 1u);
    let word = codes[row * row_words(params.cols) + col / 32u * 4u + col % 16u / 4u];
    let code = (word >> (col % 4u * 8u + select(0u, 4u, col % 32u < 16u))) & 15u;
    let pair = tables[table_start(row, col, params.cols) + code / 2u];
    return unpack2x16float(pair >> (code % 2u * 16u)).x;
}

fn decode_four(row: u32, at: vec4u) -> vec4f {
    return vec4f(decode(row, at.x), decode(row, at.y), decode(row, at.z), decode(row, at.w));
}

fn store_four(row: u32, cols: vec4u, values: vec4f) {
    for (var i = 0u; i < 4u; i++) {
        if cols[i] < params.cols {
            y[row * params.cols + cols[i]] = values[i];
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let near = group.x * COLUMNS + FOUR * THREADS + thread;
    let far = near + COLUMNS / 2u;
    for (var row = group.y; row < params.rows; row += groups.y) {
        // Every load starts before any store.
        let values = mat2x4f(decode_four(row, near), decode_four(row, far));
        store_four(row, near, values[0]);
        store_four(row, far, values[1]);
    }
}
