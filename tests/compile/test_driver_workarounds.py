import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.spirv import binary, graph
from shaderkit.spirv.constants import known
from shaderkit.spirv.editor import Editor


def test_glsl_pins_fixed_loads_of_shared_memory_and_fences_its_barriers(project):
    shader = project.write(
        "pinned.wgsl",
        """\
        struct Pair { first: u32, both: vec2<f32> }
        const LAST = 3u;
        var<workgroup> row: array<f32, 4>;
        var<workgroup> pair: Pair;
        var<workgroup> lone: i32;
        @group(0) @binding(0) var<storage, read_write> y: array<f32>;

        @compute @workgroup_size(4)
        fn main(@builtin(local_invocation_index) me: u32) {
            row[me] = f32(me);
            if (me == 0u) { pair = Pair(10u, vec2(100.0, 200.0)); lone = 1000; }
            workgroupBarrier();
            let both = pair.both;
            y[me] = row[LAST] + f32(pair.first) + both.x + both.y + f32(lone) + row[3u - me];
        }
        """,
    )
    (code,) = sk.compile_source(shader, "glsl").values()
    assert code.count(b"gl_NumWorkGroups.x != 0u ? ") == 4  # not the load at `3u - me`
    assert b"#define sk_barrier() memoryBarrierShared(); barrier()" in code  # for Mesa 22
    assert b"    sk_barrier();" in code
    after = sk.run_kernel(shader, groups=1, bind={"y": np.zeros(4, "f4")}, backend="opengl")
    assert after["y"].tolist() == [1316, 1315, 1314, 1313]


def test_slang_s_remainder_is_spelled_out_for_vulkan(write):
    """NVIDIA gets `OpSRem` of a negative wrong, as Vulkan allows it to."""
    text = """
        RWStructuredBuffer<int2> y;
        [numthreads(1, 1, 1)] void main() { let named = y[0] % y[1]; y[0] = named; }"""
    source = write("k.slang", text)
    module = binary.read(build(source, "spirv").files[".spv"])
    assert not {"SRem", "SMod"} & {inst.op for inst in graph.body(module)}
    bind = {"y": np.int32([-7, 7, 3, -4])}
    got = sk.run_kernel(source.path, groups=1, bind=bind, backend="vulkan")
    assert got["y"][:2].tolist() == [-1, 3]


@pytest.mark.parametrize("name", ["a__b", "_group_0_binding_0_cs", "_immediates_binding_cs"])
def test_glsl_has_no_double_underscore(glsl, write, name):
    """NVIDIA's OpenGL refuses one, where glslang and Mesa only warn."""
    body = f"void main() {{ uint {name} = y; y = {name} * {name}; }}"
    source = glsl(f"layout(binding = 0) buffer Y {{ uint y; }}; {body}")
    prebuilt = write("k.spv", build(source, "spirv").files[".spv"])
    for each in (source, prebuilt):
        assert b"__" not in build(each, "glsl").files[".main.glsl"]


def test_glsl_stores_to_no_matrix_column_chosen_at_run_time(glsl):
    """NVIDIA's OpenGL can lose such a store."""
    source = glsl("""
        layout(binding = 0) buffer Y { mat3x2 m; uint column; float v; } y;
        void set(inout mat3x2 m) { m[y.column].y = y.v; }
        void main() { set(y.m); }""")
    assert "matrix-component-stores" in build(source, "glsl").rewrites
    words = np.float32([1, 2, 3, 4, 5, 6, 0, 9])
    words.view(np.uint32)[6] = 1
    after = sk.run_kernel(source.path, groups=1, bind={"y": words}, backend="opengl")
    assert after["y"][:6].tolist() == [1, 2, 3, 9, 5, 6]


def test_spirv_gives_no_pointer_a_negative_offset(write):
    """NVIDIA's Vulkan takes it as unsigned. `Pair*` also crashes Slang's `-preserve-params`."""
    text = """
        struct Pair { uint first; uint second; };
        [numthreads(1, 1, 1)] void main(uniform Pair* x, uniform uint* y, uniform uint n) {
            Pair* end = x + n;
            y[0] = (end - 1)->second;
            y[1] = end[-int(n)].first;
            y[2] = end[1 - int64_t(n)].second;
            y[3] = (end - n)->second;
        }"""
    source = write("k.slang", text)
    editor = Editor(binary.read(build(source, "spirv").files[".spv"]))
    steps = [inst.args[1] for inst in graph.body(editor.module) if inst.op == "PtrAccessChain"]
    assert {editor[step].op for step in steps} == {"Load", "Constant"}
    assert all((known(editor, step) or 0) >= 0 for step in steps)
    bind = {"x": np.arange(10, 16, dtype="u4"), "y": np.zeros(4, "u4"), "n": 3}
    after = sk.run_kernel(source.path, groups=1, bind=bind, backend="vulkan")
    assert after["y"].tolist() == [15, 10, 13, 11]
