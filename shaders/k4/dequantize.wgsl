// From k4 to f32 y [rows, cols]; see format.wgsl.
// Dispatch (ceil(cols / 2048), any number up to rows).

#include "format.wgsl"

struct Params { rows: u32, cols: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> tables: array<u32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

const THREADS = 256u;
const LOADS = 8u;

fn decode(row: u32, col: u32) -> f32 {
    let word = codes[row * row_words(params.cols) + col / 32u * 4u + col % 16u / 4u];
    let code = (word >> (col % 4u * 8u + select(0u, 4u, col % 32u < 16u))) & 15u;
    let pair = tables[table_start(row, col, params.cols) + code / 2u];
    return unpack2x16float(pair >> (code % 2u * 16u)).x;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first = group.x * THREADS * LOADS + thread;
    for (var row = group.y; row < params.rows; row += groups.y) {
        // Every load starts before any store.
        var values: array<f32, LOADS>;
        for (var j = 0u; j < LOADS; j++) {
            values[j] = decode(row, min(first + j * THREADS, params.cols - 1u));
        }
        for (var j = 0u; j < LOADS; j++) {
            if first + j * THREADS < params.cols {
                y[row * params.cols + first + j * THREADS] = values[j];
            }
        }
    }
}
