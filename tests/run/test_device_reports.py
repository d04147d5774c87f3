"""What is asked of devices that are not at hand. The figures are from Vulkan-Profiles' reports."""

from dataclasses import replace

import pytest

from shaderkit.backends.driver import subgroups_by_vendor
from shaderkit.backends.vulkan.support import NEWEST, OLDEST, SIZE_CONTROL, DeviceReport, table
from shaderkit.compile import build
from shaderkit.compile.tools.run import run
from shaderkit.errors import UnsupportedError
from shaderkit.model.artifact import Artifact, EntryPoint, Requirements
from shaderkit.model.matrices import MatrixNeeds, MatrixType
from shaderkit.model.source import Source
from shaderkit.model.subgroups import PipelineSubgroups, pipeline_subgroups
from shaderkit.spirv.grammar import tables
from sim.harness import glsl, write
from support import SHADER

CONTROL = {"subgroupSizeControl", "computeFullSubgroups"}


def report(size, least, most, count, stages, features=None):
    features = features or {OLDEST: set(), NEWEST: CONTROL}
    properties = {
        "subgroupSize": size,
        "minSubgroupSize": least,
        "maxSubgroupSize": most,
        "maxComputeWorkgroupSubgroups": count,
        "requiredSubgroupSizeStages": stages,
    }
    versions = tuple(name for name in features if name.startswith("VK_VERSION"))
    return DeviceReport(versions, features.keys() - versions, properties, features.__getitem__)


RTX_4070 = report(32, 32, 32, 32, 0x20)
UHD_620 = report(32, 8, 32, 56, 0x20)
RX_7800 = report(64, 32, 64, 2**32 - 1, 0x20)
RX_580_RADV = report(64, 64, 64, 2**32 - 1, 0)
M1_MOLTENVK = report(32, 4, 32, 256, 0, {OLDEST: set(), SIZE_CONTROL: CONTROL})
NO_CONTROL = DeviceReport((OLDEST,), (), {"subgroupSize": 16}, lambda _: ())
APPLE_SIZES = (4, 8, 16, 32)


def asked(device, size, *, full=False, version=(1, 3), needs="subgroups"):
    entry = EntryPoint("main", "main", ".spv", (*size, 1), 0, (), frozenset({needs}))
    if needs == "cooperative-matrix":
        entry = replace(entry, matrices=MatrixNeeds((MatrixType("float16", 16, 16, "A"),)))
    artifact = Artifact("", "spirv", {}, (entry,), (), requirements=Requirements(version))
    return pipeline_subgroups(device.subgroups(), artifact, entry, assumes_full=full)


@pytest.mark.parametrize(
    ("device", "size", "options", "expected"),
    [
        (RTX_4070, (64, 1), {}, {}),
        (RTX_4070, (64, 1), {"version": (1, 6)}, {}),
        (RTX_4070, (64, 1), {"full": True}, {"full": True}),
        (RTX_4070, (8, 8), {"full": True}, {}),
        (RTX_4070, (64, 1), {"needs": "cooperative-matrix"}, {"full": True}),
        (RX_580_RADV, (32, 2), {"full": True}, {}),
        (UHD_620, (64, 1), {"needs": "f16"}, {}),
        (UHD_620, (1024, 1), {}, {"full": True, "required_size": 32}),
        (UHD_620, (16, 16), {"full": True}, {"required_size": 32}),
        (RX_7800, (128, 1), {"version": (1, 6)}, {"full": True, "required_size": 64}),
        (RX_7800, (32, 1), {"full": True}, {"required_size": 64}),
        (M1_MOLTENVK, (64, 1), {}, {"full": True}),
        (M1_MOLTENVK, (8, 8), {}, {"varying": True, "open_sizes": APPLE_SIZES}),
        (
            M1_MOLTENVK,
            (64, 1),
            {"version": (1, 6)},
            {"full": True, "varying": True, "open_sizes": APPLE_SIZES},
        ),
        (NO_CONTROL, (64, 1), {"full": True}, {"open_sizes": (4, 8, 16)}),
    ],
)
def test_a_pipeline_asks_for_the_subgroups_that_its_device_can_promise(
    device, size, options, expected
):
    assert asked(device, size, **options) == PipelineSubgroups(**expected)


def test_a_workgroup_of_more_subgroups_than_a_required_size_allows_is_refused():
    with pytest.raises(UnsupportedError, match=r"32 subgroups of 32 .* allows 16"):
        asked(report(32, 8, 32, 16, 0x20), (1024, 1))


def test_where_no_query_tells_the_subgroup_sizes_the_vendor_does():
    names = ["NVIDIA Corporation Quadro P400", "Intel(R) UHD Graphics 620", "AMD Radeon", "PowerVR"]
    sizes = [subgroups_by_vendor(name, software=False).sizes for name in names]
    assert sizes == [(), (8, 16, 32), (32, 64), (4, 8, 16, 32, 64, 128)]


def test_extensions_come_with_what_they_depend_on_unless_the_version_has_them():
    control, reconvergence = "VK_KHR_shader_quad_control", "VK_KHR_shader_maximal_reconvergence"
    dot, has_dot = "VK_KHR_shader_integer_dot_product", {"shaderIntegerDotProduct"}
    features = {OLDEST: set(), dot: has_dot, control: {"shaderQuadControl"}, reconvergence: set()}
    needs = Requirements((1, 5), ("Shader", "DotProduct", "QuadControlKHR"))
    assert report(*[32] * 5, features).extensions_for(needs) == {dot, control, reconvergence}
    newer = report(*[32] * 5, features | {NEWEST: has_dot})
    assert newer.extensions_for(needs) == {control, reconvergence}


