"""Wrong results that a driver's known limits explain, so that the kernel is not to blame."""

import re
from contextlib import suppress

from shaderkit.backends.pool import Pool
from shaderkit.errors import CompileError, CrashError, HangError, ToolError, UnsupportedError
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Launch
from shaderkit.model.names import SIMULATOR
from shaderkit.run import probes, subgroups
from shaderkit.run.runner import BackendRunner, PreparedJob
from shaderkit.validate.check.failures import Failures
from shaderkit.validate.check.judge import Judge
from shaderkit.validate.check.readback import Readback, ValueCheck

_SIMULATED_WORK = 10.0
_ASKS_LENGTH = re.compile(rb"(arrayLength|\.length)\s*\(")


def rule_out(run: Readback, failures: Failures, pool: Pool, values: ValueCheck | None) -> None:
    """Raises `UnsupportedError` if one of them may have caused the failures."""
    _rule_out_empty_arrays(run.prepared)
    if any(kind in ("mismatch", "unwritten") for kind, _ in failures):
        _rule_out_loop_cap(run, pool)
    _rule_out_other_subgroups(run, pool, values)


def _rule_out_empty_arrays(prepared: PreparedJob) -> None:
    launches = (step for step in prepared.job.steps if isinstance(step, Launch))
    views = (view for step in launches for binding in step.bindings for view in binding.views)
    codes = (code for artifact in prepared.artifacts for code in artifact.files.values())
    if not all(view.size for view in views) and any(map(_ASKS_LENGTH.search, codes)):
        raise UnsupportedError("this API has no empty binding, so an empty array has length 1")


def _rule_out_loop_cap(run: Readback, pool: Pool) -> None:
    """A driver that cuts loops short gives wrong results for correct kernels."""
    worker = run.runner.worker
    if (cap := probes.loop_cap(worker)) is None:
        return
    try:
        simulator = BackendRunner(run.runner.sources, pool[SIMULATOR], run.runner.timeout)
        behaviour = probes.behaviour(worker).filled_from(Behaviour(subgroup_size=8))
        prepared = simulator.prepare(run.plan, plain_path=not run.prepared.uses_matrices)
        outcome = simulator.run(prepared.under(behaviour, _SIMULATED_WORK))
        # The driver also counts each loop's last test, and loops that a translation added.
        if outcome.finished and outcome.loop_trips < cap // 3:
            return
    except (CompileError, CrashError, HangError, ToolError, UnsupportedError):
        pass
    raise UnsupportedError(
        f"this driver ends loops after {cap:,} trips; `shaderkit setup` gets a newer Mesa"
    )


def _rule_out_other_subgroups(run: Readback, pool: Pool, values: ValueCheck | None) -> None:
    """The driver may not have given it what it counts on. So the simulator is the judge."""
    if not (doubt := subgroups.unpromised(run.runner, run.plan, run.prepared)):
        return
    reason, sizes = doubt
    simulator = BackendRunner(run.runner.sources, pool[SIMULATOR], run.runner.timeout)
    with suppress(CompileError, CrashError, HangError, ToolError, UnsupportedError):
        prepared = simulator.prepare(run.plan, plain_path=not run.prepared.uses_matrices)
        for size in sizes:
            sized = prepared.under(Behaviour(size, frozenset()), _SIMULATED_WORK)
            outcome = simulator.run(sized)
            again = Readback(simulator, run.plan, sized, outcome)
            if outcome.faults or (outcome.finished and Judge(again).failures(values)):
                return
    raise UnsupportedError(f"its failure here proves nothing: {reason}")
