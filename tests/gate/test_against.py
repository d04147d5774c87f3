"""`--against` and `--fail-fast`."""

import shlex
from dataclasses import replace

import numpy as np
import pytest

from shaderkit.bench.against import compared
from shaderkit.model.job import Samples
from shaderkit.model.plan import Plan
from shaderkit.model.result import Result, Timing
from shaderkit.report import json_format

NO_REFERENCE = {"options": "compare=False", "expect": "pass"}
SUM = """var s = 0.0;
    for (var k = 0u; k < n; k++) { s += x[INDEX] * cos(f32(k + i)); }
    y[i] = s;"""
FORWARD = SUM.replace("INDEX", "k")
BACKWARD = SUM.replace("INDEX", "n - 1u - k").replace("k + i", "n - 1u - k + i")
SMALL = {"shapes": '{"n": sk.dim(1, 40)}', **NO_REFERENCE}
SIM = ("-b", "sim", "--seed", 1, "--cases", 4)


def against(project, *arguments):
    return project.run("validate", "--against", "HEAD", *(arguments or SIM))


def test_rounding_passes_and_a_thousandth_is_caught_shrunk_and_replayed(project):
    gelu = "y[i] = 0.5 * x[i] * (1.0 + tanh(clamp(x[i], -10.0, 10.0)));"
    project.kernel("sum", FORWARD, **SMALL)
    project.kernel("gelu", gelu, **SMALL)
    project.commit()
    project.kernel("sum", BACKWARD, **SMALL)
    project.kernel("gelu", "y[i] = x[i] / (1.0 + exp(-2.0 * clamp(x[i], -10.0, 10.0)));", **SMALL)
    both = ("-b", "sim", "-b", "vulkan", "--seed", 1, "--cases", 12)
    run = against(project, *both)
    assert (run.code, [result["warnings"] for result in run.results]) == (0, [[]] * 4), run.out

    project.kernel("sum", BACKWARD.replace("= s;", "= 1.001 * s;"), **SMALL)
    run = against(project, *both, "-k", "sum")
    assert [(each["kind"], each["shape"]) for each in run.findings] == [("mismatch", {"n": 1})] * 2
    assert "against HEAD, y[0] is wrong" in run.findings[0]["message"]
    assert [each["line"] for each in run.findings] == [11, 11]
    assert "the indexing is right" in run.findings[0]["message"]
    replay = shlex.split(run.findings[0]["replay"])[1:]
    assert project.run(*replay).findings[0]["message"] == run.findings[0]["message"]
    offered = next(line for line in run.out.splitlines() if "explain:" in line)
    assert project.run(*shlex.split(offered)[2:], "--dump", "case.npz").code == 1
    dumped = np.load(project.root / "case.npz")
    assert dumped["y.got"] == pytest.approx(1.001 * dumped["y.expected"])


def test_the_earlier_shaders_stand_in_for_the_reference_in_the_suspects(project):
    project.kernel(**SMALL)
    project.commit()
    project.kernel(body="y[i] = 2.0 * x[0];", **SMALL)
    (finding,) = against(project).findings
    assert finding["suspects"][0]["why"] == (
        "line 9 reads x[0], which the reference does not use for y[1]; "
        "it uses x[1], which the shader never read"
    )


def test_includes_are_those_of_the_commit_and_a_loose_spec_hides_nothing(project):
    spec = project.kernel(
        body="y[i] = factor * extra * x[i];",
        options="include=['../../lib', '../../../outside']",
        expect="case.expect(y, lambda x: 2 * x, x, rtol=0.01)",
    )
    shader = spec.with_name("double.wgsl")
    shader.write_text('#include "linked.wgsl"\n#include "extra.wgsl"\n' + shader.read_text())
    project.write("../outside/extra.wgsl", "const extra = 1.0;")
    project.write("common/outer.wgsl", '#include "inner.wgsl"')
    inner = project.write("lib/inner.wgsl", "const factor = 2.0;")
    (project.root / "lib/linked.wgsl").symlink_to("../common/outer.wgsl")
    project.commit()
    assert against(project).code == 0
    inner.write_text("const factor = 2.002;")
    assert project.run("validate", *SIM).code == 0
    assert [each["kind"] for each in against(project).findings] == ["mismatch"]


