from dataclasses import replace

import pytest

from shaderkit.bench.baseline import Baseline
from shaderkit.model.result import Report, Result, Timing
from shaderkit.report import json_format
from support import REAL_BACKENDS

BENCH = "bench={'big': {'n': 20_000}}"
COST = "case.cost(flops=n, bytes=8 * n)"


def test_each_backend_is_timed_beside_its_own_ceiling(project):
    project.kernel(options=BENCH, before=COST)
    run = project.run("bench")
    assert (run.code, [result["backend"] for result in run.results]) == (0, REAL_BACKENDS)
    for result in run.results:
        assert (result["label"], result["status"]) == ("big", "pass")
        assert 0 < result["p25_us"] <= result["median_us"] <= result["p75_us"]
        assert result["gbps"] == pytest.approx(160_000 / result["median_us"] / 1e3)
        assert result["tflops"] == pytest.approx(20_000 / result["median_us"] / 1e6)
        floor = max(160 / result["copy_gbps"], 0.02 / result["peak_tflops"])
        assert result["floor_us"] == pytest.approx(floor)
        assert result["move_us"] > 0
        assert result["clock"] == ("wall" if result["software"] else "gpu")


def test_a_matrix_kernel_has_the_floor_of_matrix_units(project):
    source = """#version 450
    #extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
    #extension GL_KHR_cooperative_matrix : require
    #extension GL_KHR_memory_scope_semantics : require
    #pragma use_vulkan_memory_model
    #define Matrix(T, use) coopmat<T, gl_ScopeSubgroup, 8, 8, use>
    layout(local_size_x = 8) in;
    layout(binding = 0) buffer Y { float y[]; };
    void main() {
        coopMatStore(coopMatMulAdd(Matrix(float16_t, gl_MatrixUseA)(1), Matrix(float16_t,
            gl_MatrixUseB)(2), Matrix(float, gl_MatrixUseAccumulator)(0)), y, 0, 8, 0);
    }"""
    body = """
        y = case.output(64)
        case.dispatch(groups=1, bind={"y": y})
        case.expect(y, np.full, 64, 16.0)
        case.cost(flops=1024)"""
    spec = project.spec("product.comp", source, body, BENCH)
    (result,) = project.run("bench", spec, "-b", "vulkan", "--device", "llvmpipe").results
    rate = max(result["matrix_tflops"], result["peak_tflops"])
    assert (result["floor_us"], result["move_us"]) == (pytest.approx(1024e-6 / rate), None)


def test_a_wrong_variant_is_not_timed_and_the_best_is_named(project):
    variants = "variants={'FACTOR': ['2.0', '(1.0 + 1.0)', '3.0']}"
    project.kernel(body="y[i] = FACTOR * x[i];", options=f"{BENCH}, {variants}")
    run = project.run("bench", "-b", "vulkan")
    *right, wrong = run.results
    assert (run.code, wrong["status"], wrong["median_us"], wrong["best"]) == (
        1,
        "fail",
        None,
        False,
    )
    assert [result["best"] for result in sorted(right, key=lambda r: r["median_us"])] == [
        True,
        False,
    ]


def test_state_is_restored_between_runs(project):
    # Run twice on one state, it would never end.
    body = """var s = u32(y[i]); y[i] = 1.0;
    while (s != 0u) { s = (s * 1664525u) | 1u; y[i] = f32(s) + x[i]; }"""
    before = "y = bind['y'] = case.state(np.zeros(n, 'f4'))"
    spec = project.kernel(
        body=body, options=BENCH, before=before, expect="case.expect(y, np.ones, n)"
    )
    spec.write_text(spec.read_text().replace("case.output((n,))", "None"))
    assert project.run("bench", "-b", "vulkan", "--timeout", 5).code == 0


def test_baselines_on_software_are_not_gated_and_other_devices_are_refused(project):
    project.kernel(options=BENCH)
    assert (
        project.run("bench", "-b", "vulkan", "--device", "llvmpipe", "--json", "old.json").code == 0
    )
    project.kernel(
        body="""var s = x[i]; for (var k = 0u; k < 999u; k++) { s = sin(s); }
        y[i] = 2.0 * x[i] + min(abs(s), 0.0);""",
        options=BENCH,
    )
    again = ("bench", "-b", "vulkan", "--device", "llvmpipe", "--baseline", "old.json")
    run = project.run(*again)
    assert (run.code, run.results[0]["warnings"]) == (0, ["software timings are not gated"])
    old = project.root / "old.json"
    old.write_text(old.read_text().replace("Mesa", "Other"))
    refused = project.run(*again)
    assert refused.code == 2
    assert "cannot be compared" in refused.out
    old.write_text("[]")
    assert "is no shaderkit JSON report" in project.run(*again).out


@pytest.mark.parametrize(
    ("median", "spread", "status"),
    [(104, 0.1, "pass"), (106, 0.1, "fail"), (120, 6, "pass"), (135, 6, "fail"), (50, 0.1, "pass")],
)
def test_a_slowdown_must_stand_out_of_the_noise(median, spread, status):
    def timed(median, spread):
        timing = Timing("big", median, median - spread, median + spread)
        return Result("kernel", "pass", backend="vulkan", software=False, timing=timing)

    baseline = Baseline(Report("bench", (timed(100, 0.1),), 0), "old.json")
    assert baseline.judge(timed(median, spread)).status == status
    assert baseline.judge(replace(timed(median, spread), kernel="new")).warnings


def test_a_schema_1_report_opens_as_a_baseline(project):
    stored = """{"schema": 1, "ok": true, "seed": null, "tools": {}, "command": "bench",
      "exit_code": 0, "shard": null, "problems": [], "notes": [], "results": [
      {"kernel": "k", "status": "pass", "variant": {"T": 4}, "backend": "vulkan", "device": "GPU",
       "driver": "1.0", "software": false, "cases": 1, "reason": null, "findings": [],
       "label": "big", "median_us": 10.0, "p25_us": 9.9, "p75_us": 10.1, "samples": 25}]}"""
    report = json_format.load(project.write("old.json", stored))
    (old,) = report.results
    slower = replace(old, timing=replace(old.timing, median_us=12.0))
    assert "20.0% slower" in Baseline(report, "old.json").judge(slower).reason
