"""Checking and then timing one bench shape, in every variant and on every backend."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import quantiles

from shaderkit.backends.pool import Pool
from shaderkit.bench.against import STUCK_CLOCK, compared, measure_in_turns
from shaderkit.bench.ceilings import Ceilings, measure_ceilings
from shaderkit.errors import CrashError, Discard, HangError, SpecError, ToolError, UnsupportedError
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Samples
from shaderkit.model.result import Finding, PipelineStatistics, Result, Timing
from shaderkit.model.source import Revision
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.validate.cases import replay
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.check.execution import check_plan
from shaderkit.validate.check.failures import from_error
from shaderkit.validate.check.limits import over_limit
from shaderkit.validate.check.readback import Readback
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.results import BackendResults, runners_for

MEMORY_LIMIT = 8 << 30
_SEED = 0
"""Even, so the values are standard normal; fixed, so that runs can be compared."""
_LARGE_BYTES = 32 << 20


class Benchmark:
    def __init__(self, pool: Pool, timeout: float, on_progress: Callable[[str], None]) -> None:
        self._pool = pool
        self._timeout = timeout
        self._on_progress = on_progress
        self._ceilings: dict[str, Ceilings] = {}

    def sweep(
        self, kernel: Kernel, label: str, backends: Sequence[str], revision: Revision | None
    ) -> list[Result]:
        """By backend, then variant; the fastest variant of each backend is marked."""
        results: list[Result] = []
        earlier: Oracle | None = None
        with kernel.scope.active():
            for variant in kernel.variants():
                runners = runners_for(variant, backends, self._pool, self._timeout)
                pending = [BackendResults(variant, runner) for runner in runners]
                try:
                    oracle = self._oracle(variant, label, earlier)
                except (SpecError, Discard) as error:
                    for each in pending:
                        each.error = str(error) if isinstance(error, SpecError) else None
                        each.leave_out(f"the shape was discarded: {error}")
                        results.append(replace(each.result([], None), timing=Timing(label)))
                    continue
                results += (self._time(each, label, oracle, revision) for each in pending)
                earlier = oracle
        if earlier and sum(buffer.nbytes for buffer in earlier.plan.buffers) > _LARGE_BYTES:
            # A process that has held many large buffers can place the next ones badly.
            for worker in self._pool.start(backends):
                worker.restart()
        return [
            each for name in backends for each in _ranked([r for r in results if r.backend == name])
        ]

    def _oracle(self, variant: Variant, label: str, earlier: Oracle | None) -> Oracle:
        self._on_progress(f"{variant.title} {label}: computing the reference")
        oracle = Oracle(variant.plan(variant.kernel.bench[label], _SEED, memory_limit=MEMORY_LIMIT))
        if earlier:
            oracle.inherit(earlier)
        _ = oracle.fixed
        return oracle

    def _time(
        self, results: BackendResults, label: str, oracle: Oracle, revision: Revision | None
    ) -> Result:
        variant, runner, timing = results.variant, results.runner, Timing(label)
        now = then = None
        pipelines: tuple[PipelineStatistics, ...] = ()
        case = CaseId(variant.kernel.bench[label], _SEED)
        self._on_progress(f"{variant.title} {label} on {runner.name}")
        findings: list[Finding] = []
        with results.recording_errors():
            try:
                oracle = oracle.on(runner, Behaviour())
                _ = oracle.fixed
            except Discard as reason:
                raise UnsupportedError(f"the shape was discarded: {reason}") from None
            findings += filter(None, [over_limit(replace(oracle.plan, replan=None))])
            if not findings:
                execution = check_plan(runner, oracle.plan, self._pool, against(oracle))
                results.record(case, execution, oracle)
                findings = list(execution.failures.values())
                if execution.prepared and execution.outcome and not findings:
                    run = Readback(runner, execution.plan, execution.prepared, execution.outcome)
                    try:
                        if revision:
                            now, then = measure_in_turns(oracle, run, revision)
                        timing = self._timing(run, now or runner.measure(run.prepared), label)
                        pipelines = runner.statistics(run.prepared)
                    except (CrashError, HangError) as error:
                        findings = list(from_error(error, runner.first_source).values())
        named = [replay.with_case(each, variant, case, runner.name) for each in findings]
        result = replace(results.result(named, "every expected output is empty"), timing=timing)
        result = replace(result, pipelines=pipelines)
        if revision and now and then and timing.median_us:
            return compared(result, oracle.plan, now, then, revision.ref)
        return result

    def _timing(self, run: Readback, samples: Samples, label: str) -> Timing:
        runner, prepared, plan = run.runner, run.prepared, run.plan
        low, median, high = quantiles(samples.seconds)
        if median <= 0:
            raise ToolError(STUCK_CLOCK)
        if runner.name not in self._ceilings:
            self._ceilings[runner.name] = measure_ceilings(runner.worker)
        ceilings = self._ceilings[runner.name]
        needs = {
            need for a in prepared.artifacts for entry in a.entry_points for need in entry.needs
        }
        # Matrix units are faster than the f32 rate that was measured, which is then no floor.
        flops = 0 if "cooperative-matrix" in needs else plan.flops
        floor = max(plan.bytes / ceilings.bytes_per_second, flops / ceilings.flops_per_second)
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
        )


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
