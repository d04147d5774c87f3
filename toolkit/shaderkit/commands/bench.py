"""`shaderkit bench`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.backends.registry import REGISTRY
from shaderkit.backends.worker import Worker
from shaderkit.bench.baseline import Baseline
from shaderkit.bench.benchmark import MEMORY_LIMIT, SEED, Benchmark
from shaderkit.bench.ceilings import Ceilings, measure_ceilings
from shaderkit.commands import selection
from shaderkit.commands.jobs.kernels import KernelHandle
from shaderkit.commands.jobs.messages import ShowStatus
from shaderkit.commands.jobs.scheduler import Scheduler, Task, default_jobs
from shaderkit.commands.progress import Listener, ReportBuilder
from shaderkit.errors import Discard, ShaderkitError, SpecError, UsageError
from shaderkit.files import shown
from shaderkit.gate import revision, verdict
from shaderkit.model.names import BACKENDS
from shaderkit.model.result import Report, Result, Timing
from shaderkit.model.source import Revision
from shaderkit.report import json_format
from shaderkit.settings import Settings
from shaderkit.spec.kernel import Kernel

_SPEC_TIMEOUTS = 10
"""A reference may take minutes at a bench shape."""
_COPIES, _COPIES_A_BACKEND = 16, 4
"""How many times its buffers a sweep may hold: a reference widens them, and has temporaries."""
_LEAST_SWEEP_BYTES = 2 << 30


@dataclass(frozen=True)
class BenchArguments:
    paths: Sequence[Path]
    keywords: Sequence[str] = ()
    backends: Sequence[str] = ()
    label: str | None = None
    timeout: float | None = None
    baseline: Path | None = None
    against: str | None = None


def _timed(backends: Sequence[str]) -> list[str]:
    return [name for name in backends if REGISTRY[name].can_time]


def _ceilings(worker: Worker, listener: Listener) -> Ceilings | ShaderkitError:
    listener.status(f"measuring the ceilings of {worker.backend.name}")
    try:
        return measure_ceilings(worker)
    except ShaderkitError as error:
        return error


def _bytes(kernel: Kernel, label: str) -> int:
    """Of a bench shape's buffers, learnt without drawing its inputs."""
    variant = next(kernel.variants())
    try:
        with kernel.scope.active():
            plan = variant.plan(kernel.bench[label], SEED, memory_limit=MEMORY_LIMIT, dry_run=True)
    except (Discard, SpecError):
        return 0
    return sum(buffer.nbytes for buffer in plan.buffers)


def _sweep(
    ceilings: Mapping[str, Ceilings | ShaderkitError],
    timeout: float,
    earlier: Revision | None,
    item: tuple[KernelHandle, str, list[str]],
    pool: Pool,
    status: ShowStatus,
) -> list[Result]:
    handle, label, backends = item
    kernel = handle.kernel()
    absent = earlier and revision.absence(kernel, earlier)
    benchmark = Benchmark(pool, ceilings, timeout, status)
    results = benchmark.sweep(kernel, label, backends, None if absent else earlier)
    return [replace(r, warnings=(*r.warnings, absent)) for r in results] if absent else results


def _lost(kernel: str, label: str, backends: Sequence[str], reason: str) -> list[Result]:
    timing = Timing(label)
    return [Result(kernel, "error", backend=b, reason=reason, timing=timing) for b in backends]


def bench(arguments: BenchArguments, settings: Settings, pool: Pool, listener: Listener) -> Report:
    if arguments.backends and not _timed(arguments.backends):
        name = arguments.backends[0]
        raise UsageError(f"`{name}` checks kernels and cannot time them; name another backend")
    requested = _timed(arguments.backends or settings.backends)
    pool.start(requested or _timed(BACKENDS))
    baseline = arguments.baseline and Baseline(
        json_format.load(arguments.baseline), shown(arguments.baseline)
    )
    timeout = arguments.timeout or settings.timeout
    spec_timeout = _SPEC_TIMEOUTS * timeout
    found = selection.find_kernels(arguments.paths, arguments.keywords, settings, spec_timeout)
    wanted = (arguments.label or "").lower()
    work = [(k, label) for k in found.kernels for label in k.bench if wanted in label.lower()]
    if not work and not found.broken:
        which = (
            f" with {arguments.label!r} in its label"
            if wanted
            else '; add `bench={"label": {...}}`'
        )
        raise UsageError(f"no kernel has a bench shape{which}")
    backends, missing = selection.choose_backends(pool, requested, _timed(BACKENDS))
    for name in backends if baseline else ():
        assert baseline
        baseline.check_device(name, pool[name].device)

    builder = ReportBuilder("bench", listener, notes=list(missing.values()))

    def steps(earlier: Revision | None, stack: ExitStack) -> Iterator[list[Result]]:
        yield from selection.broken_specs(found)
        used = [name for name in backends if any(k.is_meant_for(name) for k, _ in work)]
        ceilings = {name: _ceilings(pool[name], listener) for name in used}
        pool.close()  # after their large buffers, as after a sweep's
        sweep = partial(_sweep, ceilings, timeout, earlier)
        tasks, largest = [], 0
        for kernel, label in work:
            meant = list(filter(kernel.is_meant_for, backends))
            size = _bytes(kernel, label) if meant and len(work) > 1 else 0
            item = KernelHandle(kernel, found.loaded), label, meant
            lost = partial(_lost, kernel.name, label, meant)
            tasks.append(Task(sweep, item, f"{kernel.name} {label}", lost))
            largest = max(largest, size * (_COPIES + _COPIES_A_BACKEND * len(meant)))
        jobs = default_jobs(pool, max(largest, _LEAST_SWEEP_BYTES))
        for results in stack.enter_context(Scheduler(jobs, pool, listener)).map(tasks):
            yield list(map(baseline.judge, results)) if baseline else results

    with revision.checked_out([kernel for kernel, _ in work], arguments.against) as earlier:
        devices = selection.describe_devices(pool, backends)
        listener.begin(len(work) + len(found.broken), None, devices)
        with ExitStack() as stack:
            builder.gather(steps(earlier, stack))
    if untimed := [kernel.name for kernel in found.kernels if not kernel.bench]:
        builder.notes.append(f"these have no bench shapes: {', '.join(untimed)}")
    builder.problems += verdict.never_ran(builder.results)
    if not builder.results:
        builder.problems.append("nothing ran: no kernel is meant for these backends")
    elif baseline and not baseline.compared:
        builder.problems.append("the baseline has none of these timings, so nothing was compared")
    elif earlier and not any(each.timing and each.timing.against_us for each in builder.results):
        builder.problems.append(f"nothing was timed against {earlier.ref}")
    return builder.report(compiler.tool_versions())
