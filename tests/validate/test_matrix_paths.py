"""Which of a kernel's paths a backend takes: that with cooperative matrices, or the plain one."""

import pytest

from sim.matrices import needs_matrices

pytestmark = needs_matrices

SHADER = """\
#version 450
#extension GL_KHR_cooperative_matrix : enable
#extension GL_NV_cooperative_matrix2 : enable
#extension GL_KHR_memory_scope_semantics : enable
#extension GL_KHR_shader_subgroup_basic : enable
layout(local_size_x = {threads}) in;
layout(binding = 0) readonly buffer X {{ float x[]; }};
layout(binding = 1) writeonly buffer Y {{ float y[]; }};
#define Tile coopmat<float, gl_ScopeSubgroup, {rows}, 16, gl_MatrixUseAccumulator>
float twice(const uint row, const uint column, const float value) {{ return 2 * value; }}
void main() {{
    uint start = gl_WorkGroupID.x * {rows} * 16;
#if {condition}
    if (gl_SubgroupID != 0) return;
    Tile m;
    coopMatLoad(m, x, start, 16, gl_CooperativeMatrixLayoutRowMajor);
    {matrix}
    coopMatStore(m, y, start, 16, gl_CooperativeMatrixLayoutRowMajor);
#else
    for (uint i = gl_LocalInvocationIndex; i < {rows} * 16; i += {threads}) {{
        {plain}
    }}
#endif
}}
"""
SPEC = """\
import shaderkit as sk

@sk.kernel("k.comp", shapes={{"n": sk.dim(1, 3)}})
def k(case, n):
    x, y = case.random((n, {rows}, 16)), case.output((n, {rows}, 16))
    case.dispatch(groups=n, bind={{"x": x, "y": y}})
    case.expect(y, lambda x: 2 * x, x)
"""
PARTS = {
    "threads": 128,
    "rows": 16,
    "condition": "SK_COOPERATIVE_MATRIX",
    "matrix": "m = m + m;",
    "plain": "y[start + i] = 2 * x[start + i];",
}
PER_ELEMENT = "coopMatPerElementNV(m, m, twice);"


def write(project, **parts):
    project.write("shaders/k.comp", SHADER.format(**PARTS | parts))
    project.write("shaders/k_spec.py", SPEC.format(**PARTS | parts))


def validate(project, *backends, cases=6, **parts):
    write(project, **parts)
    chosen = [word for name in backends for word in ("-b", name)]
    return project.run("validate", *chosen, "--cases", cases, "--seed", 1)


@pytest.mark.parametrize("cases", [1, 6])
def test_the_simulator_runs_both_paths(project, cases):
    (result,) = validate(project, "sim", cases=cases).results
    assert (result["status"], result["warnings"], result["coverage"]["missed"]) == ("pass", [], [])

    (finding,) = validate(project, "sim", cases=cases, matrix="m = m + m + m;").findings
    assert (finding["kind"], finding["condition"]) == ("mismatch", None)

    (project.root / "shaderkit-failures.json").unlink()
    (finding,) = validate(project, "sim", cases=cases, plain="y[i % 2] = x[start + i];").findings[
        :1
    ]
    assert finding["condition"] == "no cooperative matrices"
    replayed = project.run(*finding["replay"].split()[1:])
    assert finding["kind"] in [each["kind"] for each in replayed.findings]


def test_a_plain_path_must_compile_unless_it_says_that_there_is_none(project):
    assert validate(project, "sim", plain="\n#error it needs matrices").code == 0
    (finding,) = validate(project, "sim", plain="y[start + i] = z;").findings
    assert (finding["kind"], finding["line"]) == ("compile", 21)


def test_a_fault_of_the_plain_path_is_not_blamed_on_a_translation(project):
    run = validate(project, "sim", "vulkan", "wgpu", plain="y[start + i] = 3 * x[start + i];")
    assert [result["status"] for result in run.results] == ["fail", "pass", "fail"]
    for finding in run.findings:
        assert "the fault is in the source" in finding["diagnosis"]


