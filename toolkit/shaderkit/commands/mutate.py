"""`shaderkit mutate`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.progress import Listener, Tally, status_of
from shaderkit.model.result import Report, Result
from shaderkit.mutate.hunt import hunt
from shaderkit.settings import Settings
from shaderkit.validate.search import Options


@dataclass(frozen=True)
class Request:
    paths: Sequence[Path]
    seed: int
    mutants: int
    keywords: Sequence[str] = ()


def mutate(request: Request, settings: Settings, listener: Listener) -> Report:
    tally = Tally("mutate", listener)
    found = selection.find_kernels(request.paths, request.keywords, settings)
    listener.begin(len(found.kernels) + len(found.broken), request.seed, {})

    def steps(pool: Pool) -> Iterator[list[Result]]:
        yield from selection.broken_specs(found)
        for kernel in found.kernels:
            show = status_of(kernel.name, listener)
            options = Options(request.seed, settings.cases, settings.timeout, on_progress=show)
            yield [hunt(kernel, pool, options, request.mutants)]

    with Pool() as pool:
        tally.gather(steps(pool))
    mutations = [result.mutation for result in tally.results if result.mutation]
    killed = sum(each.killed for each in mutations)
    if total := killed + sum(len(each.survived) for each in mutations):
        tally.notes.append(f"{killed} of {total} mutants were killed ({killed / total:.1%})")
    else:
        tally.problems.append("no mutant was tried")
    return tally.report(compiler.tool_versions(), request.seed)
