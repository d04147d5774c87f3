"""Which shape and workgroups `profile` runs, and what it says when it cannot."""

import pytest

from shaderkit.profiling.variant import profile_variant
from shaderkit.run.runner import BackendRunner
from shaderkit.sim import Simulator, profiler
from shaderkit.spec.discovery import collect

COMPACTION = """\
@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> picked: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<atomic<u32>, 4>;

@compute @workgroup_size(64)
fn pick(@builtin(global_invocation_id) id: vec3u) {
    if (id.x % 2u == 0u) {
        picked[id.x / 2u] = id.x;
        atomicMax(&counts[0], id.x / 128u + 1u);
    }
}

@compute @workgroup_size(64)
fn gather(@builtin(global_invocation_id) id: vec3u) {
    let i = picked[id.x];
    x[i] *= 2.0;
}
"""
COMPACTION_SPEC = """
    counts = case.state(np.array([0, 1, 1, 0], "u4"))
    picked = case.scratch(64 * n, "uint32")
    case.dispatch("pick", groups=2 * n, bind={"picked": picked, "counts": counts})
    case.dispatch("gather", groups=counts[:3], bind={"picked": picked, "x": case.scratch(128 * n)})
"""
CHAIN = """\
@group(0) @binding(0) var<storage, read_write> done: array<atomic<u32>>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
    while (id.x > 0u && atomicLoad(&done[id.x - 1u]) == 0u) {}
    atomicStore(&done[id.x], 1u);
}
"""


def variant_of(spec):
    return next(collect([spec], spec.parent).kernels[0].variants())


def profiled(spec, pool, **shape):
    return profile_variant(variant_of(spec), shape, pool, 60, print)


def line(result, number):
    return next(each for each in result.line_profile.lines if each.line == number)


def test_a_pass_that_steers_a_later_one_runs_whole(project, pool):
    result = profiled(project.spec("k.wgsl", COMPACTION, COMPACTION_SPEC, "compare=False"), pool)
    passes = [(each.workgroups, each.simulated) for each in result.line_profile.passes]
    assert (result.line_profile.shape, result.warnings) == ({"n": 300}, ())
    assert passes == [(600, 16), (300, 16)]
    assert (line(result, 8).executions, line(result, 8).active_share) == (32, 0.5)
    assert line(result, 16).sectors_needed_share == 0.5
    assert "16 lanes take turns at one address of `counts`" in line(result, 9).advice
    assert "take 4 bytes of every 8" in line(result, 16).advice


@pytest.mark.parametrize(
    ("budget", "said"),
    [("_UNCOUNTED_WORK", "its results steer later passes"), ("_COUNTED_WORK", "run too long")],
)
def test_a_spent_budget_is_a_warning(project, pool, monkeypatch, budget, said):
    variant = variant_of(project.spec("k.wgsl", COMPACTION, COMPACTION_SPEC, "compare=False"))
    prepared = BackendRunner(variant.sources, pool["sim"], 60).prepare(variant.plan({"n": 999}, 0))
    simulator = Simulator()
    for artifact in prepared.artifacts:
        simulator.load(artifact)
    monkeypatch.setattr(profiler, budget, 0)
    warning = simulator.profile(prepared.job).warnings[0]
    assert "pass 1, `pick`" in warning
    assert said in warning


def test_workgroups_that_wait_for_earlier_ones_run_from_the_first(project, pool):
    body = 'case.dispatch(groups=n, bind={"done": case.state(np.zeros(n, "u4"))})'
    result = profiled(project.spec("k.wgsl", CHAIN, body, "compare=False"), pool)
    assert (result.status, line(result, 6).executions) == ("pass", 16)
    assert line(result, 6).active_share == 1 / 32


def test_the_sample_is_from_all_over_the_dispatch_and_loops_follow_the_inputs(project, pool):
    body = "if (i >= n / 2u) {\nfor (var k = 0.0; k < x[i]; k += 1.0) {\ny[i] = k;\n}\n}"
    options = 'bench={"large": {"n": 1 << 16}}'
    spec = project.kernel(
        body=body, options=options, before="x[:] = 3", expect="case.expect(y, lambda: 1 / 0)"
    )
    result = profiled(spec, pool)
    assert (result.status, result.line_profile.shape) == ("pass", {"n": 1 << 16})
    assert [line(result, number).executions for number in (9, 11)] == [32, 16 * 3]


def test_a_shape_that_the_spec_discards_gives_way_to_another(project, pool):
    spec = project.kernel(before="case.assume(n < 200)")
    assert 1 < profiled(spec, pool).line_profile.shape["n"] < 200
    assert profiled(spec, pool, n=250).status == "skip"


@pytest.mark.parametrize(
    ("body", "kind"),
    [("y[i] = z;", "compile"), ("while (x[i] == x[i]) { y[i] = 0.0; }", "timeout")],
)
def test_a_kernel_that_cannot_run_is_a_finding_with_its_line(project, pool, body, kind):
    result = profiled(project.kernel(body=body), pool)
    assert [(each.kind, each.line) for each in result.findings] == [(kind, 9)]


def test_accesses_out_of_bounds_get_a_warning(project, pool):
    (warning,) = profiled(project.kernel(body="y[i] = x[i + 1u];"), pool).warnings
    assert "double.wgsl:9 has accesses out of bounds" in warning
