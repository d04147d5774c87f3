"""`shaderkit mutate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.progress import Listener, ReportBuilder, status_of
from shaderkit.gate import known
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


def mutate(arguments: MutateArguments, settings: Settings, listener: Listener) -> Report:
    builder = ReportBuilder("mutate", listener)
    found = selection.find_kernels(arguments.paths, arguments.keywords, settings)
    listener.begin(len(found.kernels) + len(found.broken), arguments.seed, {})

    def reason_for(result: Result, finding: Finding) -> str | None:
        return known.reason_for(finding, result, replace(settings, profiles=()))

    def steps(pool: Pool) -> Iterator[list[Result]]:
        yield from selection.broken_specs(found)
        for kernel in found.kernels:
            show = status_of(kernel.name, listener)
            options = SearchOptions(
                arguments.seed, settings.cases, settings.timeout, on_progress=show
            )
            yield [mutation_test(kernel, pool, options, arguments.mutants, reason_for)]

    with Pool() as pool:
        builder.gather(steps(pool))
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