@pytest.mark.parametrize(
    ("parts", "reason"),
    [({"rows": 3}, "a 3 × 16 cooperative matrix (float32"), ({"threads": 6}, "full subgroups")],
)
def test_what_a_device_cannot_run_takes_the_plain_path_or_is_a_skip(project, parts, reason):
    (result,) = validate(project, "vulkan", cases=1, **parts).results
    assert result["status"] == "pass"
    assert any("only its plain path ran" in text and reason in text for text in result["warnings"])

    (result,) = validate(project, "vulkan", cases=1, condition=1, **parts).results
    assert result["status"] == "skip"
    assert reason in result["reason"]


def test_the_simulator_names_the_extension_that_it_lacks(project):
    (result,) = validate(project, "sim", cases=1, matrix=PER_ELEMENT).results
    assert result["status"] == "pass"
    assert any("NV_cooperative_matrix2" in text for text in result["warnings"])

    run = validate(project, "sim", "vulkan", cases=1, matrix=PER_ELEMENT, condition=1)
    assert [result["status"] for result in run.results] == ["skip", "pass"]
    assert "NV_cooperative_matrix2" in run.results[0]["reason"]
    assert "note: races and overruns went unchecked in k, which `sim` skipped" in run.out


def test_mutants_are_planted_in_both_paths(project):
    write(project)
    project.write("pyproject.toml", "[tool.shaderkit]\ncases = 3")
    spec = project.root / "shaders/k_spec.py"
    spec.write_text(spec.read_text().replace("x: 2 * x, x)", "x: 2 * x, x, atol=1e30)"))
    (result,) = project.run("mutate", "--seed", 1).results
    survivors = {(each["line"], each["change"]) for each in result["survived"]}
    assert {(16, "row-major became column-major"), (21, "`*` became `/`")} <= survivors
    assert not any(change == "the store was dropped" for _, change in survivors)


ADDRESSED = """\
#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 128) in;
layout(buffer_reference) buffer Floats { vec4 v[]; };
layout(push_constant) uniform P { Floats x; Floats y; } p;
layout(binding = 0) readonly buffer Z { float z[]; };
void main() {
    if (gl_SubgroupID != 0) return;
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> m, n;
    coopMatLoad(m, p.x.v, START, 4, gl_CooperativeMatrixLayoutColumnMajor);
    coopMatLoad(n, z, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatStore(m + n, p.y.v, 0, 4, gl_CooperativeMatrixLayoutRowMajor);
}
"""


def test_matrices_through_addresses_and_views(project):
    project.write("shaders/k.comp", ADDRESSED)
    spec = """\
        import shaderkit as sk

        @sk.kernel("k.comp", variants={"START": [0, 1]})
        def k(case):
            x, z, y = case.random((16, 16)), case.random((2, 16, 16)), case.output((2, 16, 16))
            case.dispatch(groups=1, bind={"p": {"x": x, "y": y[1]}, "z": z[1]})
            case.expect(y[1], lambda x, z: x.T + z[1], x, z)
        """
    project.write("shaders/k_spec.py", spec)
    assert project.run("validate", "-k", "k[START=0]", "-b", "vulkan", "--cases", 1).code == 0
    inside, past = project.run("validate", "-b", "sim", "--cases", 1).results
    assert inside["status"] == "pass"
    assert [(each["kind"], each["line"]) for each in past["findings"]] == [("out-of-bounds", 13)]

    shifted = '"z": case.state(case.random((258,)))[2:]'
    project.write("shaders/k_spec.py", spec.replace('"z": z[1]', shifted))
    (finding,) = project.run("validate", "-k", "k[START=0]", "-b", "sim", "--cases", 1).findings
    assert (finding["line"], "8 bytes past an aligned address" in finding["message"]) == (14, True)


def test_a_profile_decides_the_path(project):
    write(project, matrix="m = m + m + m;")
    assert project.run("validate", "-b", "sim", "--cases", 1, "--profile", "apple").code == 0
    assert project.run("validate", "-b", "sim", "--cases", 1, "--profile", "nvidia").code == 1
