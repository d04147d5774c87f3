"""Specs that derive from the subgroup size, tabulate variants, and leave out what is unused."""

import json

import numpy as np
import pytest

import shaderkit as sk
from support import SHADER, kinds, statuses, validate

PLAIN = """
    x, y = case.random(n), case.output(n)
    case.dispatch(groups=-(-n // 64), bind={"x": x, "y": y, "n": n})
"""
ROW_SUMS = """\
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = SK_SUBGROUP_SIZE) in;
layout(binding = 0) readonly buffer X { uint x[]; };
layout(binding = 1) writeonly buffer Y { uint y[]; };
void main() {
    uint sum = subgroupAdd(TERM);
    if (subgroupElect()) { y[gl_WorkGroupID.x] = sum + gl_SubgroupSize - SK_SUBGROUP_SIZE; }
}
"""
ROWS = """
    x, y = case.random((n, case.subgroup_size), "uint32", high=99), case.output(n, "uint32")
    case.dispatch(groups=n, bind={"x": x, "y": y})
    case.expect(y, lambda x: x.sum(1), x)
"""
TERM = "x[gl_GlobalInvocationID.x]"


def test_a_spec_is_planned_for_each_subgroup_size(project):
    spec = project.spec("rows.comp", ROW_SUMS.replace("TERM", TERM), ROWS)
    assert statuses(spec, ["sim", "vulkan"], cases=2) == ["pass"] * 2
    run = project.run("compile", spec, "-t", "spirv")
    assert [each["variant"]["SK_SUBGROUP_SIZE"] for each in run.results] == [4, 8, 16, 32, 64, 128]


def test_a_fault_at_some_sizes_shrinks_and_replays(project):
    text = ROW_SUMS.replace(
        "TERM", f"gl_SubgroupInvocationID < 32 || gl_WorkGroupID.x < 4 ? {TERM} : 0"
    )
    project.spec("rows.comp", text, ROWS, 'examples=[{"n": 9}]')
    (finding,) = project.run("validate", ".", "-b", "sim", "--seed", 1, "--cases", 4).findings
    assert (finding["shape"], finding["subgroup_sizes"]) == ({"n": 5}, [64, 128])
    (again,) = project.run(*finding["replay"].split()[1:]).findings
    assert again["message"] == finding["message"]


def test_a_shader_gets_the_size_although_its_spec_does_not_ask(project):
    body = """
        y = case.output(1, "uint32")
        case.dispatch(groups=1, bind={"y": y})
        case.expect(y, lambda: [0])
    """
    spec = project.spec("rows.comp", ROW_SUMS.replace("TERM", "0u"), body)
    assert statuses(spec, ["sim", "vulkan"], cases=2) == ["pass"] * 2


def test_a_spec_may_refuse_sizes_and_is_held_to_the_group_limit_at_each(project):
    text, refusing = ROW_SUMS.replace("TERM", TERM), "\n    case.assume(case.subgroup_size > 64)"
    simulated, real = statuses(project.spec("rows.comp", text, refusing + ROWS), ["sim", "vulkan"])
    assert (simulated, real.status) == ("pass", "skip")
    wide = ROWS.replace("groups=n", "groups=n if case.subgroup_size > 4 else 70_000")
    (finding,) = validate(project.spec("rows.comp", text, wide), "sim", cases=1).findings
    assert finding.kind == "limit"
    assert "at subgroup size 4" in finding.message


def test_rows_set_several_defines_at_once(project):
    rows = '{"kind": {"double": {"BY": 2, "PLUS": 0}, "shifted": {"BY": 1, "PLUS": 3}}}'
    body = f"""{PLAIN}
    by, plus = {{"double": (2, 0), "shifted": (1, 3)}}[case.variant["kind"]]
    assert (by, plus) == (case.variant["BY"], case.variant["PLUS"])
    case.expect(y, lambda x: by * x + plus, x)
    """
    text = SHADER.replace("BODY", "let kind = x[i]; y[i] = BY * kind + PLUS;")
    results = sk.validate_kernel(
        project.spec("rows.wgsl", text, body, f"variants={rows}"), backends=["sim"], cases=2
    )
    assert [(each.variant, each.status) for each in results] == [
        ({"kind": "double"}, "pass"),
        ({"kind": "shifted"}, "pass"),
    ]


