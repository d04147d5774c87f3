"""HLSL as a source, and the skips for what is no buffer."""

import numpy as np
import pytest

import shaderkit as sk
from shaderkit.compile import build, wave_sizes
from support import ALL_BACKENDS, marked, statuses, validate

SHADER = """\
#include "common/tile.hlsli"
cbuffer Params : register(b0) { uint count; float scale; float4 unread; };
StructuredBuffer<float> x : register(t0);
RWByteAddressBuffer y : register(u0);
groupshared float tile[TILE];

[numthreads(TILE, 1, 1)]
void CSMain(uint3 id : SV_DispatchThreadID, uint t : SV_GroupIndex) {
    tile[TILE - 1 - t] = 0; // write
    if (id.x < count) tile[TILE - 1 - t] = x[id.x]; // write
    GroupMemoryBarrierWithGroupSync();
    float value = id.x < count ? tile[TILE - 1 - t] + 0 * tile[t] : 0; // read
    if (id.x < count) y.Store(4 * id.x, asuint(scaled(value, scale) + (-7 % int(count + 7))));
}
"""
SPEC = """
    x, y = case.random(n), case.output(n)
    bind = {"x": x, "y": y, "Params": {"count": n, "scale": 2}}
    case.dispatch("CSMain", groups=-(-n // 64), bind=bind)
    case.expect(y, lambda x: 2 * x - 7, x)
"""


@pytest.fixture(autouse=True)
def includes(project):
    project.write("common/tile.hlsli", '#pragma once\n#include "scale.hlsli"\n#define TILE 64\n')
    project.write("common/scale.hlsli", "float scaled(float x, float by) { return x * by; }\n")


def test_it_runs_everywhere_and_a_fault_has_its_lines(project):
    assert statuses(project.spec("scale.hlsl", SHADER, SPEC), ALL_BACKENDS, cases=3) == ["pass"] * 5
    racy = SHADER.replace("GroupMemoryBarrierWithGroupSync();", "")
    findings = validate(project.spec("scale.hlsl", racy, SPEC), "sim", cases=3).findings
    assert {(each.kind, each.file, marked(each)) for each in findings} == {
        ("race", "scale.hlsl", "write")
    }


def test_the_commands_find_it_and_follow_its_includes(project):
    project.write("scale.hlsl", SHADER)
    compiled = project.run("compile", ".", "-t", "wgsl")
    assert [(each["source"], each["status"]) for each in compiled.results] == [
        ("scale.hlsl", "pass")
    ]
    assert project.run("new", "scale.hlsl").code == 0
    assert '"CSMain"' in (project.root / "scale_spec.py").read_text()
    project.spec("scale.hlsl", SHADER, SPEC)
    project.commit()
    project.write("common/scale.hlsli", "float scaled(float x, float by) { return x + by; }\n")
    changed = project.run("validate", ".", "--changed", "HEAD", "-b", "sim", "--cases", 1)
    assert [finding["kind"] for finding in changed.findings] == ["mismatch"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        (
            "typed.hlsl",
            "RWBuffer<float> /* out */ y : register(u0);\n"
            "[numthreads(1,1,1)]\nvoid main() { y[0] = 1; }",
            "`RWBuffer<float> y` needs typed buffers",
        ),
        (
            "picture.hlsl",
            "RWTexture2D<float4> y;\n[numthreads(1,1,1)]\nvoid main() { y[uint2(0, 0)] = 1; }",
            "`RWTexture2D<float4> y` needs textures",
        ),
        (
            "picture.wgsl",
            "@group(0) @binding(0) var y: texture_storage_2d<r32float, write>;\n"
            "@compute @workgroup_size(1)\nfn main() { textureStore(y, vec2(0), vec4(1.0)); }",
            "`var y: texture_storage_2d<r32float, write>` needs textures",
        ),
    ],
)
def test_a_skip_names_the_declaration(project, name, text, words):
    with pytest.raises(sk.ShaderkitError) as caught:
        sk.compile_source(project.write(name, f"/* a texture y;\n*/\n{text}\n"), "spirv")
    assert str(caught.value).startswith(f"{name}:3: {words}")


MAIN = "RWStructuredBuffer<float> o;\n[numthreads(1,1,1)] void main()"


def test_statics_start_as_zeros_and_shift_counts_wrap(project):
    text = f"static int z[2], k = 33;\n{MAIN} {{ static float n; o[0] = z[1] + n++ + (2 >> k); }}"
    spec = """
    o = case.output(1)
    case.dispatch("main", groups=1, bind={"o": o})
    case.expect(o, lambda: np.ones(1))
    """
    assert statuses(project.spec("zero.hlsl", text, spec), ["sim"], cases=1) == ["pass"]


@pytest.mark.parametrize(("condition", "word"), [(1, 1), (0, 4)])
def test_an_active_pack_matrix_sets_the_layout(project, condition, word):
    project.write("pack.hlsli", f"#if {condition}\n#pragma pack_matrix( row_major )\n#endif\n")
    text = f"""#include "pack.hlsli"
        struct S {{ float4x4 m; }};
        StructuredBuffer<S> s;
        {MAIN} {{ o[0] = s[0].m[0][1]; }}
    """
    bind = {"o": np.float32([0]), "s": np.arange(16, dtype=np.float32)}
    after = sk.run_kernel(project.write("pack.hlsl", text), groups=1, bind=bind, backend="sim")
    assert after["o"].tolist() == [word]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"float2x2 m;\n#pragma pack_matrix(row_major)\n{MAIN} {{}}", "2: `#pragma pack_matrix`"),
        (f"{MAIN} {{\no[0] = float1x2(1, 2)[0][1]; }}", "3: slang: unavailable features"),
        (f"struct R {{ int s; void f() {{ s++; }} }};\n{MAIN} {{}}", "1: .*needs `.mutating.`"),
        (f"{MAIN} {{ o[0] = (float)o[1].xx;\no[1] = o[0].xx; }}", "3: .*needs a cast"),
        (f"{MAIN} {{ o[0] = -1.#INF + nothing; }}", "2: .*'nothing'.$"),
        (f"{MAIN} {{ o.IncrementCounter(); }}", "2: .*hidden counter"),
    ],
)
def test_what_slang_cannot_do_has_its_line(project, text, words):
    with pytest.raises(sk.ShaderkitError, match=f"^kernel.hlsl:{words}"):
        sk.compile_source(project.write("kernel.hlsl", text), "spirv")