def test_what_cannot_be_compared_names_the_cause(project):
    project.kernel()
    run = against(project)
    assert (run.code, "--against needs a git repository" in run.out) == (2, True)
    project.kernel("broken", "y[i] = ;")
    project.kernel("racy", "y[i] = x[i]; y[0] = f32(i) + 1.0;", shapes='{"n": sk.dim(2, 9)}')
    project.commit()
    run = project.run("validate", "--against", "nowhere", *SIM)
    assert (run.code, "--against: git knows no ref 'nowhere'" in run.out) == (2, True)

    project.kernel("new")
    project.kernel("broken")
    project.kernel("racy", shapes='{"n": sk.dim(2, 9)}')
    run = against(project)
    reasons = {r["kernel"]: r["reason"] for r in run.results if r["status"] == "skip"}
    assert "shaders/new/new.wgsl did not exist at HEAD" in reasons["new"]
    assert "compile at shaders/broken/broken.wgsl:9" in reasons["broken"]
    assert "race at shaders/racy/racy.wgsl:9" in reasons["racy"]
    assert run.report["problems"] == ["broken ran on no backend", "racy ran on no backend"]
    assert against(project, *SIM, "-k", "new").code == 1


def test_a_result_that_the_order_decides_is_no_mismatch(project):
    def write(body):
        shader = project.kernel(body=body, **SMALL).with_name("double.wgsl")
        shader.write_text("var<workgroup> next: atomic<u32>;\n" + shader.read_text())

    write("y[atomicAdd(&next, 1u)] = x[i];")
    project.commit()
    write("y[n - 1u - atomicAdd(&next, 1u)] = x[i];")
    run = against(project)
    assert (run.code, "depends on the order of invocations" in run.out) == (0, True), run.out


def test_fail_fast_stops_after_the_first_variant_that_fails(project):
    project.kernel(body="y[i] = F * x[i];", options="variants={'F': ['2.0', '3.0', '4.0']}")
    project.kernel("later")
    run = project.run("validate", "--fail-fast", *SIM)
    assert (run.code, [result["status"] for result in run.results]) == (1, ["pass", "fail"])
    assert "2 of 4 variants did not run" in run.out


def test_bench_times_both_and_each_pass(project):
    twice = "case.dispatch(groups=-(-n // 64), bind=bind)"
    spec = {"options": "bench={'big': {'n': 2000}}, compare=False", "expect": twice}
    project.kernel(**spec)
    project.commit()
    project.kernel(body="y[i] = 3.0 * x[i];", **spec)
    run = project.run("bench", "--against", "HEAD", "-b", "vulkan", "--device", "llvmpipe")
    (result,) = run.results
    assert (run.code, [each["entry"] for each in result["passes"]]) == (0, ["main"] * 2)
    assert min(result["against_us"], result["against_ratio"], result["passes"][1]["against_us"]) > 0
    assert "the results differ" in result["warnings"][0]
    assert "times the earlier shaders'" in run.out and "pass 2, main" in run.out
    (stored,) = json_format.load(project.root.parent / "report.json").results
    assert stored.timing.passes[1].against_us == result["passes"][1]["against_us"]


@pytest.mark.parametrize(("factor", "status"), [(0.5, "pass"), (1.04, "pass"), (1.2, "fail")])
def test_a_slowdown_fails_as_with_a_baseline(factor, status):
    then = Samples((1e-4,) * 5, 0)
    now = replace(then, seconds=(factor * 1e-4,) * 5)
    timed = Result("k", "pass", software=False, timing=Timing("big", *[factor * 100] * 3))
    result = compared(timed, Plan((), ()), now, then, "main")
    assert (result.status, result.timing.against_ratio) == (status, pytest.approx(factor))
