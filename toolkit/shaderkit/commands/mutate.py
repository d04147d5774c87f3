"""`shaderkit mutate`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.jobs.kernels import KernelHandle
from shaderkit.commands.jobs.messages import ShowStatus
from shaderkit.commands.jobs.scheduler import Scheduler, Task
from shaderkit.commands.progress import Listener, ReportBuilder
from shaderkit.gate import known
from shaderkit.model.names import SIMULATOR
from shaderkit.model.result import Finding, Report, Result
from shaderkit.mutate.analysis import mutation_test
from shaderkit.settings import Settings
from shaderkit.validate.search.variant import SearchOptions


@dataclass(frozen=True)
class MutateArguments:
    paths: Sequence[Path]
    seed: int
    mutants: int
    keywords: Sequence[str] = ()
    jobs: int | None = None


def _mutated(
    arguments: MutateArguments,
    settings: Settings,
    handle: KernelHandle,
    pool: Pool,
    status: ShowStatus,
) -> list[Result]:
    def reason_for(result: Result, finding: Finding) -> str | None:
        return known.reason_for(finding, result, replace(settings, profiles=()))

    options = SearchOptions(arguments.seed, settings.cases, settings.timeout, on_progress=status)
    return [mutation_test(handle.kernel(), pool, options, arguments.mutants, reason_for)]


def _broken(kernel: str, reason: str) -> list[Result]:
    return [Result(kernel, "error", backend=SIMULATOR, reason=reason)]


def mutate(arguments: MutateArguments, settings: Settings, listener: Listener) -> Report:
    builder = ReportBuilder("mutate", listener)
    found = selection.find_kernels(arguments.paths, arguments.keywords, settings)
    listener.begin(len(found.kernels) + len(found.broken), arguments.seed, {})

    run = partial(_mutated, arguments, settings)
    tasks = [
        Task(run, KernelHandle(kernel, found.loaded), kernel.name, partial(_broken, kernel.name))
        for kernel in found.kernels
    ]
    with Pool() as pool, Scheduler(arguments.jobs, pool, listener) as scheduler:
        builder.gather(chain(selection.broken_specs(found), scheduler.map(tasks)))
    mutations = [result.mutation for result in builder.results if result.mutation]
    killed = sum(each.killed for each in mutations)
    if total := sum(each.total for each in mutations):
        builder.notes.append(f"{killed} of {total} mutants were killed ({killed / total:.1%})")
        if never_ran := sum(len(each.never_ran) for each in mutations):
            unnoticed = total - killed - never_ran
            builder.notes.append(
                f"of the others, {never_ran} never ran, and {unnoticed} ran and went unnoticed"
            )
    else:
        builder.problems.append("no mutant was tried")
    return builder.report(compiler.tool_versions(), arguments.seed)
