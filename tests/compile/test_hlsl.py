"""HLSL as a source, and the skips for what is no buffer."""

import pytest

import shaderkit as sk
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
