"""Subgroup operations give, after translation, what Vulkan gives for the source itself."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build
from shaderkit.errors import UnsupportedError

PARTS = (
    "basic",
    "vote",
    "ballot",
    "arithmetic",
    "shuffle",
    "shuffle_relative",
    "clustered",
    "quad",
)
EXTENSIONS = ["ARB_shader_group_vote", *(f"KHR_shader_subgroup_{part}" for part in PARTS)]
EXPRESSIONS = [
    "subgroupElect()",
    "anyInvocationARB(x == 3)",
    "allInvocationsARB(x > 2)",
    "allInvocationsEqualARB(x > 2)",
    "subgroupAllEqual(x > 99)",
    "subgroupAllEqual(vec2(1, x))",
    "subgroupBallotBitCount(odd)",
    "subgroupBallotInclusiveBitCount(odd)",
    "subgroupBallotExclusiveBitCount(odd)",
    "subgroupBallotFindLSB(subgroupBallot(x >= 0))",
    "subgroupBallotFindMSB(subgroupBallot(true))",
    "subgroupBallotBitExtract(odd, 2)",
    "subgroupInverseBallot(odd)",
    "gl_SubgroupEqMask.x",
    "gl_SubgroupLtMask.x + gl_SubgroupLeMask.y",
    "gl_SubgroupGeMask.x + 3 * gl_SubgroupGtMask[0]",
    "subgroupOr(x == 3)",
    "subgroupXor(x > 2)",
    "subgroupBroadcastFirst(x > 4)",
    "subgroupMin(x - 9)",
    "subgroupInclusiveAdd(x)",
    "subgroupClusteredAdd(x, 4)",
    "subgroupClusteredMax(float(x), 2)",
]


@pytest.fixture(params=["wgpu", "dawn", "glsl"])
def translated(request, write):
    """Runs a translation. Software OpenGL has no subgroups, so its GLSL runs on Vulkan."""
    if request.param == "dawn":
        request.getfixturevalue("needs_dawn")

    def launch(source, x, groups=1):
        backend = request.param
        if backend == "glsl":
            prebuilt = write("prebuilt.spv", build(source, "spirv").files[".spv"])
            source, backend = (
                write("back.comp", build(prebuilt, "glsl").files[".main.glsl"]),
                "vulkan",
            )
        return on(backend, source, x, groups)

    return launch


def on(backend, source, x, groups=1):
    return sk.run_kernel(source.path, groups=groups, bind={(0, 0): x}, backend=backend)[0, 0]


def test_operations_in_divergent_code(glsl, translated):
    stores = "".join(f"y[{k + 1}][i] = int({text});\n" for k, text in enumerate(EXPRESSIONS))
    source = glsl(
        f"""
        layout(binding = 0) buffer Y {{ int y[][32]; }};
        void main() {{
            uint i = gl_LocalInvocationIndex;
            int x = y[0][i];
            if (i % 8 == 0 || i == 13) return;
            uvec4 odd = subgroupBallot((x & 1) == 1);
            {stores}
        }}""",
        size=32,
        extensions=EXTENSIONS,
    )
    y = np.zeros((len(EXPRESSIONS) + 1, 32), np.int32)
    y[0] = np.random.default_rng(0).integers(0, 9, 32)
    expected = on("vulkan", source, y)
    assert expected[1, 1] == 1
    np.testing.assert_array_equal(translated(source, y), expected)


def test_a_broadcast_from_a_lane_that_is_uniform_but_no_constant(glsl, translated):
    source = glsl(
        """
        layout(binding = 0) buffer Y { uint y[][8]; };
        void main() {
            uint i = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID, lane = y[0][0];
            uint first = i - gl_SubgroupInvocationID;
            y[1][i] = subgroupBroadcast(i, lane) - first;
            y[2][i] = subgroupQuadBroadcast(i, lane);
            y[3][i] = uint(subgroupBroadcast(bvec2(i == first + 2, false), lane).x);
            for (uint k = 0; k < 3; k++) y[4][i] += uint(subgroupBroadcast(vec2(i - first), k).y);
        }""",
        size=8,
        extensions=EXTENSIONS,
    )
    y = np.zeros((5, 8), np.uint32)
    y[0] = 2
    expected = [[2] * 8, [2] * 8, [2] * 4 + [6] * 4, [1] * 8, [3] * 8]
    for got in (on("sim", source, y), on("vulkan", source, y), translated(source, y)):
        assert got.tolist() == expected
    assert b"simd_shuffle(" in build(source, "msl").files[".metal"]
    assert b"WaveReadLaneAt(" in build(source, "hlsl").files[".hlsl"]


def test_subgroup_barrier_and_shuffles(glsl, translated):
    source = glsl(
        """
        layout(binding = 0) buffer Y { uint y[]; };
        shared uint slots[32];
        void main() {
            uint i = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
            slots[i] = i;
            subgroupMemoryBarrierShared();
            subgroupBarrier();
            y[i] = slots[i ^ 1] + 100 * subgroupShuffleXor(i, 2);
            y[i] += 10000 * subgroupQuadBroadcast(i, 1);
        }""",
        size=32,
        extensions=EXTENSIONS,
    )
    i = np.arange(32, dtype=np.uint32)
    np.testing.assert_array_equal(
        translated(source, 0 * i), (i ^ 1) + 100 * (i ^ 2) + 10000 * (i & 28 | 1)
    )


def test_a_divergent_subgroup_barrier_stays_one(glsl, write):
    text = "layout(binding = 0) buffer Y { uint y[]; };\n"
    text += "void main() { if (gl_SubgroupID == 0) { subgroupBarrier(); y[0] = 1; } }"
    source = glsl(text, size=64, extensions=EXTENSIONS)
    prebuilt = write("prebuilt.spv", build(source, "spirv").files[".spv"])
    for target in ("glsl", "wgsl-naga"):
        (code,) = build(prebuilt, target).files.values()
        assert b"subgroupBarrier();" in code
        assert b"workgroupBarrier" not in code
        assert b" barrier()" not in code


def test_wgsl_subgroups_in_a_square_workgroup(write, translated):
    source = write(
        "square.wgsl",
        """
        enable subgroups;
        diagnostic(off, subgroup_uniformity);
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(8, 2, 2)
        fn main(@builtin(global_invocation_id) id: vec3u,
                @builtin(subgroup_invocation_id) lane: u32) {
            @diagnostic(off, subgroup_uniformity) if id.x < 99 {
                y[id.z * 32 + id.y * 16 + id.x] = 10 * id.x + u32(subgroupElect() == (lane == 0));
            }
        }""",
    )
    got = translated(source, np.zeros((4, 16), np.uint32), groups=2)
    np.testing.assert_array_equal(got, [10 * np.arange(16) + 1] * 4)


def test_one_source_carries_a_fast_path_and_a_plain_one(write):
    source = write(
        "both.wgsl",
        """
        enable subgroups;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() {
        #if SK_SUBGROUPS
            y[0] = subgroupAdd(1u);
        #endif
        }""",
    )
    for target in ("wgsl", "wgsl-naga", "spirv", "glsl"):
        for features in (frozenset(), frozenset({"subgroups"})):
            artifact = build(source, target, features=features)
            assert artifact.entry_points[0].needs == features
    assert b"enable" not in build(source, "wgsl", features=frozenset()).files[".wgsl"]
    forced = write("both.wgsl", source.path.read_text(), defines={"SK_SUBGROUPS": True})
    with pytest.raises(
        UnsupportedError, match=r"both.wgsl:5: it needs subgroups, which this device"
    ):
        build(forced, "glsl", features=frozenset())


def test_each_glsl_file_needs_only_what_its_entry_point_uses(write):
    text = """
        var<workgroup> total: u32;
        @compute @workgroup_size(1) fn fast() { total = subgroupAdd(1u); }
        @compute @workgroup_size(1) fn plain() { total = 1u; }"""
    artifact = build(write("k.wgsl", text), "glsl", features=frozenset(), entries=["plain"])
    assert [entry.needs for entry in artifact.entry_points] == [{"subgroups"}, set()]
    assert b"subgroup" not in artifact.files[".plain.glsl"]