@pytest.mark.parametrize(
    ("needs", "message"),
    [
        (Requirements((1, 6)), "it is SPIR-V 1.6, and the device takes 1.5"),
        (Requirements(declared=("GroupNonUniformClustered",)), "GroupNonUniformClustered, which"),
        (Requirements(declared=("SPV_KHR_subgroup_rotate",)), "extension SPV_KHR_subgroup_rotate"),
        (Requirements(declared=("SPV_ACME_magic",)), "SPV_ACME_magic, which no Vulkan"),
        (Requirements(declared=("99999",)), "capability 99999, which no Vulkan"),
        (Requirements(features=("shaderSharedInt64Atomics",)), "feature shaderSharedInt64Atomics"),
        (Requirements(features=("shaderDenormPreserveFloat16",)), "shaderDenormPreserveFloat16"),
    ],
)
def test_what_a_device_lacks_is_named(needs, message):
    properties = {"subgroupSupportedOperations": 0x3F, "shaderDenormPreserveFloat32": 1}
    device = DeviceReport((OLDEST,), (), properties, lambda _: {"shaderBufferInt64Atomics"})
    declared = ("GroupNonUniformShuffle", "Int64Atomics", "DenormPreserve")
    assert not device.extensions_for(
        Requirements((1, 5), declared, ("shaderDenormPreserveFloat32",))
    )
    with pytest.raises(UnsupportedError, match=message):
        device.extensions_for(needs)


def test_the_two_generated_tables_name_capabilities_alike():
    capabilities = {name for name in table("spirv") if not name.startswith("SPV_")}
    unnumbered = {"ClusterCullingShadingHUAWEI"}  # SPIRV-Headers lacks it
    assert capabilities - tables()["Capability"].by_name.keys() == unnumbered


def test_the_run_time_rules_follow_from_the_instructions():
    source = glsl(
        """atomicMax(f, 1.0); atomicAdd(d[0], 1.0lf); atomicExchange(d[1], 2.0lf); atomicAdd(l, 1l);
        y[0] = uint(subgroupAdd(int16_t(t))) + subgroupClusteredRotate(t, 1u, 2u);
        y[1] = subgroupBroadcast(t, x[0]) + clock2x32ARB().x;""",
        "shared float f; shared int64_t l; layout(binding = 2) buffer D { double d[]; };",
        extensions=[
            *("EXT_shader_atomic_float", "EXT_shader_atomic_float2", "EXT_shader_atomic_int64"),
            *("EXT_shader_subgroup_extended_types_int16", "KHR_shader_subgroup_rotate"),
            "ARB_shader_clock",
        ],
    )
    for _ in ("compiled", "cached"):
        assert build(Source(source), "spirv").requirements.features == (
            "shaderSharedFloat32AtomicMinMax",
            "shaderBufferFloat64AtomicAdd",
            "shaderBufferFloat64Atomics",
            "shaderSharedInt64Atomics",
            "shaderSubgroupExtendedTypes",
            "shaderSubgroupRotateClustered",
            "subgroupBroadcastDynamicId",
            "shaderSubgroupClock",
        )


@pytest.mark.parametrize(
    ("members", "is_relaxed"),
    [
        ("float a; vec3 b; vec4 c[];", True),
        ("float a; vec2 b; float c; layout(row_major) mat4x2 m;", True),
        ("vec2 a; vec3 b;", False),
        ("vec3 a[];", False),
        ("float a; mat2 m;", False),
        ("layout(row_major) mat3x4 m;", False),
        ("Pair p[2];", False),
    ],
)
def test_a_block_needs_the_scalar_layout_where_spirv_val_says_so(members, is_relaxed):
    block = f"layout(binding = 2, scalar) buffer B {{ {members} }} held;"
    declarations = "struct Pair { vec2 a; float b; };" + block
    artifact = build(
        Source(glsl("", declarations, extensions=["EXT_scalar_block_layout"])), "spirv"
    )
    arguments = ["--target-env", "vulkan1.2", "in.spv"]
    assert run("spirv-val", arguments, {"in.spv": artifact.files[".spv"]}).ok == is_relaxed
    assert artifact.requirements.features == ("scalarBlockLayout",) * (not is_relaxed)


def test_workgroup_memory_may_have_the_scalar_layout():
    source = glsl(
        "held.a[t] = vec3(1);",
        "layout(scalar) shared Held { vec3 a[64]; } held;",
        extensions=["EXT_scalar_block_layout", "EXT_shared_memory_block"],
    )
    features = build(Source(source), "spirv").requirements.features
    assert features == ("workgroupMemoryExplicitLayoutScalarBlockLayout",)


def test_f16_in_wgsl_asks_only_for_the_storage_that_it_uses():
    def storage(uniform):
        text = SHADER.replace("BODY", "y[i] = f32(f16(x[i]) * f16(n));")
        text = text.replace("n: u32", f"n: {uniform}").replace("i >= n", "i >= u32(n)")
        needs = build(Source(write(f"enable f16;\n{text}", ".wgsl")), "spirv").requirements
        return {name for name in needs.declared if "Storage" in name}

    assert storage("u32") == {"StorageBuffer16BitAccess"}
    assert storage("f16") == {"StorageBuffer16BitAccess", "UniformAndStorageBuffer16BitAccess"}
