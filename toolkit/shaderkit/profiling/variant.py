"""Profiling one variant: the simulator's counts, and what a Vulkan driver says of its pipelines."""

from collections.abc import Callable
from dataclasses import replace

from shaderkit.backends.pool import Pool
from shaderkit.errors import CompileError, CrashError, Discard, HangError, ShaderkitError, ToolError
from shaderkit.excerpts import with_excerpt
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.counts import LANES
from shaderkit.model.names import SIMULATOR
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding, LineProfile, PipelineStatistics, Result, SampledPass
from shaderkit.profiling.lines import profiled_lines
from shaderkit.profiling.shapes import large_case
from shaderkit.run import subgroups
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.check.failures import from_error, from_fault
from shaderkit.validate.search.results import BackendResults

VULKAN = "vulkan"


def profile_variant(
    variant: Variant, given: Shape, pool: Pool, timeout: float, on_progress: Callable[[str], None]
) -> Result:
    """Also where the spec keeps the simulator out of its usual runs."""
    results = BackendResults(variant, BackendRunner(variant.sources, pool[SIMULATOR], timeout))
    findings: list[Finding] = []
    profile, pipelines = None, tuple[PipelineStatistics, ...]()
    with variant.kernel.scope.active(), results.recording_errors():
        try:
            on_progress("drawing its inputs")
            shape, plan = large_case(variant, given)
            plan = replace(plan, expectations=(), checks=())  # frees the reference's arguments
            on_progress("simulating")
            profile, findings = _simulated(results, shape, plan)
            pipelines = _pipelines(results, plan, pool)
        except Discard as reason:
            results.leave_out(f"the shape was discarded: {reason}")
        except (CompileError, CrashError, HangError) as error:
            findings = list(from_error(error, results.runner.first_source).values())
    result = results.result(list(map(with_excerpt, findings)), "it dispatches no workgroup")
    return replace(
        result, coverage=None, covered_lines=None, line_profile=profile, pipelines=pipelines
    )


def _simulated(
    results: BackendResults, shape: Shape, plan: Plan
) -> tuple[LineProfile, list[Finding]]:
    runner, size = results.runner, subgroups.usual_size(plan)
    # The only real layout that the simulator knows; its own scatters a lane's elements on purpose.
    behaviour = Behaviour(size, frozenset({"nvidia-matrix-layout"} if size == LANES else ()))
    prepared = runner.prepare(subgroups.with_size_for_shaders(runner, plan, behaviour))
    counts = runner.profile(prepared.under(behaviour))
    passes = tuple(SampledPass(x.entry, x.workgroups, x.simulated) for x in counts.launches)
    profile = LineProfile(shape, passes, profiled_lines(counts.launches))
    results.compared = any(each.simulated for each in passes)
    warnings = list(counts.warnings)
    if size != LANES and prepared.uses_subgroups:
        warnings.append(f"it ran with subgroups of {size}, but is counted by {LANES} lanes")
    if results.compared and not profile.lines:
        warnings.append("its code has no line numbers; compile it with debug information")
    results.warnings |= dict.fromkeys(warnings)
    return profile, [from_fault(each, runner.first_source)[1] for each in counts.faults]


def _pipelines(results: BackendResults, plan: Plan, pool: Pool) -> tuple[PipelineStatistics, ...]:
    try:
        reports = pool[VULKAN].device.reports_statistics
    except ToolError:
        return ()
    if not (reports and results.variant.kernel.is_meant_for(VULKAN)):
        return ()
    runner = BackendRunner(results.variant.sources, pool[VULKAN], results.runner.timeout)
    try:
        plan = subgroups.with_size_for_shaders(runner, plan, Behaviour())
        return runner.statistics(runner.prepare(plan))
    except ShaderkitError as error:
        results.warnings[f"{VULKAN} gave no statistics: {error}"] = None
        return ()
