#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_scalar_block_layout : require
// Every way of making, keeping and following an address, on indices that the spec draws.
layout(local_size_x = 32) in;
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, buffer_reference_align = 16) buffer Quad { uvec4 value; };
layout(buffer_reference, buffer_reference_align = 1) buffer Byte { uint8_t value; };
struct Mixed { uint16_t low, high; uint pair[2]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Mixeds { Mixed at[]; };
layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 16) buffer Node { Node next; Word payload; };

struct Row { Words words; uint skip; };
layout(binding = 0) readonly buffer Table { Row rows[]; } table;
layout(binding = 1) readonly buffer Picks { uint picks[]; };
layout(binding = 2) uniform Ends { Word first; Word last; Word absent; } ends;
layout(push_constant) uniform Params {
    uint64_t a; uvec2 b; Words y; Node nodes; Words counts; uint n; uint linking;
} p;

shared Word kept[32];

Word either(bool left, Word one, Word other) {
    if (left) { return one; }
    return other;
}

void advance(inout Word word, int by) { word += by; }

void main() {
    uint i = gl_GlobalInvocationID.x, t = gl_LocalInvocationIndex;
    if (i >= p.n) { return; }
    uint k = picks[i];
    if (p.linking == 1) {
        Node node = p.nodes + i;
        node.next = p.nodes + k;
        node.payload = Word(p.a) + i;
        return;
    }
    uint carry, low = uaddCarry(p.b.x, 4 * k, carry);
    Word a = Word(p.a + 4 * k), b = Word(uvec2(low, p.b.y + carry));
    Word moved = Word(p.a) + p.n;
    advance(moved, -int(k) - 1);
    kept[t] = k % 2 == 0 ? b : a;
    Row row = table.rows[k % 2];
    Mixed mixed = Mixeds(p.a).at[k];
    uint total = 0;
    for (Word w = ends.first; uint64_t(w) < uint64_t(ends.last); w += 1) { total += w.value; }
    if (uvec2(ends.absent) != uvec2(0)) { total = ends.absent[k].value; }

    uint results[10] = {
        either(k % 3 == 0, a, b).value,
        moved.value,
        kept[t].value,
        row.words.at[row.skip + k],
        Quad(packUint2x32(uvec2(Word(p.b))))[k].value.z,
        Byte(p.a + k).value,
        mixed.high + mixed.pair[k % 2],
        (p.nodes + i).next.next.payload.value,
        uint(uint64_t(a) - p.a),
        total,
    };
    for (uint j = 0; j < 10; j++) { p.y.at[10 * i + j] = results[j]; }
    atomicAdd(p.counts.at[k % 4], a.value);
    atomicMax(p.counts.at[4], b.value);
}