def test_a_literal_that_compilers_disagree_on_gets_a_warning(write):
    text = f"{MAIN} {{ o[0] = (2654435769 * uint(o[0]) >> 29) + 2891336453u + -2147483648; }}"
    (warning,) = build(write("hash.hlsl", text), "spirv").warnings
    assert warning.startswith("2654435769 has 64 bits")


def test_registers_stay_where_no_entry_point_uses_both(write):
    text = """
        RWByteAddressBuffer o : register(u0), q : register(u1);
        ByteAddressBuffer x : register(t0);
        [numthreads(1,1,1)] void a() { o.Store(0, 1); }
        [numthreads(1,1,1)] void b() { q.Store(0, x.Load(0)); }
    """
    resources = build(write("two.hlsl", text), "spirv").resources
    assert {each.names[0]: each.address[1] for each in resources} == {"o": 0, "q": 1, "x": 0}


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("for (int k = 0; k < 2; k++) o[0]++; for (int k = 0; k < 3; k++) o[0]++;", 5),
        ("int i = 7; { for (int i = 0; i < 2; i++) {} o[0] = i; }", 7),
        ("for (int i = 0; i < 2; i++) {} o[0] = i;", 2),
        ("struct S { unsigned int a; }\ns; s.a = __HLSL__ + 2 * __SLANG__; o[0] = s.a;", 1),
        ("int3 v = int3(3, 4, 5) + int(o[0]); o[0] = (uint)v + ((float2)v).y;", 7),
        ("o[0] = ((float2x2)float3x3(1, 2, 3, 4, 5, 6, 7, 8, 9))[1][0];", 4),
    ],
)
def test_it_is_read_as_dxc_reads_it(project, body, result):
    path = project.write("dxc.hlsl", f"{MAIN} {{ {body} }}")
    after = sk.run_kernel(path, groups=1, bind={"o": np.float32([0])}, backend="sim")
    assert after["o"].tolist() == [result]


def test_bounds_drop_a_nan_and_come_in_either_order(project):
    body = "float nan = o[0]; o[0] = saturate(nan) + max(nan, 1.0) + smoothstep(1.0, 0.0, o[1]);"
    spec = """
    o = case.state(np.float32([np.nan, 0]))
    case.dispatch("main", groups=1, bind={"o": o})
    case.expect(o, lambda: np.float32([2, 0]))
    """
    kernel = project.spec("nan.hlsl", f"{MAIN} {{ {body} }}", spec)
    assert statuses(kernel, ["sim", "vulkan"], cases=12) == ["pass"] * 2


def test_unused_samplers_do_not_keep_registers_together(write):
    text = """
        SamplerState s : register(s1);
        Texture2D<float> picture : register(t1);
        RWByteAddressBuffer o : register(u0);
        ByteAddressBuffer x : register(t0);
        [numthreads(1,1,1)] void main() { o.Store(0, x.Load(0)); }
    """
    assert len({each.address for each in build(write("s.hlsl", text), "spirv").resources}) == 2


@pytest.mark.parametrize("suffix", ["hlsl", "slang"])
def test_wave_sizes_are_read_for_each_entry_point(write, suffix):
    text = """
        #define PIN(n) [WaveSize(n)]
        static const uint LEAST = 2 * 8;
        #if 0
        [WaveSize(4)]
        #endif
        [numthreads(1,1,1)] void free() {}
        PIN(32) [numthreads(1,1,1)] void one() {}
        [numthreads(1,1,1), WaveSize(LEAST, 64, 32)] void some() {}
    """
    assert wave_sizes(write(f"w.{suffix}", text)) == {"one": (32,), "some": (16, 32, 64)}


def test_only_the_wave_sizes_are_tried(project):
    text = """
        RWStructuredBuffer<uint> o;
        groupshared uint parts[2];
        [WaveSize(64, 128)] [numthreads(128,1,1)] void main(uint t : SV_GroupIndex) {
            uint sum = WaveActiveSum(1u);
            if (t < 2) parts[t] = 0;
            GroupMemoryBarrierWithGroupSync();
            if (WaveIsFirstLane()) parts[t / WaveGetLaneCount()] = sum;
            GroupMemoryBarrierWithGroupSync();
            if (t == 0) o[0] = parts[0] + parts[1];
        }
    """
    spec = """
    o = case.output(1, "uint32")
    case.dispatch("main", groups=1, bind={"o": o})
    case.expect(o, lambda: np.uint32([128]))
    """
    pinned = project.spec("sum.hlsl", text, spec)
    assert statuses(pinned, ["sim"], cases=2) == ["pass"]
    assert "[WaveSize]" in validate(pinned, "vulkan", cases=1).reason
    assert project.run("check", "sum.hlsl").findings == []
    wider = project.spec("sum.hlsl", text.replace("64, 128", "32, 64"), spec)
    assert {each.subgroup_sizes for each in validate(wider, "sim", cases=2).findings} == {(32,)}
