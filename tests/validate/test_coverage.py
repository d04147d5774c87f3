"""Lines that never ran: in the results, the terminal, LCOV and HTML."""

import json

import pytest

from support import Project

COMMON = """\
float rare(float v) {
    float w = v * 3.0;
    return w - v;
}
float unused(float v) {
    return v * 9.0;
}
#define DOUBLE(v) \\
    (2.0 * (v))
"""
GLSL = """\
#version 450
#extension GL_GOOGLE_include_directive : require
#include "../common.glsl"
layout(local_size_x = 64) in;
layout(constant_id = 0) const bool SLOW = false;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Push { uint n; } push;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= push.n) return;
    float v = DOUBLE(x[i]);
    if (push.n > 1000u) {
        v = rare(x[i]);
        // no code
        v = DOUBLE(v) * 0.5;
    }
    if (push.n > LEAST) {
        v = x[i] + x[i];
    }
    if (SLOW) {
        v = v * 1.0 + 0.0;
    }
#if LEAST == 0
    v = -v;
#endif
    y[i] = v;
}
"""
SLANG = """\
import rare;
StructuredBuffer<float> x;
RWStructuredBuffer<float> y;
struct Push { uint n; };
[[vk::push_constant]] ConstantBuffer<Push> push;
[shader("compute")] [numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= push.n) return;
    y[id.x] = 2.0 * x[id.x];
    if (push.n > LEAST)
        y[id.x] = rare(x[id.x]);
}
"""
SPEC = """\
import shaderkit as sk

@sk.kernel("NAME.comp", name="NAME", shapes={"n": sk.dim(1, TOP)}, variants={"LEAST": [9, 5000]})
def spec(case, n):
    x, y = case.random((n,)), case.output((n,))
    case.dispatch(groups=-(-n // 64), bind={"x": x, "y": y, "push": {"n": n}})
    case.expect(y, lambda x: 2 * x, x)
"""


def add_kernel(project, name, top):
    project.write("gpu/shaders/common.glsl", COMMON)
    project.write(f"gpu/shaders/{name}/{name}.comp", GLSL)
    spec = SPEC.replace("NAME", name).replace("TOP", str(top))
    project.write(f"gpu/shaders/{name}/{name}_spec.py", spec)


@pytest.fixture
def gpu(project):
    """A project in a folder of a repository."""
    add_kernel(project, "small", 99)
    project.git("init")
    return Project(project.root / "gpu")


def missed(result):
    return [(each["file"].split("/")[-1], each["line"]) for each in result["coverage"]["missed"]]


def records(path):
    """By file: for each line, its count. The totals must agree."""
    files = {}
    for record in path.read_text().split("end_of_record\n")[:-1]:
        _, name, *lines, found, hit = record.splitlines()
        counts = dict(map(int, line.removeprefix("DA:").split(",")) for line in lines)
        assert (found, hit) == (f"LF:{len(counts)}", f"LH:{sum(counts.values())}")
        assert files.setdefault(name.removeprefix("SF:"), counts) is counts
    return files


def test_missed_lines_are_the_authors_and_switched_off_code_is_not_missed(gpu):
    run = gpu.run("validate", "-b", "sim", "-b", "vulkan", "--cases", 6, "--lcov", "lcov.info")
    often, real, seldom, _ = run.results
    never = [("common.glsl", 2), ("common.glsl", 3), ("small.comp", 14), ("small.comp", 16)]
    assert (run.code, real["coverage"]) == (0, None)
    assert (missed(often), missed(seldom)) == (never, [*never, ("small.comp", 19)])
    assert often["coverage"].keys() == {"lines", "missed"}
    ran = often["covered_lines"]["shaders/small/small.comp"]
    assert often["coverage"]["lines"] == len(ran) + len(never)
    assert {10, 11, 12, 13, 18, 19, 27} <= set(ran)
    assert not {22, 25} & set(ran)

    assert "never ran: shaders/common.glsl:2-3; shaders/small/small.comp:14-16\n" in run.out
    assert "but not in [LEAST=5000]: shaders/small/small.comp:19\n" in run.out
    assert records(gpu.root / "lcov.info") == {
        "gpu/shaders/common.glsl": {2: 0, 3: 0},
        "gpu/shaders/small/small.comp": dict.fromkeys(ran, 1) | {14: 0, 16: 0},
    }


def test_shards_merge_to_the_whole_runs_coverage(project, gpu):
    add_kernel(project, "large", 2000)
    options = ("validate", "-b", "sim", "--cases", 6, "--seed", 1)
    whole = gpu.run(*options, "--lcov", "whole.info")
    assert "large: ran in other variants" in whole.out and "large: 0 of" not in whole.out
    for shard in (1, 2):
        gpu.run(*options, "--shard", f"{shard}/2", "--json", f"{shard}.json")
    (gpu.root / "shaders/common.glsl").unlink()
    merged = gpu.run("merge", "2.json", "1.json", "--lcov", "merged.info", "--html", "r.html")
    assert records(gpu.root / "merged.info") == records(gpu.root / "whole.info")
    assert records(gpu.root / "merged.info")["gpu/shaders/common.glsl"] == {2: 1, 3: 1}
    assert "small.comp:14-16" in merged.out
    assert "shaders/common.glsl cannot be read here" in (gpu.root / "r.html").read_text()


