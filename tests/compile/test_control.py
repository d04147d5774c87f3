"""Control flow, barriers and WGSL's zeroing survive translation."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import UnsupportedError
from shaderkit.spirv import binary, graph


def counts(length):
    return np.zeros(length, np.uint32)


def test_cases_that_fall_through(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer Y { uint y[]; };
        void main() {
            uint i = gl_LocalInvocationIndex, total = 0;
            for (uint turn = 0; turn < 2; turn++) {
                switch (i) {
                    case 0: total += 1;
                    case 1: case 2: total += 10; if (i == 2) continue;
                    default: total += 100; break;
                    case 4: for (uint k = 0; k < 3; k++) total += 1000;
                    case 5: total += 5;
                }
                total *= 2;
            }
            y[i] = total;
        }""",
        size=6,
    )
    assert run(source, {"y": counts(6)})["y"].tolist() == [666, 660, 20, 600, 18030, 30]


SWITCHES = """
    uint first(uint i) {
        uint r = 0u;
        switch (i) { default: case 0: r = 10u; break; case 1: r = 11u; break; case 2: r = 12u; }
        return r;
    }
    uint middle(uint i) {
        uint r = 0u;
        switch (i) { case 1: r = 1u; case 0: default: case 4: r += 20u; case 2: r += 3u; }
        return r;
    }
    uint into_an_empty_case(uint i) {
        uint r = 0u;
        switch (i) { case 3: case 1: r = 5u; r += y[i]; default: case 4: break; }
        return r;
    }
    uint into_a_chain(uint i) {
        uint r = 0u;
        switch (i) {
            case 1: if (y[i] != 11u) { return 9u; } else { r = 2u; }
            case 2: r += 4u; case 0: r += 8u; default: r += 16u; case 3: break;
        }
        return r;
    }
    uint ends_in_branches(uint i) {
        switch (i % 2u) {
            case 0: if (i > 1u) { return 1u; } else { break; }
            case 1: while (true) { if (++i > 5u) return i; }
        }
        return 0u;
    }
    uint one_turn(uint i) {
        if (i > 0u) {
            for (uint turn = 0u; turn < 3u; turn++) {
                if (i > 1u) { if (i == 3u) break; }
                return 8u;
            }
        } else { i += 20u; }
        return i;
    }
    uint nested(uint i) {
        uint r = 0u;
        for (uint turn = 0u; turn < 3u; turn++) {
            switch (turn) {
                case 1: case 2:
                    switch (i + turn) { case 2: continue; case 4: return r; default: r += 1u; }
                    r += 10u;
                    break;
                default: break;
            }
            r += 100u;
        }
        return r;
    }
    void all_of_them(uint i) {
        y[i] = first(i);
        y[5u + i] = middle(i);
        y[10u + i] = into_an_empty_case(i);
        y[15u + i] = ends_in_branches(i);
        y[20u + i] = nested(i);
        y[25u + i] = one_turn(i);
        y[30u + i] = into_a_chain(i);
    }"""
SWITCHED = [
    [10, 11, 12, 10, 10],
    [23, 24, 3, 23, 23],
    [0, 16, 0, 15, 0],
    [0, 6, 1, 6, 1],
    [211, 211, 211, 100, 322],
    [20, 8, 8, 3, 8],
    [24, 30, 28, 0, 16],
]


@pytest.mark.parametrize("language", ["glsl", "slang", "optimized"])
def test_every_form_of_switch(glsl, write, backend, language, monkeypatch):
    monkeypatch.setenv("SHADERKIT_VALIDATE_PASSES", "1")
    source = glsl(
        f"layout(binding = 0) buffer Y {{ uint y[]; }}; {SWITCHES}"
        "void main() { all_of_them(gl_LocalInvocationIndex); }",
        size=5,
    )
    if language == "slang":
        entry = "[numthreads(5, 1, 1)] void main(uint i: SV_GroupIndex) { all_of_them(i); }"
        inlined = SWITCHES.replace("uint into_a_chain", "[ForceInline] uint into_a_chain")
        source = write("k.slang", f"RWStructuredBuffer<uint> y; {inlined} {entry}")
    elif language == "optimized":
        module = spirv_tools.optimized(binary.read(build(source, "spirv").files[".spv"]), "-O")
        source = write("k.spv", binary.write(module))
    got = sk.run_kernel(source.path, groups=1, bind={"y": counts((7, 5))}, backend=backend)
    assert got["y"].tolist() == SWITCHED