@pytest.mark.parametrize(
    ("variants", "words"),
    [
        ({"t": {"a": {"A": 1, "B": 2}, "b": {"A": 3}}}, r"\['t'\]\['b'\] lacks B.*\"B\": None"),
        ({"t": {"a": [1]}}, "a dict of defines"),
        ({"t": {"a": {"A": 1}}, "A": [1]}, "both set A"),
        ({"t": {}}, "must be a list"),
    ],
)
def test_a_bad_table_is_refused(variants, words):
    with pytest.raises(sk.ShaderkitError, match=words):
        sk.kernel("x.wgsl", variants=variants)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("by.wgsl", "override BY: f32 = 1.0;\n" + SHADER.replace("BODY", "y[i] = BY * x[i];")),
        (
            "by.hlsl",
            """\
            [[vk::constant_id(0)]] const uint BY = 1;
            StructuredBuffer<float> x;
            RWStructuredBuffer<float> y;
            cbuffer n { uint count; };
            [numthreads(64, 1, 1)]
            void main(uint3 i : SV_DispatchThreadID) { if (i.x < count) y[i.x] = BY * x[i.x]; }
            """,
        ),
        (
            "by.comp",
            """\
            #version 450
            layout(local_size_x = 64) in;
            layout(constant_id = 3) const uint BY = 1;
            layout(binding = 0) readonly buffer X { float x[]; };
            layout(binding = 1) buffer Y { float y[]; };
            layout(push_constant) uniform n { uint count; };
            void main() { uint i = gl_GlobalInvocationID.x; if (i < count) y[i] = BY * x[i]; }
            """,
        ),
    ],
)
def test_a_variant_sets_the_constant_of_its_name(project, name, text):
    body = PLAIN + '    case.expect(y, lambda x: case.variant["BY"] * x, x)'
    spec = project.spec(name, text, body, 'variants={"BY": [2, 5]}')
    assert statuses(spec, ["sim", "wgpu"], cases=1) == ["pass"] * 4
    assert project.run("compile", spec, "-t", "spirv", "-o", "out").code == 0
    reflected = (json.loads(path.read_text()) for path in sorted(project.root.glob("out/*.json")))
    constants = (each["targets"]["spirv"]["constants"][0] for each in reflected)
    assert [each.get("value", each["default"]) for each in constants] == [2, 5]


BRAIN = """\
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;
fn scaled(bits: u32) -> u32 {
    return (bitcast<u32>(bitcast<f32>(bits << 16u) * BY) + 0x8000u) >> 16u;
}
@compute @workgroup_size(1)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if (id.x > LAST) { return; }
    y[id.x] = scaled(x[id.x]) | (scaled(x[id.x] >> 16u) << 16u);
}
"""


@pytest.mark.parametrize(
    ("by", "last", "precision", "found"),
    [
        (1.1, 999, None, []),
        (1.17, 999, None, ["mismatch"]),
        (1.1, 1, None, ["unwritten"]),
        (1.14, 999, "bfloat16", []),
    ],
)
def test_bfloat16_is_drawn_poisoned_and_compared(project, by, last, precision, found):
    body = f"""
        def reference(x):
            assert x.dtype == np.float64
            return 1.1 * x
        x, y = case.random(2 * n, "bfloat16", low=-900.5), case.output(2 * n, "bfloat16")
        case.dispatch(groups=n, bind={{"x": x, "y": y}})
        case.expect(y, reference, x, precision={precision!r})
    """
    spec = project.spec("brain.wgsl", BRAIN, body, f'defines={{"BY": {by}, "LAST": {last}}}')
    result = validate(spec, "vulkan", cases=12)
    assert (kinds(result), result.reason) == (found, None)


def test_bfloat16_takes_bounds_and_special_values():
    drawn = sk.Case(2, {}).random(500, "bfloat16", low=0.1, high=0.7, special=[np.inf])
    finite = drawn[np.isfinite(drawn)].astype(float)
    assert drawn.dtype.name == "bfloat16"
    assert 0.1 <= finite.min() < finite.max() <= 0.7 < len(finite) < 500


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "fields.wgsl",
            """\
            struct Inner { idle: u32, used: u32 }
            struct Params { spare: vec4<f32>, inner: Inner, @align(16) other: u32 }
            @group(0) @binding(0) var<uniform> p: Params;
            @group(0) @binding(1) var<storage, read_write> y: array<u32>;
            fn pick(whole: Params) -> Inner { return whole.inner; }
            @compute @workgroup_size(1) fn main() { var copy = p; y[0] = pick(copy).used; }
            @compute @workgroup_size(1) fn second() { y[0] = p.other; }
            """,
        ),
        (
            "fields.slang",
            """\
            struct Inner { uint idle; uint used; }
            struct Params { float4 spare; Inner inner; uint other; }
            ConstantBuffer<Params> p;
            RWStructuredBuffer<uint> y;
            Inner pick(Params whole) { return whole.inner; }
            [numthreads(1, 1, 1)] void main() { Params copy = p; y[0] = pick(copy).used; }
            """,
        ),
    ],
)
def test_only_a_field_that_is_never_read_may_be_left_out(project, name, text):
    def run(fields):
        bind = {"p": fields, "y": np.zeros(1, np.uint32)}
        return sk.run_kernel(project.write(name, text), groups=1, bind=bind)["y"][0]

    assert run({"inner": {"used": 7}}) == 7
    with pytest.raises(sk.ShaderkitError, match=r"p\.inner needs a value for 'used';"):
        run({"inner": {"idle": 7}})
    with pytest.raises(sk.ShaderkitError, match="p needs a value for 'inner';"):
        run({})


def test_without_a_comparison_the_other_findings_apply(project):
    def result(line, options="compare=False"):
        return validate(
            project.spec("any.wgsl", SHADER.replace("BODY", line), PLAIN, options), "sim", cases=2
        )

    passed = result("y[i] = x[i];")
    assert passed.status == "pass"
    assert ["values were not compared" in each for each in passed.warnings] == [True]
    assert kinds(result("y[i] = x[i + 1u];")) == ["out-of-bounds"]
    assert "compare=False" in result("y[i] = x[i];", "").reason
