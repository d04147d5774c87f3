"""Putting cases to one lane, and turning whatever happens into failures."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from math import inf

from shaderkit.backends.pool import Pool
from shaderkit.errors import CompileError, CrashError, HangError, ToolError, UnsupportedError
from shaderkit.files import shown
from shaderkit.model.job import Launch, Outcome
from shaderkit.model.result import Finding
from shaderkit.run import probes
from shaderkit.run.lane import Lane, Prepared
from shaderkit.spec.kernel import SUBGROUP_SIZES, Variant
from shaderkit.validate.judge import Failures, Judge
from shaderkit.validate.oracle import Oracle

_LOOP_COUNT_WORK = 10.0
_ASKS_LENGTH = re.compile(rb"(arrayLength|\.length)\s*\(")


@dataclass
class Attempt:
    """One case on one lane. `failures` holds what went wrong before there was an outcome."""

    oracle: Oracle
    prepared: Prepared | None = None
    outcome: Outcome | None = None
    failures: Failures = field(default_factory=dict)

    @property
    def subgroup_size(self) -> int | None:
        return self.prepared.job.behaviour.subgroup_size if self.prepared else None


class Tester:
    """Each step may raise `UnsupportedError`, `SpecError` or `ToolError`."""

    def __init__(self, variant: Variant, lane: Lane, pool: Pool) -> None:
        self.variant = variant
        self.lane = lane
        self.name = lane.backend.name
        self._pool = pool

    def test(self, oracle: Oracle, subgroup_size: int | None, work_limit: float = inf) -> Attempt:
        attempt = self.start(oracle, subgroup_size, work_limit)
        self.wait(attempt)
        self.judge(attempt)
        return attempt

    def start(self, oracle: Oracle, subgroup_size: int | None, work_limit: float = inf) -> Attempt:
        try:
            prepared = self.lane.prepare(oracle.plan)
        except CompileError as error:
            return Attempt(oracle, failures=self.failed(error))
        if self.lane.is_simulator:
            sizes = self.variant.kernel.subgroup_sizes
            size = subgroup_size or min(sizes, key=lambda size: abs(size - 32))
            limit = None if work_limit == inf else work_limit
            prepared = prepared.simulated(size if prepared.uses_subgroups else None, limit)
        elif prepared.uses_subgroups and self._unclaimed_size:
            raise UnsupportedError(
                f"the spec does not claim the device's subgroup size, {self._unclaimed_size}"
            )
        self.lane.submit(prepared)
        return Attempt(oracle, prepared)

    def wait(self, attempt: Attempt) -> None:
        if attempt.prepared:
            try:
                attempt.outcome = self.lane.collect()
            except (CompileError, CrashError, HangError) as error:
                attempt.failures = self.failed(error)

    def judge(self, attempt: Attempt) -> None:
        if attempt.prepared and attempt.outcome:
            judge = Judge(self.lane, attempt.oracle, attempt.prepared, attempt.outcome)
            try:
                attempt.failures = judge.failures()
            except (CrashError, HangError) as error:
                attempt.failures = self.failed(error)
            if not self.lane.is_simulator and attempt.failures:
                self._rule_out_empty_arrays(attempt.prepared)
                self._rule_out_loop_cap(attempt)

    def subgroup_size(self) -> int | None:
        """The device's, for the simulator to match it."""
        if "subgroups" not in self.lane.device.features:
            return None
        return probes.subgroup_size(self.lane.worker)

    @cached_property
    def _unclaimed_size(self) -> int | None:
        claimed = self.variant.kernel.subgroup_sizes
        size = None if claimed == SUBGROUP_SIZES else self.subgroup_size()
        return None if size in claimed else size

    def failed(self, error: CompileError | CrashError | HangError) -> Failures:
        file = shown(next(iter(self.lane.sources.values())).path)
        if isinstance(error, CompileError):
            file = shown(error.file) if error.file else file
            finding = Finding("compile", error.message, file=file, line=error.line)
        elif isinstance(error, HangError):
            advice = "look for an endless loop, or raise --timeout if the driver is slow to compile"
            finding = Finding("timeout", f"the case gave {error}; {advice}", file=file)
        else:
            finding = Finding("crash", str(error), file=file)
        return {(finding.kind, ""): finding}

    def _rule_out_empty_arrays(self, prepared: Prepared) -> None:
        launches = (step for step in prepared.job.steps if isinstance(step, Launch))
        views = (view for step in launches for binding in step.bindings for view in binding.views)
        codes = (code for artifact in prepared.artifacts for code in artifact.files.values())
        if not all(view.size for view in views) and any(map(_ASKS_LENGTH.search, codes)):
            raise UnsupportedError("this API has no empty binding, so an empty array has length 1")

    def _rule_out_loop_cap(self, attempt: Attempt) -> None:
        """A driver that cuts loops short gives wrong results for correct kernels."""
        if not any(kind in ("mismatch", "unwritten") for kind, _ in attempt.failures):
            return
        if (cap := probes.loop_cap(self.lane.worker)) is None:
            return
        try:
            lane = Lane(self.lane.sources, self._pool["sim"], self.lane.timeout)
            size = self.subgroup_size() or 8
            outcome = lane.run(lane.prepare(attempt.oracle.plan).simulated(size, _LOOP_COUNT_WORK))
            # The driver also counts each loop's last test, and loops that a translation added.
            if outcome.finished and outcome.loop_trips < cap // 3:
                return
        except (CompileError, CrashError, HangError, ToolError, UnsupportedError):
            pass
        raise UnsupportedError(
            f"this driver ends loops after {cap:,} trips; `shaderkit setup` gets a newer Mesa"
        )
