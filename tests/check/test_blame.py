"""What `check` lays to the shader, and what to its host."""

import json
import re
from pathlib import Path

import pytest

from shaderkit.model.source import Source
from shaderkit.profiles.profile import load
from shaderkit.validate.bare.shader import BareShader, check_shader
from support import BINDING, FAULTS, REPOSITORY

HERE = Path(__file__).parent
DEFINES = {"THREADS": 64, "TILE": 16, "BLOCK": 64}
FOUND = {
    "absent_lane": "undefined",
    "early_return": "divergent-barrier",
    "scratch_reuse": "race",
    "subgroup_32": "uninitialized",
    "uninit_shared": "uninitialized",
    "wide_shift": "undefined",
}


def checked(path, defines=None, constants=None, profiles=()):
    source = Source(path, defines or {})
    shader = BareShader(
        source, constants or {}, list(map(load, profiles)), 0, ["shaderkit", "check"]
    )
    return list(check_shader(shader, lambda text: None))


def needed(path):
    return {name: x for name, x in DEFINES.items() if f"const {name}" not in path.read_text()}


def found(results):
    return sorted((each.line, each.kind) for result in results for each in result.findings)


def marked(path):
    lines = enumerate(path.read_text().split("\n"), 1)
    return [(n, match[1]) for n, line in lines if (match := re.search(r". // ([a-z-]+)$", line))]


def test_wgsl_kernels_get_the_findings_that_they_are_marked_with():
    results = checked(HERE / "kernels.wgsl")
    assert found(results) == marked(HERE / "kernels.wgsl")
    assert not any(result.coverage.missed for result in results if result.kernel != "never_ends")
    notes = {result.kernel: " ".join(result.notes) for result in results}
    assert "with p.n=288, but not with p.n=" in notes["capped_rows"]
    assert "changed no result" in notes["dropped_race"]
    assert "changed no result" in notes["rewritten_alike"]
    assert "with groups.x=2, but not with groups.x=1" in notes["one_workgroup"]
    assert notes["same_value"] == notes["dropped_overrun"] == ""
    by_size = next(result for result in results if result.kernel == "slots_for_32")
    assert by_size.findings[0].subgroup_sizes == (4, 8, 16)


def test_glsl_kernels_get_the_findings_that_they_are_marked_with():
    path = HERE / "kernels.comp"
    results = [checked(path, {"KERNEL": number})[0] for number in range(15)]
    assert found(results) == marked(path)
    assert {result.status for result in results} == {"pass", "fail"}
    assert "but not with SLOTS=64" in results[6].notes[0]


def test_a_constant_that_is_given_is_not_second_guessed():
    results = checked(HERE / "kernels.comp", {"KERNEL": 6}, {"SLOTS": 32})
    assert [kind for _, kind in found(results)] == ["out-of-bounds"]


@pytest.mark.parametrize(
    ("layout", "body", "verdict"),
    [
        ("x_id = 0, local_size_y_id = 1", "s[l.x] = y[l.x]; barrier(); y[l.x] = s[0];", "pass"),
        ("x_id = 0, local_size_y_id = 1", "s[l.x] = y[l.x]; y[l.x] = s[0];", "fail"),
        (
            "x_id = 0, local_size_y_id = 1",
            "s[l.y * 32 + l.x] = 1; barrier(); y[0] = s[63];",
            "pass",
        ),
        ("x_id = 0", "float sum = subgroupAdd(y[l.x + 1]); if (l.x == 0) y[0] = sum;", "pass"),
        ("", "s[l.x] = y[l.x]; barrier(); y[l.x] = s[63 - l.x];", "skip"),
    ],
)
def test_a_workgroup_size_that_the_host_sets(project, layout, body, verdict):
    text = f"""#extension GL_KHR_shader_subgroup_arithmetic : require
        {layout and f"layout(local_size_{layout}) in;"}
        layout(binding = 0) buffer Y {{ float y[]; }};
        shared float s[64];
        void main() {{ uvec3 l = gl_LocalInvocationID; {body} }}"""
    assert [each.status for each in checked(project.write("k.comp", text))] == [verdict]


def test_profiles_and_stated_sizes_narrow_the_subgroup_sizes():
    path = FAULTS / "subgroup_32" / "faulty.comp"
    assert not found(checked(path, DEFINES, profiles=["nvidia"]))
    assert checked(path, DEFINES, profiles=["amd"])[0].findings[0].subgroup_sizes == (64,)
    assert not found(checked(path, {"THREADS": "(2 * WARP_SIZE)", "WARP_SIZE": "32u"}))


@pytest.mark.parametrize("name", FOUND)
def test_a_fault_of_the_corpus_is_found(name):
    (result,) = checked(next((FAULTS / name).glob("faulty.*")), DEFINES)
    (finding,) = result.findings
    lines = json.loads((FAULTS / name / "expected.json").read_text())["lines"]
    assert finding.kind == FOUND[name]
    assert finding.line in (lines or [finding.line])


def test_a_dimension_past_a_cap_is_a_note_with_the_values():
    (result,) = checked(FAULTS / "workgroup_overrun" / "faulty.wgsl")
    assert result.status == "pass"
    assert re.search(
        r"faulty.wgsl:19 with cols=288, but not with cols=8: .*`kept`", result.notes[0]
    )


def test_a_profiles_limits_are_findings():
    faulty, clean = (FAULTS / "workgroup_budget" / f"{name}.wgsl" for name in ("faulty", "clean"))
    (finding,) = checked(faulty, profiles=["webgpu"])[0].findings
    assert (finding.kind, finding.profile) == ("limit", "webgpu")
    assert not found(checked(clean, profiles=["webgpu"]))


def test_a_limit_has_a_line_in_slang_too_and_a_missing_macro_has_one(project):
    text = 'RWStructuredBuffer<uint> y;\n[shader("compute")] [numthreads(SIZE, 1, 1)]\n'
    path = project.write("wide.slang", text + "void main(uint t : SV_GroupIndex) { y[t] = t; }")
    assert found(checked(path, {"SIZE": 128}, profiles=["mali"])) == [(3, "limit")]
    assert checked(path)[0].reason.startswith("wide.slang:2: ")


def test_no_correct_shader_is_flagged():
    correct = (REPOSITORY / "tests" / "correct").glob("*/*")
    paths = [*FAULTS.glob("*/clean.*"), *(p for p in correct if p.suffix in (".wgsl", ".comp"))]
    paths.remove(BINDING / "walk.comp")  # no made-up launch of it ends, which takes long to tell
    results = [result for path in paths for result in checked(path, needed(path))]
    assert [each.title for each in results if each.status != "pass"] == []
