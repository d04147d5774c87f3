"""`compile --verify`: wrong passes are planted, and right translations must not be flagged."""

import json

import pytest
from click.testing import CliRunner

from shaderkit.cli import main
from shaderkit.compile.lower.manager import of_editor
from shaderkit.compile.lower.pipelines import PIPELINES
from shaderkit.spirv import graph

MIXED = """\
#version 450
layout(local_size_x = 16) in;
layout(push_constant) uniform P { uint n; uint stride; float scale; } p;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer K { int k[]; };
layout(binding = 2) buffer Y { float y[]; };
layout(binding = 3) buffer Z { int z[]; };
shared float tile[16];
void main() {
    uint i = gl_GlobalInvocationID.x, t = gl_LocalInvocationIndex;
    tile[t] = x[i + p.stride];
    barrier();
    if (i >= p.n) return;
    y[i] = fma(tile[15 - t], p.scale, 0.123) + (x[i] > 1.0 ? 4.0 : 0.0) + gl_NumWorkGroups.x;
    z[i] = (k[i] >> 3) ^ (k[i] < 5 ? 1 : 2);
}
"""
WGSL = """\
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
var<workgroup> parts: array<u32, 16>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
    parts[id.x % 8] = x[id.x] >> x[id.x + 1];
    workgroupBarrier();
    y[id.x] = (parts[id.x % 8] + parts[12]) / x[id.x];
}
"""


@pytest.fixture
def verify(project):
    def run(name, text, *targets):
        project.write(name, text)
        flags = [word for target in targets for word in ("-t", target)]
        done = CliRunner().invoke(main, ["compile", name, "--verify", "--json", "r.json", *flags])
        results = json.loads((project.root / "r.json").read_text())["results"]
        assert done.exit_code == any(each["verified"] is False for each in results), done.output
        return results

    return run


def test_every_target_that_can_be_read_back_is_verified(verify):
    *read, metal = verify("k.comp", MIXED, "spirv", "wgsl", "wgsl-naga", "glsl", "hlsl", "msl")
    assert [(each["verified"], each["reason"]) for each in read] == [(True, None)] * 5
    assert (metal["status"], metal["verified"]) == ("pass", None)
    assert "Metal" in metal["reason"]


def test_hlsl_is_read_back_in_direct3d_s_layout(verify):
    text = """
        struct P { m: mat3x3f, v: vec3f }
        @group(0) @binding(0) var<uniform> p: P;
        @group(0) @binding(1) var<storage, read_write> y: array<vec3f, 2>;
        @compute @workgroup_size(1) fn main() { y[0] = p.m * p.v; y[1] = p.v; }
    """
    assert [each["verified"] for each in verify("k.wgsl", text, "hlsl")] == [True]


def test_loose_uniforms_are_told_from_blocks(verify):
    text = """
        layout(local_size_x = 8) in;
        uniform int n; layout(binding = 0) uniform B { float scale; };
        layout(binding = 0) buffer Y { float y[]; };
        void main() { if (gl_LocalInvocationIndex < n) y[gl_LocalInvocationIndex] *= scale; }"""
    assert [each["verified"] for each in verify("k.comp", text, "spirv", "glsl")] == [True] * 2


def swapping(old, new):
    def edit(editor):
        next(inst for inst in graph.body(editor.module) if inst.op == old).op = new

    return edit


def nudging_a_constant(editor):
    for inst in editor.module.globals:
        if inst.op == "Constant" and inst.args == [0x3DFBE76D]:  # 0.123
            inst.args = [0x3DFC0000]  # as float16 has it


def dropping_barriers(editor):
    for block in (block for function in editor.module.functions for block in function.blocks):
        block.instructions = [inst for inst in block.instructions if inst.op != "ControlBarrier"]


def swapping_fields(editor):
    for inst in editor.module.decorations:
        if inst.args[2:3] == ["Offset"] and editor.name(inst.args[0]) == "P" and inst.args[3] < 8:
            inst.args[3] = 4 - inst.args[3]


