"""Checking and then timing one bench shape, in every variant and on every backend."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import inf
from statistics import quantiles

from shaderkit.backends.pool import Pool
from shaderkit.bench.against import STUCK_CLOCK, compared, measure_in_turns
from shaderkit.bench.ceilings import USUAL_COMPONENTS, Ceilings, matrix_rate, seconds_to_move
from shaderkit.errors import (
    CrashError,
    Discard,
    HangError,
    ShaderkitError,
    SpecError,
    ToolError,
    UnsupportedError,
)
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Samples
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding, PipelineStatistics, Result, Timing, written
from shaderkit.model.source import Revision
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.toolchain import contention
from shaderkit.validate.cases import replay
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.check.execution import check_plan
from shaderkit.validate.check.failures import Failure, from_error
from shaderkit.validate.check.limits import over_limit
from shaderkit.validate.check.readback import Readback
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.results import BackendResults, runners_for

MEMORY_LIMIT = 8 << 30
SEED = 0
"""Even, so the values are standard normal; fixed, so that runs can be compared."""
_LARGE_BYTES = 32 << 20


@dataclass
class _Trial:
    """One variant on one backend."""

    results: BackendResults
    oracle: Oracle
    findings: list[Finding] = field(default_factory=list)
    passed: Readback | None = None
    """The run that was checked, if it found nothing."""


class Benchmark:
    def __init__(
        self,
        pool: Pool,
        ceilings: Mapping[str, Ceilings | ShaderkitError],
        timeout: float,
        on_progress: Callable[[str], None],
    ) -> None:
        self._pool = pool
        self._ceilings = ceilings
        self._timeout = timeout
        self._on_progress = on_progress
        # Elsewhere, work on the CPU slows the device.
        is_apart = all(device.discrete for device in pool.devices().values())
        self._on_host = contention.on_host if is_apart else nullcontext
        self._seconds_to_move = cache(seconds_to_move)
        self._matrix_rate = cache(matrix_rate)

    def sweep(
        self, kernel: Kernel, label: str, backends: Sequence[str], revision: Revision | None
    ) -> list[Result]:
        """By backend, then variant; the fastest variant of each backend is marked."""
        results: list[Result] = []
        earlier: Oracle | None = None
        workers = self._pool.start(backends)
        for worker in workers:
            worker.start()
        with kernel.scope.active():
            for variant in kernel.variants():
                runners = runners_for(variant, backends, self._pool, self._timeout)
                pending = [BackendResults(variant, runner) for runner in runners]
                try:
                    with self._on_host():
                        earlier = self._oracle(variant, label, earlier)
                except (SpecError, Discard) as error:
                    for each in pending:
                        each.error = str(error) if isinstance(error, SpecError) else None
                        each.leave_out(f"the shape was discarded: {error}")
                        results.append(replace(each.result([], None), timing=Timing(label)))
                    continue
                results += self._check_and_time(pending, label, earlier, revision)
        if earlier and sum(buffer.nbytes for buffer in earlier.plan.buffers) > _LARGE_BYTES:
            # A process that has held many large buffers can place the next ones badly.
            for worker in workers:
                worker.stop()
        self._pool.settle()
        return [
            each for name in backends for each in _ranked([r for r in results if r.backend == name])
        ]

    def _oracle(self, variant: Variant, label: str, earlier: Oracle | None) -> Oracle:
        self._on_progress(f"{written(variant.values)} computing the reference".strip())
        plan = variant.plan(variant.kernel.bench[label], SEED, memory_limit=MEMORY_LIMIT)
        oracle = Oracle(plan)
        if earlier:
            oracle.inherit(earlier)
        _ = oracle.fixed
        return oracle

    def _check_and_time(
        self, pending: list[BackendResults], label: str, oracle: Oracle, revision: Revision | None
    ) -> list[Result]:
        trials = [self._check(each, label, oracle) for each in pending]
        with contention.quiet():
            return [self._time(trial, label, revision) for trial in trials]

    def _check(self, results: BackendResults, label: str, oracle: Oracle) -> _Trial:
        runner, trial = results.runner, _Trial(results, oracle)
        self._on_progress(f"{written(results.variant.values)} checking on {runner.name}".strip())
        with results.recording_errors():
            try:
                trial.oracle = oracle = oracle.on(runner, Behaviour())
                _ = oracle.fixed
            except Discard as reason:
                raise UnsupportedError(f"the shape was discarded: {reason}") from None
            trial.findings += filter(None, [over_limit(replace(oracle.plan, replan=None))])
            if not trial.findings:
                values = partial(self._mismatches, oracle)
                execution = check_plan(runner, oracle.plan, self._pool, values)
                results.record(_case(results.variant, label), execution, oracle)
                trial.findings += execution.failures.values()
                trial.passed = None if trial.findings else execution.readback
        return trial

    def _mismatches(self, oracle: Oracle, run: Readback) -> list[Failure]:
        with self._on_host():
            return list(against(oracle, suggests_bounds=False)(run))

    def _time(self, trial: _Trial, label: str, revision: Revision | None) -> Result:
        results, findings = trial.results, trial.findings
        variant, runner, timing = results.variant, results.runner, Timing(label)
        now = then = None
        pipelines: tuple[PipelineStatistics, ...] = ()
        self._on_progress(f"{written(variant.values)} timing on {runner.name}".strip())
        with results.recording_errors():
            if run := trial.passed:
                try:
                    if revision:
                        now, then = measure_in_turns(trial.oracle, run, revision)
                    timing = self._timing(run, now or runner.measure(run.prepared), label)
                    pipelines = runner.statistics(run.prepared)
                except (CrashError, HangError) as error:
                    findings = list(from_error(error, runner.first_source).values())
        case = _case(variant, label)
        named = [replay.with_case(each, variant, case, runner.name) for each in findings]
        result = results.result(named, "every expected output is empty")
        result = replace(result, timing=timing, pipelines=pipelines)
        if revision and now and then and timing.median_us:
            return compared(result, trial.oracle.plan, now, then, revision.ref)
        return result

    def _timing(self, run: Readback, samples: Samples, label: str) -> Timing:
        runner, plan = run.runner, run.plan
        low, median, high = quantiles(samples.seconds)
        if median <= 0:
            raise ToolError(STUCK_CLOCK)
        if isinstance(ceilings := self._ceilings[runner.name], ShaderkitError):
            raise ToolError(f"the device's ceilings could not be measured: {ceilings}")
        entries = (entry for each in run.prepared.artifacts for entry in each.entry_points)
        used = {each.components for entry in entries for each in entry.matrices.multiply_adds}
        rate, matrices = ceilings.flops_per_second, ceilings.matrix_flops_per_second
        if used and not (matrices and used == {USUAL_COMPONENTS}):
            rates = [self._matrix_rate(runner.worker, each) or 0 for each in sorted(used)]
            matrices = max(rates) if all(rates) else None
        if used:
            rate = max(rate, matrices or inf)
        floor = max(plan.bytes / ceilings.bytes_per_second, plan.flops / rate)
        # A `cost` beyond the buffers counts some bytes twice, and a cache may serve those.
        fits = 0 < plan.bytes <= 2 * sum(buffer.nbytes for buffer in plan.buffers)
        moving = self._seconds_to_move(runner.worker, *_traffic(plan)) if fits else None
        return Timing(
            label,
            median * 1e6,
            low * 1e6,
            high * 1e6,
            len(samples.seconds),
            "gpu" if runner.device.timestamps else "wall",
            build_ms=samples.build_seconds * 1e3,
            gbps=plan.bytes / median / 1e9 or None,
            tflops=plan.flops / median / 1e12 or None,
            copy_gbps=ceilings.bytes_per_second / 1e9,
            peak_tflops=ceilings.flops_per_second / 1e12,
            floor_us=floor * 1e6 or None,
            matrix_tflops=matrices and matrices / 1e12,
            move_us=moving * 1e6 if moving else None,
        )


def _case(variant: Variant, label: str) -> CaseId:
    return CaseId(variant.kernel.bench[label], SEED)


def _traffic(plan: Plan) -> tuple[int, int]:
    """`cost`'s bytes as read and written, in the proportion of the buffers. State is both."""
    read, wrote = (
        sum(buffer.nbytes for buffer in plan.buffers if buffer.role in (role, "state"))
        for role in ("input", "output")
    )
    share = plan.bytes / max(1, read + wrote)
    return round(read * share), round(wrote * share)


def _ranked(results: list[Result]) -> list[Result]:
    timed = [
        (r.timing.median_us, i, r.timing)
        for i, r in enumerate(results)
        if r.timing and r.timing.median_us
    ]
    if len(timed) > 1:
        _, index, timing = min(timed)
        results[index] = replace(results[index], timing=replace(timing, best=True))
    return results
