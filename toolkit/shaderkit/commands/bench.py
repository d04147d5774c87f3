"""`shaderkit bench`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.bench.baseline import Baseline
from shaderkit.bench.stopwatch import Stopwatch
from shaderkit.commands import selection
from shaderkit.commands.progress import Listener, Tally
from shaderkit.errors import UsageError
from shaderkit.files import shown
from shaderkit.gate import verdict
from shaderkit.model.names import BACKENDS
from shaderkit.model.result import Report, Result
from shaderkit.report import json_format
from shaderkit.settings import Settings


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path]
    keywords: Sequence[str] = ()
    backends: Sequence[str] = ()
    label: str | None = None
    timeout: float | None = None
    baseline: Path | None = None


def _timed(backends: Sequence[str]) -> list[str]:
    return [name for name in backends if name != "sim"]


def bench(request: Request, settings: Settings, pool: Pool, listener: Listener) -> Report:
    if request.backends and not _timed(request.backends):
        raise UsageError("`sim` checks kernels and cannot time them; name another backend")
    requested = _timed(request.backends or settings.backends)
    pool.start(requested or _timed(BACKENDS))
    baseline = request.baseline and Baseline(
        json_format.load(request.baseline), shown(request.baseline)
    )
    found = selection.find_kernels(request.paths, request.keywords, settings)
    wanted = (request.label or "").lower()
    work = [(k, label) for k in found.kernels for label in k.bench if wanted in label.lower()]
    if not work and not found.broken:
        which = (
            f" with {request.label!r} in its label" if wanted else '; add `bench={"label": {...}}`'
        )
        raise UsageError(f"no kernel has a bench shape{which}")
    backends, missing = selection.choose_backends(pool, requested, _timed(BACKENDS))
    for name in backends if baseline else ():
        assert baseline
        baseline.check_device(name, pool[name].device)

    tally = Tally("bench", listener, notes=list(missing.values()))
    listener.begin(len(work) + len(found.broken), None, selection.describe_devices(pool, backends))
    stopwatch = Stopwatch(pool, request.timeout or settings.timeout, listener.status)

    def steps() -> Iterator[list[Result]]:
        yield from selection.broken_specs(found)
        for kernel, label in work:
            results = stopwatch.sweep(kernel, label, list(filter(kernel.is_meant_for, backends)))
            yield list(map(baseline.judge, results)) if baseline else results

    tally.gather(steps())
    if untimed := [kernel.name for kernel in found.kernels if not kernel.bench]:
        tally.notes.append(f"these have no bench shapes: {', '.join(untimed)}")
    tally.problems += verdict.never_ran(tally.results)
    if not tally.results:
        tally.problems.append("nothing ran: no kernel is meant for these backends")
    elif baseline and not baseline.compared:
        tally.problems.append("the baseline has none of these timings, so nothing was compared")
    return tally.report(compiler.tool_versions())
