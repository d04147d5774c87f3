"""Validating variants as a scheduler's tasks. Nothing here depends on which ends first."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs.kernels import KernelHandle
from shaderkit.commands.jobs.messages import ShowStatus
from shaderkit.commands.jobs.scheduler import Scheduler, Task
from shaderkit.errors import SpecError
from shaderkit.model.result import Result
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases.saved import DeferredFailures, SavedEntry
from shaderkit.validate.search.siblings import Searched, search
from shaderkit.validate.search.variant import SearchOptions

Work = Sequence[tuple[Variant, SearchOptions]]
_SearchedVariant = tuple[Searched, list[SavedEntry]]


@dataclass(frozen=True)
class _VariantSearch:
    handle: KernelHandle
    values: Shape
    backends: Sequence[str]
    options: SearchOptions
    error: Result

    def broken(self, reason: str) -> _SearchedVariant:
        results = [replace(self.error, backend=name, reason=reason) for name in self.backends]
        return Searched(results), []


_SearchTask = Task[_VariantSearch, _SearchedVariant]


def _run(item: _VariantSearch, pool: Pool, status: ShowStatus) -> _SearchedVariant:
    try:
        variant = item.handle.variant(item.values)
    except SpecError as error:
        return item.broken(str(error))
    # A search may end after --fail-fast has stopped the run, and must then leave no trace.
    saved = DeferredFailures(item.options.saved) if item.options.saved else None
    options = replace(item.options, saved=saved, on_progress=status)
    return search(variant, item.backends, pool, options), saved.added if saved else []


def _task(
    variant: Variant, backends: Sequence[str], options: SearchOptions, paths: Sequence[Path]
) -> _SearchTask:
    kernel = variant.kernel
    error = Result(kernel.name, "error", variant.values)
    meant = list(filter(kernel.is_meant_for, backends))
    item = _VariantSearch(KernelHandle(kernel, paths), variant.values, meant, options, error)
    return Task(_run, item, variant.title, item.broken, _cost(variant) * bool(meant))


def _cost(variant: Variant) -> float:
    return sum(each.path.stat().st_size for each in variant.sources.values() if each.path.is_file())


def validate_all(
    work: Work,
    backends: Sequence[str],
    scheduler: Scheduler,
    paths: Sequence[Path] = (),
    one_by_one: bool = False,
) -> Iterator[list[Result]]:
    """Each variant's results, in order. Ctrl-C gives those that had finished, and is then raised.

    `one_by_one` gives each as early as can be, so siblings do not share their failing cases.
    """
    tasks = {variant: _task(variant, backends, options, paths) for variant, options in work}
    for task in tasks.values() if one_by_one else ():
        task.cost = 0
    scheduler.submit(tasks.values())
    searched: dict[Variant, Searched] = {}
    try:
        for _, group in itertools.groupby(list(tasks), lambda v: v if one_by_one else v.kernel):
            siblings = list(group)
            for variant in siblings:
                searched[variant] = _finished(tasks[variant], scheduler)
            firsts, retries = [searched[variant] for variant in siblings], {}
            for variant, first in zip(siblings, firsts, strict=True):
                if cases := first.untried(firsts):
                    options = replace(tasks[variant].item.options, also=cases, cases=0)
                    retries[variant] = _task(variant, first.passed, options, paths)
            scheduler.submit(retries.values())
            for variant, task in retries.items():
                searched[variant] = searched[variant].with_failures(_finished(task, scheduler))
            for variant in siblings:
                del tasks[variant]
                yield searched.pop(variant).results
    except KeyboardInterrupt:
        for variant, task in tasks.items():
            if task.completion:
                yield (searched.get(variant) or _finished(task, scheduler)).results
        raise


def _finished(task: _SearchTask, scheduler: Scheduler) -> Searched:
    searched, entries = scheduler.value(task)
    saved = task.item.options.saved
    if saved and (warning := saved.store(entries)):
        results = [
            replace(each, warnings=(*each.warnings, warning)) if each.findings else each
            for each in searched.results
        ]
        return replace(searched, results=results)
    return searched