@pytest.mark.parametrize(
    ("target", "edit", "line"),
    [
        ("wgsl", swapping("FAdd", "FSub"), 14),
        ("hlsl", swapping("BitwiseXor", "BitwiseOr"), 15),
        ("spirv", swapping("FOrdGreaterThan", "FOrdGreaterThanEqual"), 14),
        ("spirv", swapping("ShiftRightArithmetic", "ShiftRightLogical"), 15),
        ("spirv", swapping("SLessThan", "ULessThan"), 15),
        ("spirv", swapping("UGreaterThanEqual", "UGreaterThan"), 9),
        ("spirv", nudging_a_constant, 14),
        ("spirv", dropping_barriers, 9),
        ("spirv", swapping_fields, 14),
    ],
)
def test_a_wrong_pass_is_a_mismatch_that_names_it(verify, plant_pass, target, edit, line):
    plant_pass(target, of_editor("planted", edit))
    (result,) = verify("k.comp", MIXED, target)
    (finding,) = result["findings"]
    assert (result["verified"], finding["kind"], finding["line"]) == (False, "mismatch", line)
    assert "It goes wrong in the pass planted." in finding["message"]


def test_a_loop_s_later_trips_are_compared(verify, plant_pass):
    text = """
        layout(local_size_x = 256) in;
        layout(push_constant) uniform P { uint n; };
        layout(binding = 0) buffer Y { uint y[]; };
        void main() { for (uint i = gl_LocalInvocationIndex; i < n; i += 256) y[i] = i; }"""
    plant_pass("spirv", of_editor("planted", swapping("IAdd", "ISub")))
    assert verify("k.comp", text, "spirv")[0]["verified"] is False


def forgetting_to_zero(editor):
    for variable in editor.variables("Workgroup"):
        del variable.args[1:]


@pytest.mark.parametrize("name", ["zero-workgroup-memory", "wrap-shift-counts", None])
def test_a_lost_promise_of_wgsl_is_a_mismatch(verify, plant_pass, name):
    """The simulator gives the very same numbers without these passes."""
    plant_pass("spirv", of_editor("forget", forgetting_to_zero))
    PIPELINES["spirv"] = [step for step in PIPELINES["spirv"] if step.name != name]
    assert verify("k.wgsl", WGSL, "spirv")[0]["verified"] is (name is None)


def test_wgsl_s_wider_domains_are_no_mismatch(verify):
    text = WGSL.replace("/ x[id.x];", "+ bitcast<u32>(log(f32(x[id.x] % 2)));")
    assert [each["verified"] for each in verify("k.wgsl", text, "glsl", "hlsl")] == [True] * 2


def kernel(body):
    return f"""\
        layout(local_size_x = 16) in;
        layout(binding = 0) readonly buffer X {{ float x[]; }};
        layout(binding = 1) buffer Y {{ float y[]; }};
        layout(binding = 2) buffer C {{ uint count; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; float a[4] = {{1, 2, 3, 4}};
        {body}
        }}"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("if (x[i] == 7.0 && x[i] == 8.0) y[i] = 1;", "it wrote nothing"),
        ("y[i] = x[i] + uintBitsToFloat(0x7FC00000u);", "`y` was NaN or undefined"),
        ("y[i] = 1; if (x[i] == 7.0 && x[i] == 8.0) {" + "\ny[i] += x[i];" * 9 + "}", "only"),
    ],
)
def test_launches_that_show_too_little_verify_nothing(verify, body, reason):
    (result,) = verify("k.comp", kernel(body), "spirv")
    assert (result["status"], result["verified"]) == ("pass", None)
    assert reason in result["reason"]


def test_what_the_source_leaves_open_is_no_mismatch(verify):
    body = """
        float unset;
        y[i] = fma(x[i], x[i + 1], -x[i] * x[i + 1]) + mod(x[i], 0.3) + smoothstep(-2, 2, x[i]);
        y[i + 100] = a[i] + float(uint(x[i] * 3.0) % i);
        y[i + 200] = unset;
        y[300] = x[i];
        y[400 + atomicAdd(count, 1) % 64] = i;
    """
    results = verify("k.comp", kernel(body), "wgsl", "hlsl")
    assert [(each["verified"], each["reason"]) for each in results] == [(True, None)] * 2