def test_barriers_and_exits_survive_the_repair_of_slang_s_control_flow(write, run):
    source = write(
        "repaired.slang",
        """
        RWStructuredBuffer<uint> y;
        groupshared uint ring[4];
        [numthreads(4, 1, 1)] void main(uint i: SV_GroupIndex) {
            uint value = i;
            for (uint turn = 0; turn < 9; turn++) {
                if (turn == 1) continue;
                if (turn == 3) break;
                switch (i) { case 3: case 1: value += 10; value += y[i]; default: case 4: break; }
                for (uint k = 0; k < i; k++) { if (k == 2) break; value += 100; }
                ring[i] = value;
                GroupMemoryBarrierWithGroupSync();
                value = ring[(i + 1) % 4];
                GroupMemoryBarrierWithGroupSync();
            }
            y[i] = value;
        }""",
    )
    assert "restructure" in build(source, "spirv").rewrites
    assert run(source, {"y": counts(4)})["y"].tolist() == [312, 413, 210, 111]


def test_leaving_a_loop_from_slangs_switches(write, run):
    source = write(
        "exits.slang",
        """
        RWStructuredBuffer<uint> y;
        uint search(uint limit) {
            uint total = 0;
            for (uint i = 0; i < 9; i++) {
                if (i == 1) continue;
                for (uint j = 0; j < 9; j++) {
                    if (j > i) break;
                    if (total > limit) return total;
                    total += j;
                }
                if (i == 6) break;
            }
            return total + 1000;
        }
        [shader("compute")] [numthreads(3, 1, 1)]
        void main(uint i: SV_GroupIndex) { y[i] = search(y[i]); }""",
    )
    assert run(source, {"y": np.array([2, 20, 99], np.uint32)})["y"].tolist() == [3, 22, 1055]


def test_loops_with_continue_and_do_while(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer Y { uint y[]; };
        void main() {
            uint a = 0, b = 1;
            do { uint next = a + b; a = b; b = next; } while (b < 50 && a != 99);
            for (uint i = 0; i < 5; i++) { if (i == 2) continue; y[1] += i; }
            y[0] = a;
        }""")
    assert run(source, {"y": counts(2)})["y"].tolist() == [34, 8]


def test_a_loop_step_sees_the_values_of_its_body(write, run):
    source = write(
        "step.wgsl",
        """
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() {
            var a = 1u;
            var b = 2u;
            loop {
                let old = a;
                if old == 2 { continue; }
                y[2] += 1;
                continuing { a = b; b += old; break if b > 20; }
            }
            y[0] = a;
            y[1] = b;
        }""",
    )
    assert run(source, {"y": counts(3)})["y"].tolist() == [13, 21, 4]


def test_barrier_under_a_condition_from_shared_memory(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer Y { uint y[]; };
        shared uint turns, ring[8], sk_agreed;
        uint base;
        uint neighbour(uint value) {
            uint i = gl_LocalInvocationIndex;
            barrier();
            ring[i] = value;
            memoryBarrierShared();
            barrier();
            if (i == 7) return ring[0];
            return ring[i + 1];
        }
        void main() {
            base = gl_GlobalInvocationID.y * 8;
            uint value = gl_LocalInvocationIndex;
            if (value == 0) { turns = y[base]; sk_agreed = 1; }
            barrier();
            for (uint turn = 0; turn < turns + base; turn++) value = neighbour(value);
            if (value > 3) value *= sk_agreed;
            y[base + gl_LocalInvocationIndex] = value;
        }""",
        size=8,
    )
    y = counts((2, 8))
    y[:, 0] = [3, 1]
    expected = [np.roll(range(8), -3), np.roll(range(8), -1)]
    np.testing.assert_array_equal(run(source, {"y": y}, groups=(1, 2))["y"], expected)


def test_a_varying_loop_before_a_barrier_is_uniform_again(write, run):
    source = write(
        "again.slang",
        """
        RWStructuredBuffer<uint> y;
        uniform uint rounds;
        groupshared uint sums[4];
        [shader("compute")] [numthreads(4, 1, 1)]
        void main(uint i: SV_GroupIndex) {
            for (uint round = 0; round < rounds; round++) {
                sums[i] = 0;
                for (uint k = 0; k < i; k++) if (k != 1) sums[i] += round + 1;
                GroupMemoryBarrierWithGroupSync();
                if (i < 2) y[i] += sums[3 - i];
                GroupMemoryBarrierWithGroupSync();
            }
        }""",
    )
    assert run(source, {"y": counts(2), "rounds": 2})["y"].tolist() == [6, 3]


