"""`explain`, in each language."""

import shlex

import numpy as np
import pytest

from support import validate

SOURCES = {
    "k.wgsl": """enable wgpu_debug_printf;
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        fn twice(v: f32) -> f32 { return v * 2.0; }
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
            let unrelated = i * 7u;
            var sum = 0.0;
            for (var k = 0u; k < 3u; k++) {
                sum += twice(x[i + k]);
            }
            debugPrintf("%u has %.1f, 100%%", i, sum);
            y[i] = sum;
        }""",
    "k.comp": """#version 450
        #extension GL_EXT_debug_printf : require
        layout(binding = 0) buffer X { float x[]; }; layout(binding = 1) buffer Y { float y[]; };
        float twice(float v) { return v * 2.0; }
        layout(local_size_x = 4) in; void main() { uint i = gl_LocalInvocationIndex;
            uint unrelated = i * 7u;
            float sum = 0.0;
            for (uint k = 0u; k < 3u; k++) {
                sum += twice(x[i + k]);
            }
            debugPrintfEXT("%u has %.1f, 100%%", i, sum);
            y[i] = sum;
        }""",
    "k.slang": """
        StructuredBuffer<float> x;
        RWStructuredBuffer<float> y;
        float twice(float v) { return v * 2.0; }
        [shader("compute")] [numthreads(4, 1, 1)] void main(uint i: SV_GroupIndex) {
            uint unrelated = i * 7u;
            float sum = 0.0;
            for (uint k = 0u; k < 3u; k++) {
                sum += twice(x[i + k]);
            }
            printf("%u has %.1f, 100%%\\n", i, sum);
            y[i] = sum;
        }""",
}
BODY = """
x, y = np.arange(6, dtype="f4"), case.output((2, 2))
case.dispatch(groups=1, bind={"x": x, "y": y})
case.expect(y, lambda x: np.array([[6, 12], [0, 24.0]]), x)
"""


def offered(project, source):
    """The arguments of the command that the finding prints."""
    project.spec(source, SOURCES[source], BODY, 'shapes={"n": sk.dim(1, 1)}')
    run = project.run("validate", ".", "-b", "sim", "--cases", 1)
    return shlex.split(run.out.partition("explain:  shaderkit ")[2].splitlines()[0])


@pytest.mark.parametrize("source", SOURCES)
def test_the_story_and_the_prints_are_those_of_the_worst_element(project, source):
    command = offered(project, source)
    run = project.run(*command, "--print", f"{source}:9:sum", "--print", f"{source}:4:v")
    assert run.code == 1
    told = run.report["results"][0]["explanation"]
    assert (told["element"], told["got"], told["expected"]) == ("y[1, 0]", "18", "0")
    story = {line["line"]: line for line in told["story"]}
    assert {4, 8, 9, 12} <= story.keys()
    assert 6 not in story
    assert story[9]["times"] == 3
    assert story[9]["first_values"][0] == "x[2] = 2"
    assert story[9]["values"] == ["x[4] = 4", "sum = 18"]
    assert [each["text"] for each in told["printed"]] == [
        *("v = 2", "sum = 4", "v = 3", "sum = 10", "v = 4", "sum = 18"),
        "2 has 18.0, 100%",
    ]
    assert " 9 | sum += twice(x[i + k]);" in run.out
    assert f"{source}:9, invocation 2 of workgroup 0: sum = 10" in run.out


def test_another_element_all_invocations_and_the_files(project):
    command = offered(project, "k.wgsl")
    files = "--dump", "case.npz", "--html", "story.html"
    run = project.run(*command, "--at", "y[3]", "--all-invocations", *files)
    told = run.report["results"][0]["explanation"]
    assert (told["element"], told["got"], len(told["printed"])) == ("y[1, 1]", "24", 4)
    with np.load(project.root / "case.npz") as case:
        assert {name: case[name].tolist() for name in case} == {
            "x": [0, 1, 2, 3, 4, 5],
            "y.got": [[6, 12], [18, 24]],
            "y.expected": [[6, 12], [0, 24]],
        }
    assert "x[5] = 5, sum = 24" in (project.root / "story.html").read_text()


def test_what_is_not_there_gets_a_list_of_what_is(project):
    command = offered(project, "k.wgsl")
    for wrong, listed in (
        (("--at", "y[2,0]"), "y of shape [2, 2]"),
        (("--print", "other.wgsl:9:sum"), "the kernel's files are k.wgsl"),
        (("--print", "k.wgsl:2:sum"), "the lines that did are 4, "),
        (("--print", "k.wgsl:9:total"), "these are: i, k, sum, unrelated, x"),
    ):
        run = project.run(*command, *wrong)
        assert (run.code, listed in run.out) == (2, True), run.out


PARTS = """RWStructuredBuffer<float> y;
[shader("compute")] [numthreads(2, 1, 1)] void main(uint3 id: SV_DispatchThreadID) {
    float2 sum = float2(id.x, 5);
    for (uint k = 0; k < 3; k++) {
        float bump = float(k % 2);
        sum += bump;
    }
    y[id.x] = sum.x + sum.y;
}"""


def test_components_and_parameters_print_and_a_middle_trip_is_not_hidden(project):
    body = "y = case.output(2)\ncase.dispatch(groups=1, bind={'y': y})\n"
    spec = project.spec("k.slang", PARTS, body + "case.expect(y, lambda: np.array([7.0, 0]))")
    (finding,) = validate(spec, "sim", cases=1).findings
    command = "explain", spec, "--replay", finding.replay.split()[-1]
    run = project.run(*command, "--print", "k.slang:8:sum.yr", "--print", "k.slang:8:id.x")
    assert (run.code, "`sum.yr` is not known" in run.out, "sum[0], sum[1]" in run.out) == (2, 1, 1)
    run = project.run(*command, "--print", "k.slang:8:sum.yx", "--print", "k.slang:8:id.x")
    printed = [each["text"] for each in run.results[0]["explanation"]["printed"]]
    assert printed == ["sum.y = 6, sum.x = 2", "id.x = 1"]
    assert "3 times; first bump = 0; last bump = 0" in run.out


def test_an_unwritten_element_is_told_by_the_invocation_that_was_turned_away(project):
    spec = project.kernel(body="if i + 1u < max(n, 2u) { y[i] = 2.0 * x[i]; }")
    (finding,) = validate(spec, "sim", cases=4).findings
    run = project.run("explain", spec, "--replay", finding.replay.split()[-1])
    told = run.report["results"][0]["explanation"]
    assert (finding.kind, told["element"]) == ("unwritten", "y[1]")
    assert (finding.line, "Nothing stored y[1]" in finding.message) == (9, True)
    assert "the closest store is to y[0] by invocation 0" in told["got"]
    last = told["story"][-1]
    assert (last["line"], last["invocation"]) == (9, "invocation 1 of workgroup 0")
    assert last["values"][-1] == "the condition is false"


def test_a_load_that_nothing_uses_ends_the_story(project):
    project.kernel(body="let a = x[i];\nlet b = x[n - 1u - i];\ny[i] = a + a + 1.0;")
    (finding,) = validate(project.root, "sim", cases=1).findings
    run = project.run("explain", "--replay", finding.replay.split()[-1])
    *_, store, unused = run.results[0]["explanation"]["story"]
    assert (store["line"], unused["line"]) == (11, 10)
    assert "10 | let b = x[n - 1u - i];\n       :   nothing uses what it computes\n" in run.out
