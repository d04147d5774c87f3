"""`shaderkit bench`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.backends.registry import REGISTRY
from shaderkit.bench.baseline import Baseline
from shaderkit.bench.benchmark import Benchmark
from shaderkit.commands import selection
from shaderkit.commands.progress import Listener, ReportBuilder
from shaderkit.errors import UsageError
from shaderkit.files import shown
from shaderkit.gate import revision, verdict
from shaderkit.model.names import BACKENDS
from shaderkit.model.result import Report, Result
from shaderkit.model.source import Revision
from shaderkit.report import json_format
from shaderkit.settings import Settings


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


def bench(arguments: BenchArguments, settings: Settings, pool: Pool, listener: Listener) -> Report:
    if arguments.backends and not _timed(arguments.backends):
        name = arguments.backends[0]
        raise UsageError(f"`{name}` checks kernels and cannot time them; name another backend")
    requested = _timed(arguments.backends or settings.backends)
    pool.start(requested or _timed(BACKENDS))
    baseline = arguments.baseline and Baseline(
        json_format.load(arguments.baseline), shown(arguments.baseline)
    )
    found = selection.find_kernels(arguments.paths, arguments.keywords, settings)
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
    benchmark = Benchmark(pool, arguments.timeout or settings.timeout, listener.status)

    def steps(earlier: Revision | None) -> Iterator[list[Result]]:
        yield from selection.broken_specs(found)
        for kernel, label in work:
            absent = earlier and revision.absence(kernel, earlier)
            meant = list(filter(kernel.is_meant_for, backends))
            results = benchmark.sweep(kernel, label, meant, None if absent else earlier)
            if absent:
                results = [replace(each, warnings=(*each.warnings, absent)) for each in results]
            yield list(map(baseline.judge, results)) if baseline else results

    with revision.checked_out([kernel for kernel, _ in work], arguments.against) as earlier:
        devices = selection.describe_devices(pool, backends)
        listener.begin(len(work) + len(found.broken), None, devices)
        builder.gather(steps(earlier))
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
