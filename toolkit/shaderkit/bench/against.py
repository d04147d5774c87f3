"""Timing a kernel in turns with the shaders of an earlier commit."""

from dataclasses import replace
from statistics import median, quantiles

from shaderkit.bench.baseline import gated
from shaderkit.errors import ToolError, UnsupportedError
from shaderkit.model.job import Samples
from shaderkit.model.plan import Plan
from shaderkit.model.result import PassTiming, Result, Timing
from shaderkit.model.source import Revision
from shaderkit.validate.check.readback import Readback
from shaderkit.validate.oracle.differences import differences
from shaderkit.validate.oracle.earlier_run import run_earlier
from shaderkit.validate.oracle.expected import Oracle

STUCK_CLOCK = "the device's timestamps did not advance"


def measure_in_turns(
    oracle: Oracle, run: Readback, revision: Revision
) -> tuple[Samples, Samples | None]:
    """Today's samples, and the earlier shaders' unless a warning says why they cannot run."""
    runner = run.runner
    try:
        earlier = run_earlier(run, revision, run.plan)
        for _, finding in differences(oracle, run, revision):
            runner.warnings[f"the results differ: {finding.message}"] = None
    except UnsupportedError as error:
        runner.warnings[str(error)] = None
        return runner.measure(run.prepared), None
    now, then = runner.measure_in_turns(run.prepared, earlier.prepared)
    if min(then.seconds) <= 0:
        raise ToolError(STUCK_CLOCK)
    return now, then


def compared(result: Result, plan: Plan, now: Samples, then: Samples, ref: str) -> Result:
    assert result.timing
    low, middle, high = (each * 1e6 for each in quantiles(then.seconds))
    # Each pair ran back to back, so a drifting clock cancels in its ratio.
    least, ratio, most = quantiles(a / b for a, b in zip(now.seconds, then.seconds, strict=True))
    passes = (
        PassTiming(step.entry, median(ours) * 1e6, median(theirs) * 1e6)
        for step, ours, theirs in zip(plan.passes, now.passes, then.passes, strict=True)
    )
    timing = replace(
        result.timing,
        against_us=middle,
        against_ratio=ratio,
        against_spread=(most - least) / 2,
        passes=tuple(passes),
    )
    earlier = Timing(timing.label, middle, low, high)
    return gated(replace(result, timing=timing), earlier, f"{ref}'s")