def test_some_invocations_continue_between_barriers(glsl, run):
    source = glsl(
        """
        layout(binding = 0) buffer Y { uint y[]; };
        shared uint turns[4];
        void main() {
            uint i = gl_LocalInvocationIndex;
            for (uint turn = 0; turn < 9; turn++) {
                if (turn == 4) break;
                if (i == 0) turns[turn] = turn + 1;
                barrier();
                if (i < turn) continue;
                y[i] += turns[turn];
            }
        }""",
        size=4,
    )
    assert run(source, {"y": counts(4)})["y"].tolist() == [1, 3, 6, 10]


def test_an_endless_loop_that_nothing_enters(glsl, run):
    source = glsl("""
        layout(binding = 0) buffer Y { uint y[]; };
        void main() {
            if (y[0] == 7) for (;;) y[1]++;
            y[0] = 3;
        }""")
    assert run(source, {"y": counts(2)})["y"].tolist() == [3, 0]


def test_a_fence_passes_buffer_writes_within_a_workgroup(glsl, run):
    source = glsl(
        """
        layout(binding = 0) coherent buffer Y { uint y[]; };
        void main() {
            uint i = gl_LocalInvocationIndex;
            if (i < 32) { y[i] = i; memoryBarrierBuffer(); }
            barrier();
            if (i >= 32) y[i] = y[63 - i];
        }""",
        size=64,
    )
    assert run(source, {"y": counts(64)})["y"].tolist() == [*range(32), *range(31, -1, -1)]
    assert "storageBarrier" in build(source, "wgsl-naga").files[".naga.wgsl"].decode()


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("if (i > 3) return; barrier();", "a barrier under a condition that may differ"),
        ("if (i > 3) subgroupBarrier();", "a subgroup barrier"),
        ("memoryBarrier(); atomicAdd(y[0], 1u);", "a memory barrier that orders coherent buffers"),
    ],
)
def test_synchronization_that_wgsl_lacks(glsl, statement, reason):
    source = glsl(
        f"""
        layout(binding = 0) coherent buffer Y {{ uint y[]; }};
        void main() {{
            uint i = gl_LocalInvocationIndex;
            {statement}
            y[i] = 1;
        }}""",
        size=8,
        extensions=["KHR_shader_subgroup_basic"],
    )
    with pytest.raises(UnsupportedError, match=reason) as caught:
        build(source, "wgsl")
    assert caught.value.line == 7


DIRTY = """
    struct Cell { hits: atomic<u32>, spare: f32, grid: array<vec2f, 3> }
    struct Ids { @builtin(local_invocation_id) local: vec3u, @builtin(workgroup_id) group: vec3u }
    override SIZE = 100u;
    var<workgroup> line: array<u32, SIZE>;
    var<workgroup> cells: array<array<Cell, 5>, 3>;
    var<workgroup> one: f32;
    @group(0) @binding(0) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(4, 2) fn main(ids: Ids) {
        if all(ids.local.xy == vec2(3, 1)) {
            var total = u32(one);
            one = 1;
            for (var i = 0u; i < SIZE; i++) { total += line[i]; line[i] = 1; }
            for (var i = 0u; i < 45; i++) {
                let cell = &cells[i % 3][i / 3 % 5];
                total += atomicAdd(&cell.hits, u32(i >= 30)) + u32(cell.grid[i / 15].y);
                cell.grid[i / 15].y = 1;
            }
            y[ids.group.x] = total;
        }
    }"""


def test_workgroup_memory_starts_zeroed(write, run):
    """Each group dirties what the next one, on the same processor, inherits."""
    got = run(write("dirty.wgsl", DIRTY), {"y": counts(64) + 9}, groups=64, constants={"SIZE": 203})
    assert not got["y"].any()


def test_a_variable_in_a_loop_is_zeroed_each_time(write, run):
    source = write(
        "again.wgsl",
        """
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() {
            for (var i = 0u; i < 3; i++) {
                var sum: u32;
                var list: array<u32, 2>;
                for (var k: u32; k < 2; k++) { sum += 1; list[k] += 5; }
                y[i] = sum + list[1];
            }
        }""",
    )
    assert run(source, {"y": counts(3)})["y"].tolist() == [7, 7, 7]


