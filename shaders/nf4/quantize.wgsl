// From `count` f16 values to NF4; see format.wgsl. Dispatch ceil(count / 8192) workgroups.
//   find_absmax  writes `absmax` alone
//   quantize     writes `absmax` and `codes` in one pass. Spare places of the last word get code 7.

#include "format.wgsl"

@group(0) @binding(0) var<uniform> count: u32;
@group(0) @binding(1) var<storage, read> x: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> absmax: array<u32>;
@group(0) @binding(3) var<storage, read_write> codes: array<u32>;

const THREADS = 256u;
const PIECES = 4u * THREADS;  // a piece is eight values

var<workgroup> piece_peaks: array<f32, PIECES>;
var<workgroup> block_peaks: array<f32, PIECES / 8u>;

// A value's position is the mantissa of value / absmax · STRETCH + 1.5, which lies between 1 and 2.
// Its top five bits name a cell so narrow that it holds one boundary between codes at most.
// `cells` has what to add to a position so that the code appears above the mantissa.
const STRETCH = 0.49;
const CELL_BITS = 18u;
var<workgroup> cells: array<u32, 32>;

// Between levels i to i + 3 and the next. No value reaches the one after the last level.
#define MIDPOINT(i) select((LEVELS[i] + LEVELS[(i + 1) % 16]) / 2.0, 1.02, i == 15)
#define MIDPOINTS(i) vec4f(MIDPOINT(i), MIDPOINT(i + 1), MIDPOINT(i + 2), MIDPOINT(i + 3))

fn position(values: vec4f, stretch: f32) -> vec4u {
    return bitcast<vec4u>(fma(values, vec4f(stretch), vec4f(1.5))) & vec4u(0x7fffffu);
}

// What each of four boundaries would put in `cells`. The first that is not below the cell is right,
// and has the least.
fn candidates(midpoints: vec4f, first_code: u32, cell: u32) -> vec4u {
    let boundary = position(midpoints, STRETCH);
    let entry = ((first_code + FOUR + 1u) << vec4u(23)) - boundary;
    return select(entry, vec4u(0xffffffffu), boundary < vec4u(cell << CELL_BITS));
}

fn cell_entry(cell: u32) -> u32 {
    let least = min(
        min(candidates(MIDPOINTS(0), 0u, cell), candidates(MIDPOINTS(4), 4u, cell)),
        min(candidates(MIDPOINTS(8), 8u, cell), candidates(MIDPOINTS(12), 12u, cell)),
    );
    return min(min(least.x, least.y), min(least.z, least.w));
}

fn encode_four(words: vec2u, stretch: f32) -> u32 {
    let at = position(unpack_halves(words), stretch);
    let cell = at >> vec4u(CELL_BITS);
    let moved = at + vec4u(cells[cell.x], cells[cell.y], cells[cell.z], cells[cell.w]);
    return dot(moved >> vec4u(23), vec4u(1, 16, 256, 4096));
}

// Zeros what lies past the last value.
fn trimmed(piece: vec4u, index: u32) -> vec4u {
    let first = index * 8u + 2u * FOUR;
    let low = select(vec4u(), vec4u(0xffffu), first < vec4u(count));
    return piece & select(low, vec4u(0xffffffffu), first + 1u < vec4u(count));
}

fn largest(piece: vec4u) -> f32 {
    let top = max(abs(unpack_halves(piece.xy)), abs(unpack_halves(piece.zw)));
    return max(max(top.x, top.y), max(top.z, top.w));
}

// A thread's pieces, THREADS apart.
struct Pieces { a: vec4u, b: vec4u, c: vec4u, d: vec4u }

fn load_pieces(group: u32, thread: u32) -> Pieces {
    let index = group * PIECES + FOUR * THREADS + thread;
    let i = min(index, vec4u((count - 1u) / 8u));
    let p = Pieces(x[i.x], x[i.y], x[i.z], x[i.w]);
    if (group + 1u) * PIECES * 8u <= count {
        return p;
    }
    return Pieces(
        trimmed(p.a, index.x), trimmed(p.b, index.y), trimmed(p.c, index.z), trimmed(p.d, index.w),
    );
}

fn four_peaks(first: u32, turn: u32) -> vec4f {
    let i = first + (FOUR + turn) % 8u;
    return vec4f(piece_peaks[i.x], piece_peaks[i.y], piece_peaks[i.z], piece_peaks[i.w]);
}

// Fills `block_peaks` and writes `absmax`.
fn measure(pieces: Pieces, group: u32, thread: u32) {
    piece_peaks[thread] = largest(pieces.a);
    piece_peaks[thread + THREADS] = largest(pieces.b);
    piece_peaks[thread + 2u * THREADS] = largest(pieces.c);
    piece_peaks[thread + 3u * THREADS] = largest(pieces.d);
    workgroupBarrier();
    if thread < PIECES / 8u {
        // Threads start at different places, to spread the memory banks.
        let turn = thread / 4u;
        let top = max(four_peaks(8u * thread, turn), four_peaks(8u * thread, turn + 4u));
        block_peaks[thread] = max(max(top.x, top.y), max(top.z, top.w));
    }
    workgroupBarrier();
    let pair = group * (PIECES / 16u) + thread;
    if thread < PIECES / 16u && pair * 128u < count {
        let peaks = vec2f(block_peaks[2u * thread], block_peaks[2u * thread + 1u]);
        absmax[pair] = pack2x16float(peaks);
    }
}

fn write_codes(piece: vec4u, group: u32, local: u32) {
    // The floor is below every f16 but zero, whose block then gets the code of 0.
    let stretch = STRETCH / max(block_peaks[local / 8u], 1e-9);
    let word = encode_four(piece.xy, stretch) + (encode_four(piece.zw, stretch) << 16u);
    if (group * PIECES + local) * 8u < count {
        codes[group * PIECES + local] = word;
    }
}

@compute @workgroup_size(THREADS)
fn find_absmax(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    measure(load_pieces(group.x, thread), group.x, thread);
}

@compute @workgroup_size(THREADS)
fn quantize(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    if thread < 32u {
        cells[thread] = cell_entry(thread);
    }
    let pieces = load_pieces(group.x, thread);
    measure(pieces, group.x, thread);
    write_codes(pieces.a, group.x, thread);
    write_codes(pieces.b, group.x, thread + THREADS);
    write_codes(pieces.c, group.x, thread + 2u * THREADS);
    write_codes(pieces.d, group.x, thread + 3u * THREADS);
}
