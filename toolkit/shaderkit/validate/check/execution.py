"""One plan on one backend, from its start to its failures."""

from dataclasses import replace
from math import inf

from shaderkit.backends.pool import Pool
from shaderkit.errors import (
    CompileError,
    CrashError,
    HangError,
    UnsupportedError,
)
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Outcome
from shaderkit.model.plan import Plan
from shaderkit.run import probes, subgroups
from shaderkit.run.runner import BackendRunner, PreparedJob
from shaderkit.validate.check import driver_limits, null_addresses
from shaderkit.validate.check.failures import Failures, from_error
from shaderkit.validate.check.judge import Judge
from shaderkit.validate.check.readback import ErrorSample, Readback, ValueCheck


def check_plan(
    runner: BackendRunner,
    plan: Plan,
    pool: Pool,
    values: ValueCheck | None = None,
    behaviour: Behaviour | None = None,
    work_limit: float = inf,
) -> "Execution":
    """Runs and judges it. Without `values`, it finds all but a `mismatch`."""
    execution = Execution(runner, plan)
    execution.start(behaviour or Behaviour(), work_limit)
    execution.wait()
    execution.judge(pool, values)
    return execution


class Execution:
    """In three steps, so that backends can work side by side.

    Each step may raise `UnsupportedError`, `SpecError` or `ToolError`.
    """

    def __init__(self, runner: BackendRunner, plan: Plan) -> None:
        self.runner = runner
        self.plan = plan
        self.prepared: PreparedJob | None = None
        self.outcome: Outcome | None = None
        self.failures: Failures = {}
        self.errors: list[ErrorSample] = []
        self.readback: Readback | None = None
        self._plain_path = False
        """Whether it was asked to take that, and did."""

    @property
    def behaviour(self) -> Behaviour:
        """The choices that it ran under, of those that matter to its code."""
        behaviour = self.prepared.job.behaviour if self.prepared else Behaviour()
        if self.outcome and behaviour.freedoms:
            behaviour = replace(behaviour, freedoms=behaviour.freedoms & self.outcome.sensitive_to)
        return behaviour.on_plain_path() if self._plain_path else behaviour

    @property
    def finished(self) -> bool:
        return bool(self.outcome and self.outcome.finished)

    def start(self, behaviour: Behaviour, work_limit: float = inf) -> None:
        self._plain_path = self.runner.backend.takes_behaviour and behaviour.takes("plain-path")
        unbounded, self.plan = self.plan, subgroups.within_wave_sizes(self.runner, self.plan)
        if self.plan is not unbounded and self.runner.backend.takes_behaviour:
            size = subgroups.subgroup_size(self.runner, self.plan, behaviour)
            behaviour = replace(behaviour, subgroup_size=size)
        self.plan = subgroups.with_size_for_shaders(self.runner, self.plan, behaviour)
        try:
            prepared = self.runner.prepare(self.plan, plain_path=self._plain_path)
            self._plain_path &= prepared.plain_path
        except CompileError as error:
            self.failures = from_error(error, self.runner.first_source)
            return
        if self.runner.backend.takes_behaviour:
            usual = Behaviour(subgroups.usual_size(self.plan), frozenset())
            behaviour = Behaviour(self.plan.subgroup_size).filled_from(behaviour)
            prepared = prepared.under(behaviour.filled_from(usual), work_limit)
        elif prepared.uses_subgroups:
            self._require_claimed_subgroup_size()
        self.runner.submit(prepared)
        self.prepared = prepared

    def wait(self) -> None:
        if self.prepared:
            try:
                self.outcome = self.runner.collect()
            except (CompileError, CrashError, HangError) as error:
                self.failures = from_error(error, self.runner.first_source)

    def judge(self, pool: Pool, values: ValueCheck | None = None) -> None:
        """`pool` lends the simulator, if it takes that to tell a driver's limit from a fault."""
        if self.prepared and self.prepared.null_addresses:
            if self.outcome:
                null_addresses.require_unfollowed(self.prepared, self.outcome)
            elif ("crash", "") in self.failures:
                null_addresses.explain_crash(self.runner, self.plan, pool)
        if self.prepared and self.outcome:
            readback = Readback(self.runner, self.plan, self.prepared, self.outcome)
            if self.behaviour.takes("widened-float16"):
                readback = replace(readback, roundings=self.outcome.float16_roundings)
            self.readback = readback
            try:
                self.failures, self.errors = _judged(readback, values)
            except (CrashError, HangError) as error:
                self.failures = from_error(error, self.runner.first_source)
            if self.failures and self.runner.backend.has_driver:
                driver_limits.rule_out(readback, self.failures, pool, values)

    def _require_claimed_subgroup_size(self) -> None:
        if claimed := self.plan.subgroup_sizes:
            size = probes.behaviour(self.runner.worker).subgroup_size
            if size and size not in claimed:
                who = "the spec"
                if any(self.runner.wave_sizes.values()):
                    who += " or the shader's `[WaveSize]`"
                raise UnsupportedError(f"{who} does not claim the device's subgroup size, {size}")


def _judged(run: Readback, values: ValueCheck | None) -> tuple[Failures, list[ErrorSample]]:
    failures = Judge(run).failures(values)
    if failures and run.roundings is not None and run.outcome.finished:
        # A kernel or a reference may round on purpose, so widening alone must not fail it.
        narrow = run.with_float16(widened=False)
        confirmed = Judge(narrow).failures(values) if narrow else failures
        if narrow and confirmed.keys().isdisjoint(failures):
            return {}, [each for each in narrow.errors if each.share <= 1]
        failures = {key: finding for key, finding in failures.items() if key in confirmed}
    return failures, run.errors