TILE = """
    var<workgroup> tile: array<u32, 16>;
    @group(0) @binding(0) var<storage, read_write> y: array<u32>;
    @group(0) @binding(1) var<uniform> n: u32;
    fn put(at: u32) { tile[at] = 1; }
    @compute @workgroup_size(4, 2)
    fn main(@builtin(local_invocation_index) i: u32, @builtin(local_invocation_id) id: vec3u,
            @builtin(workgroup_id) group: vec3u) {
        FILL
        workgroupBarrier();
        y[group.x * 8 + i] = tile[i] + tile[i + 8];
        workgroupBarrier();
        tile[i] = 50;
        tile[i + 8] = 50;
    }"""


@pytest.mark.parametrize(
    ("fill", "is_zeroed", "total"),
    [
        ("for (var k = i; k < 16; k += 8) { put(k); }", False, 16),
        ("if n == 0 { return; } put(id.x * 4 + id.y); put(id.x * 4 + id.y + 2);", False, 16),
        ("put(i); if i < n { put(i + 8); } else { tile[8 + i] = 2; }", False, 21),
        ("if i == 0 { tile = array<u32, 16>(); }", False, 0),
        ("put(i); if i < n { put(i + 8); }", True, 11),
        ("put(i); if i > 0 { put(i + 8); }", True, 15),
        ("for (var k = i; k < n; k += 8) { put(k); }", True, 3),
        ("put(i); tile[i + 8] += 1;", True, 16),
        ("put(i); put(i / 2 + 8);", True, 12),
    ],
)
def test_only_what_may_be_read_unwritten_is_zeroed(write, fill, is_zeroed, total):
    source = write("tile.wgsl", TILE, defines={"FILL": fill})
    assert (b"sk_zero" in build(source, "wgsl-naga").files[".naga.wgsl"]) == is_zeroed
    bind = {"y": counts((32, 8)), "n": 3}
    got = sk.run_kernel(source.path, groups=32, bind=bind, defines=source.defines, backend="vulkan")
    assert got["y"].sum(axis=1).tolist() == [total] * 32


@pytest.mark.parametrize("target", ["spirv", "sim"])
def test_naga_s_guards_are_gone(write, target):
    module = binary.read(build(write("dirty.wgsl", DIRTY), target).files[".spv"])
    definitions = module.definitions()
    assert not [inst for inst in module.names if inst.args[-1] == "loop_bound"]
    stored = [definitions[i.args[1]].type for i in graph.body(module) if i.op == "Store"]
    assert "TypeArray" not in {definitions[type].op for type in stored}
    shared = [inst for inst in module.globals if inst.op == "Variable" and "Workgroup" in inst.args]
    assert [len(inst.args) for inst in shared] == [2 if target == "sim" else 1] * 3


def test_glsl_loops_are_plain_and_nothing_is_zeroed_serially(write):
    text = build(write("dirty.wgsl", DIRTY), "glsl").files[".main.glsl"].decode()
    assert "loop_init" not in text
    assert "gl_LocalInvocationID == uvec3(0u)" not in text


TABLES = """
    const SQUARES = array(0u, 1u, 4u, 9u);
    @group(0) @binding(0) var<storage, read_write> y: array<u32>;
    fn pick(list: array<u32, 2>, i: u32) -> u32 { return list[i & 1] * list[i >> 1]; }
    @compute @workgroup_size(1) fn main() {
        for (var i = 0u; i < 4; i++) {
            let pair = array(i, 10u);
            if i > 0 { y[i] = pair[i & 1]; }
            y[i] += SQUARES[i] + SQUARES[3 - i] + pair[1 - (i & 1)] + pick(pair, i);
        }
    }"""


def test_values_indexed_at_run_time(write, run):
    assert run(write("tables.wgsl", TABLES), {"y": counts(4)})["y"].tolist() == [19, 26, 37, 122]


def test_a_constant_table_is_never_copied(write):
    text = build(write("tables.wgsl", TABLES), "glsl").files[".main.glsl"].decode()
    tables = [line for line in text.splitlines() if "9u)" in line or "= SQUARES;" in line]
    assert tables
    assert all(line.startswith("const ") for line in tables)
