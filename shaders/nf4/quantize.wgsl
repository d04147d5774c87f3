// From `count` f16 values to NF4; see format.wgsl. Dispatch ceil(count / 8192) workgroups.
//   find_absmax  writes `absmax` alone
//   quantize     writes `absmax` and `codes` in one pass. Spare places of the last word get code 7.

#include "format.wgsl"

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read> x: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> absmax: array<u32>;
@group(0) @binding(3) var<storage, read_write> codes: array<u32>;

const THREADS = 256u;
const LOADS = 4u;  // pieces a thread; a piece is eight values
const PIECES = THREADS * LOADS;

var<workgroup> piece_peaks: array<f32, PIECES>;
var<workgroup> block_peaks: array<f32, PIECES / 8u>;

// A value's position is the mantissa of value / absmax · STRETCH + 1.5, which lies between 1 and 2.
// Its top five bits name a cell so narrow that it holds one boundary between codes at most.
// `cells` has what to add to a position so that the code appears above the mantissa.
const STRETCH = 0.49;
const CELL_BITS = 18u;
var<workgroup> cells: array<u32, 32>;

fn position(share: f32, stretch: f32) -> u32 {
    return bitcast<u32>(fma(share, stretch, 1.5)) & 0x7fffffu;
}

fn cell_entry(cell: u32) -> u32 {
    var code = 0u;
    var boundary = 1u << 23u;
    for (var i = 15u; i > 0u; i--) {
        let candidate = position((LEVELS[i - 1u] + LEVELS[i]) / 2.0, STRETCH);
        if (candidate >> CELL_BITS) >= cell {
            boundary = candidate;
        } else {
            code++;
        }
    }
    return ((code + 1u) << 23u) - boundary;
}

fn encode(value: f32, stretch: f32) -> u32 {
    let at = position(value, stretch);
    return (at + cells[at >> CELL_BITS]) >> 23u;
}

fn encode_four(words: vec2u, stretch: f32) -> u32 {
    let v = unpack_halves(words);
    return encode(v.x, stretch) + 16u * encode(v.y, stretch) + 256u * encode(v.z, stretch) + 4096u * encode(v.w, stretch);
}

// Zeros what lies past the last value.
fn trimmed(piece: vec4u, index: u32) -> vec4u {
    if index < count / 8u {
        return piece;
    }
    let first = index * 8u + vec4u(0, 2, 4, 6);
    let low = select(vec4u(), vec4u(0xffffu), first < vec4u(count));
    return piece & select(low, vec4u(0xffffffffu), first + 1u < vec4u(count));
}

// Loads this thread's pieces, fills `block_peaks` and writes `absmax`.
fn measure(group: u32, thread: u32) -> array<vec4u, LOADS> {
    var pieces: array<vec4u, LOADS>;
    for (var j = 0u; j < LOADS; j++) {
        pieces[j] = x[min(group * PIECES + j * THREADS + thread, (count - 1u) / 8u)];
    }
    for (var j = 0u; j < LOADS; j++) {
        pieces[j] = trimmed(pieces[j], group * PIECES + j * THREADS + thread);
        let top = max(abs(unpack_halves(pieces[j].xy)), abs(unpack_halves(pieces[j].zw)));
        piece_peaks[j * THREADS + thread] = max(max(top.x, top.y), max(top.z, top.w));
    }
    workgroupBarrier();
    if thread < PIECES / 8u {
        var peak = 0.0;
        for (var i = 0u; i < 8u; i++) {
            // Each thread starts elsewhere, to spread the memory banks.
            peak = max(peak, piece_peaks[8u * thread + (i + thread / 4u) % 8u]);
        }
        block_peaks[thread] = peak;
    }
    workgroupBarrier();
    let pair = group * (PIECES / 16u) + thread;
    if thread < PIECES / 16u && pair * 128u < count {
        absmax[pair] = pack2x16float(vec2f(block_peaks[2u * thread], block_peaks[2u * thread + 1u]));
    }
    return pieces;
}

@compute @workgroup_size(THREADS)
fn find_absmax(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    measure(group.x, thread);
}

@compute @workgroup_size(THREADS)
fn quantize(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if thread < 32u {
        cells[thread] = cell_entry(thread);
    }
    let pieces = measure(group.x, thread);
    for (var j = 0u; j < LOADS; j++) {
        let local = j * THREADS + thread;
        // The floor is below every f16 but zero, whose block then gets the code of 0.
        let stretch = STRETCH / max(block_peaks[local / 8u], 1e-9);
        let word = encode_four(pieces[j].xy, stretch) + (encode_four(pieces[j].zw, stretch) << 16u);
        if (group.x * PIECES + local) * 8u < count {
            codes[group.x * PIECES + local] = word;
        }
    }
}