def test_a_preamble_is_not_the_authors_and_wgsl_macros_keep_their_lines(project):
    preamble = "fn rare(v: f32) -> f32 {\n return v + v;\n}"
    body = """y[i] = TWICE(x[i]);
    if (n > 1000u) {
        y[i] = rare(x[i]);
        y[i] = other(x[i]);
    }"""
    spec = project.kernel(body=body, options=f"preamble={preamble!r}")
    spec.with_name("other.wgsl").write_text(
        "#define TWICE(v) (2.0 * v)\nfn other(v: f32) -> f32 {\n return TWICE(v);\n}\n"
    )
    shader = spec.with_name("double.wgsl")
    shader.write_text('#include "other.wgsl"\n' + shader.read_text())
    (result,) = project.run("validate", "-b", "sim", "--cases", 4).results
    assert missed(result) == [("double.wgsl", 12), ("double.wgsl", 13), ("other.wgsl", 3)]
    assert list(result["covered_lines"]) == ["shaders/double/double.wgsl"]


def test_slang_lines_are_found_in_an_imported_module(project):
    project.write("shaders/rare.slang", "float rare(float v) {\n    return sqrt(v) + 1.0;\n}\n")
    project.write("shaders/small.slang", SLANG)
    spec = SPEC.replace("NAME.comp", "small.slang").replace("NAME", "small").replace("TOP", "99")
    project.write("shaders/small_spec.py", spec.replace("9, 5000", "5000"))
    (result,) = project.run("validate", "-b", "sim", "--cases", 4).results
    assert missed(result) == [("rare.slang", 2), ("small.slang", 11)]
    assert list(result["covered_lines"]) == ["shaders/small.slang"]


def test_a_kernel_that_never_ran_counts_no_lines_and_lcov_needs_the_simulator(project):
    project.kernel(body="no code;")
    run = project.run("validate", "-b", "sim")
    assert run.results[0]["coverage"] == {"lines": 0, "missed": []}
    refused = project.run("validate", "-b", "wgpu", "--lcov", "lcov.info")
    assert (refused.code, "add -b sim" in refused.out) == (2, True)


def test_mutants_that_never_ran_are_told_from_unnoticed_ones(gpu):
    run = gpu.run("mutate", "--seed", 1, "--html", "r.html")
    (result,) = run.results
    fates = {(m["file"].split("/")[-1], m["line"], m["ran"]) for m in result["survived"]}
    assert {(file, line) for file, line, ran in fates if not ran} == {
        ("common.glsl", 2),
        ("common.glsl", 3),
        ("small.comp", 16),
    }
    assert missed(result) == [
        ("common.glsl", 2),
        ("common.glsl", 3),
        ("small.comp", 14),
        ("small.comp", 16),
    ]
    assert ("small.comp", 13, True) in fates
    assert not {19, 22} & {line for _, line, _ in fates}  # one variant kills; switched off
    assert "never ran shaders/common.glsl:3: `-` became `+`" in run.out
    assert "survived shaders/small/small.comp:13: `>` became `>=`" in run.out
    page = (gpu.root / "r.html").read_text()
    assert "never ran: `-` became `+`" in page and "survived: `&gt;` became `&gt;=`" in page
    (gpu.root / "m.json").write_text(json.dumps(run.report))
    assert gpu.run("merge", "m.json").report == run.report


def test_a_mutant_runs_only_on_the_cases_that_reach_it(project):
    body = """y[i] = 2.0 * x[i];
    if (n == 7u) { y[i] = x[i] * 2.0 + 0.0; }
    if (n == 9999u) { y[i] = x[i] + x[i]; } if (OFF) { y[i] = x[i] - 1.0; }"""
    expect = "case.check(lambda y: open('log', 'a').write(f'{n}\\n') and None, y)"
    spec = project.kernel(body=body, shapes="{}", options="examples=[{'n': 7}]", expect=expect)
    spec.write_text(spec.read_text().replace("case, n,", "case, n=3,"))
    shader = spec.with_name("double.wgsl")
    shader.write_text(shader.read_text() + "override OFF = false;\n")
    project.run("validate", "-b", "sim", "--seed", 1)
    log = project.root / "log"
    cases = log.read_text().split()
    log.unlink()
    (result,) = project.run("mutate", "--seed", 1).results
    survivors = result["survived"]
    on_last_line = {m["change"] for m in survivors if m["line"] == 11 and not m["ran"]}
    assert on_last_line == {"`+` became `-`", "the store was dropped"}
    assert not any(m["change"] == "`-` became `+`" for m in survivors)
    # Three survivors are in the block that only n=7 enters.
    everywhere = sum(m["ran"] for m in survivors) - 3
    assert log.read_text().split().count("3") == cases.count("3") * (1 + everywhere) > 0
