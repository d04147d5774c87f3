"""Specialization constants and overrides: kept where the route allows, else fixed."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.errors import CompileError, SpecError
from shaderkit.spirv import binary

GLSL = """
    #version 450
    layout(local_size_x_id = 0) in;
    layout(constant_id = 0) const uint THREADS = 1;
    layout(constant_id = 1) const int STEP = 2;
    layout(constant_id = 2) const float SCALE = 1.5;
    layout(constant_id = 3) const bool NEGATE = false;
    const int OFFSET = NEGATE ? -STEP * 3 : STEP / 2;
    shared float staged[THREADS * 2];
    layout(binding = 0) buffer Y { float y[]; };
    void main() {
        uint i = gl_LocalInvocationIndex;
        staged[2 * i + 1] = i * SCALE + OFFSET;
        barrier();
        y[i] = staged[staged.length() - 1 - 2 * i] + gl_WorkGroupSize.x;
    }"""
WGSL = """
    const FIRST = 6;
    override THREADS: u32;
    @id(FIRST + 1) override SCALE = 1.5;
    override DOUBLE = THREADS * 2;
    override NEGATE = false;
    var<workgroup> staged: array<f32, DOUBLE>;
    @group(0) @binding(0) var<storage, read_write> y: array<f32>;
    @group(0) @binding(1) var<storage> unused: array<f32>;
    @compute @workgroup_size(THREADS) fn main(@builtin(local_invocation_index) i: u32) {
        staged[2 * i + 1] = f32(i) * select(SCALE, -SCALE, NEGATE);
        workgroupBarrier();
        y[i] = staged[DOUBLE - 1 - 2 * i];
    }
    @compute @workgroup_size(1) fn other() { let THREADS = SCALE; y[0] = THREADS; }"""
CHOSEN = {"THREADS": 3, 1: -4, "SCALE": 0.5, "NEGATE": True}


def test_glsl_constants_in_expressions_and_sizes(write, run):
    got = run(write("k.comp", GLSL), {"y": np.zeros(4, np.float32)}, constants=CHOSEN)
    assert got["y"].tolist() == [16, 15.5, 15, 0]


def test_a_constant_keeps_its_name_when_another_equals_it(write, run):
    text = GLSL.replace("y[i] = ", "const float same = SCALE; y[i] = same - SCALE + ")
    got = run(write("k.comp", text), {"y": np.zeros(4, np.float32)}, constants=CHOSEN)
    assert got["y"].tolist() == [16, 15.5, 15, 0]


def test_glsl_keeps_its_text_for_opengl(write):
    source = write("k.comp", GLSL)
    assert b"i * SCALE + OFFSET;" in build(source, "glsl").files[".main.glsl"]
    bind = {"y": np.zeros(4, np.float32)}
    got = sk.run_kernel(source.path, groups=1, bind=bind, constants=CHOSEN, backend="opengl")
    assert got["y"].tolist() == [16, 15.5, 15, 0]


def test_wgsl_overrides(write, run):
    source, y = write("k.wgsl", WGSL), np.zeros(4, np.float32)
    got = run(source, {"y": y}, constants={"THREADS": 3, "SCALE": 2, "NEGATE": True})
    assert got["y"].tolist() == [-4, -2, 0, 0]
    assert run(source, {"y": y}, entry="other", constants={7: 8})["y"][0] == 8


def keys(artifact):
    return {constant.name: constant.key for constant in artifact.constants}


def test_the_reflection_says_which_are_kept(write):
    source = write("k.comp", GLSL)
    spirv, wgsl, glsl = (build(source, t, constants=CHOSEN) for t in ("spirv", "wgsl-naga", "glsl"))
    assert keys(spirv) == {"THREADS": "0", "STEP": "1", "SCALE": "2", "NEGATE": "3"}
    assert keys(wgsl) == {"THREADS": None, "STEP": "1", "SCALE": "2", "NEGATE": "3"}
    assert [(c.key, c.default, c.value) for c in glsl.constants][:2] == [
        (None, 1, 3),
        (None, 2, -4),
    ]
    assert spirv.key == build(source, "spirv").key
    assert wgsl.key == build(source, "wgsl-naga", constants={"THREADS": 3}).key
    assert spirv.entry_points[0].workgroup_size == (3, 1, 1)


def test_wgsl_keeps_overrides_only_for_wgsl(write):
    source = write("k.wgsl", WGSL)
    kept, fixed = (build(source, t, constants={"THREADS": 5}) for t in ("wgsl-naga", "spirv"))
    assert keys(kept) == {
        "THREADS": "THREADS",
        "SCALE": "7",
        "DOUBLE": "DOUBLE",
        "NEGATE": "NEGATE",
    }
    assert kept.key == build(source, "wgsl-naga", constants={"THREADS": 9}).key
    assert [c.value for c in fixed.constants] == [5, 1.5, 10, False]
    assert [resource.names for resource in fixed.resources] == [("y",), ("unused",)]


def test_a_missing_override_matters_only_to_entry_points_that_use_it(write):
    source = write("k.wgsl", WGSL)
    assert build(source, "spirv", entries=["other"]).constants[0].default is None
    assert build(source, "wgsl-naga").constants[0].default is None
    for target, entries in (("spirv", None), ("wgsl-naga", ["main"])):
        with pytest.raises(SpecError, match="THREADS has no default, and entry point main uses it"):
            build(source, target, entries=entries)


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"THREADS": -1}, "THREADS is uint32, which cannot hold -1"),
        ({"STEP": 1.5}, "STEP is int32, which cannot hold 1.5"),
        ({"SCALE": 1e60}, "SCALE is float32, which cannot hold"),
        ({"NEGATE": 2}, "NEGATE is bool, which cannot hold 2"),
        ({"STEP": 1, 1: 2}, "given different values"),
        ({"THREADS": 0}, "a workgroup size of"),
    ],
)
def test_bad_values(write, constants, message):
    with pytest.raises(SpecError, match=message):
        build(write("k.comp", GLSL), "spirv", constants=constants)


def test_spirv_is_newer_than_1_3_only_where_the_source_needs_it(glsl, write):
    source = glsl(
        """
        layout(constant_id = 0) const uint N = 3;
        layout(binding = 0) buffer Y { uint64_t y; };
        void main() { y = uint64_t(N) << 32; }""",
        extensions=["EXT_shader_explicit_arithmetic_types"],
    )
    assert binary.read(build(write("k2.comp", GLSL), "spirv").files[".spv"]).version == (1, 3)
    bind = {"y": np.zeros(1, np.uint64)}
    got = sk.run_kernel(source.path, groups=1, bind=bind, constants={"N": 5}, backend="vulkan")
    assert got["y"] == 5 << 32


def test_a_slang_constant_sizes_the_workgroup(write, run):
    text = """
        RWStructuredBuffer<uint> y;
        [SpecializationConstant] const uint WIDTH = 2;
        [numthreads(WIDTH, 1, 1)] void main(uint i: SV_GroupIndex) { y[i] = WIDTH; }"""
    got = run(write("k.slang", text), {"y": np.zeros(4, np.uint32)}, constants={"WIDTH": 3})
    assert got["y"].tolist() == [3, 3, 3, 0]


def test_a_default_that_the_host_must_replace_is_named(write):
    source = write("k.wgsl", "override N = 0u; @compute @workgroup_size(N) fn main() {}")
    assert build(source, "spirv", constants={"N": 4}).entry_points[0].workgroup_size == (4, 1, 1)
    with pytest.raises(CompileError, match="with the overrides N = 0; give others"):
        build(source, "spirv")


@pytest.mark.parametrize(("constants", "expected"), [({}, 73), ({0: 5}, 55)])
def test_constants_that_share_an_id(glsl, backend, constants, expected):
    source = glsl("""
        layout(constant_id = 0) const uint P = 7, R = 3;
        layout(binding = 0) buffer Y { uint y[]; };
        void main() { y[0] = P * 10 + R; }""")
    bind = {"y": np.zeros(1, np.uint32)}
    got = sk.run_kernel(source.path, groups=1, bind=bind, backend=backend, constants=constants)
    assert got["y"] == expected
