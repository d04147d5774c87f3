"""Samples the library's mutants that fail by a mismatch: `python killed_mutants.py SEED`.

Prints a line of JSON for each, with the smallest of the run's cases that shows it.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from shaderkit.backends.pool import Pool
from shaderkit.errors import Discard, SpecError, UnsupportedError
from shaderkit.model.job import Launch
from shaderkit.model.names import DEFAULT_TIMEOUT, SIMULATOR
from shaderkit.mutate.analysis import MutantRunner
from shaderkit.mutate.operators import Site, sites
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.discovery import collect
from shaderkit.spec.kernel import Variant
from shaderkit.spirv import binary, graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id
from shaderkit.validate.cases import replay
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.cases.generator import CaseGenerator, PlannedCase
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.check.execution import Execution, check_plan
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against

ROOT = Path(__file__).parents[1]
CASES, PER_KERNEL = 12, 10
MOST_WORK = 0.1
"""A case that takes the simulator more is left out."""


@cache
def variants() -> dict[str, Variant]:
    kernels = collect([ROOT / "shaders"], ROOT).kernels
    return {k.name: next(iter(k.variants())) for k in kernels if k.is_meant_for(SIMULATOR)}


def changes_an_index(code: bytes, entries: list[str], site: Site) -> bool:
    """Whether the changed value flows to an index, through integers alone."""
    editor = Editor(binary.read(code))
    body = list(graph.body(editor.module))
    before = [(inst.op, list(inst.args)) for inst in body]
    sites(editor, entries)[site].plant()
    functions = {each.id: each for each in editor.module.functions}
    flows: dict[Id, set[Id]] = defaultdict(set)
    indices: set[Id] = set()
    for function in functions.values():
        for inst in function.instructions():
            scalar = editor.scalar(inst.type) if inst.type else None
            if inst.op.endswith("AccessChain"):
                indices.update(inst.args[1:])
                flows[inst.args[0]].add(inst.id)
            elif inst.op == "Store":
                flows[inst.args[1]].add(graph.trace(editor, inst.args[0]).root)
            elif inst.op == "ReturnValue":
                flows[inst.args[0]].add(function.id)
            elif inst.op == "FunctionCall":
                flows[inst.args[0]].add(inst.id)
                formal = (p for p in functions[inst.args[0]].parameters if p.id)
                for argument, parameter in zip(inst.args[1:], formal, strict=False):
                    flows[argument].add(parameter.id)
            elif scalar and "int" in scalar.dtype:
                for operand in inst.used_ids():
                    flows[operand].add(inst.id)
    pending = [i.id for i, old in zip(body, before, strict=True) if (i.op, i.args) != old and i.id]
    pending = [i for i in pending if (s := editor.scalar(editor[i].type)) and "int" in s.dtype]
    seen = set(pending)
    while pending:
        pending += (fresh := flows[pending.pop()] - seen)
        seen |= fresh
    return bool(seen & indices)


def mutant_runner(variant: Variant, site: Site, entries: list[str], pool: Pool) -> MutantRunner:
    runner = MutantRunner(variant.sources, pool[SIMULATOR], DEFAULT_TIMEOUT)
    runner.site, runner.entries = site, entries
    return runner


def run_case(
    runner: BackendRunner, variant: Variant, case: CaseId, pool: Pool, work_limit: float
) -> Execution:
    oracle = Oracle(variant.plan(case.shape, case.seed))
    return check_plan(runner, oracle.plan, pool, against(oracle), case.behaviour, work_limit)


@lru_cache(1)
def planned_cases(name: str, seed: int) -> list[PlannedCase]:
    variant = variants()[name]
    shapes = Shapes(variant, seed, CASES)
    generator = CaseGenerator(variant, [], shapes.stream(CASES), shapes.first_seed, CASES)
    return list(iter(generator.next, None))


def passing_cases(variant: Variant, seed: int, pool: Pool) -> Iterator[tuple[CaseId, Execution]]:
    runner = BackendRunner(variant.sources, pool[SIMULATOR], DEFAULT_TIMEOUT)
    for planned in planned_cases(variant.kernel.name, seed):
        with suppress(Discard):
            run = run_case(runner, variant, planned.case, pool, MOST_WORK)
            if run.finished and not run.failures:
                yield planned.case, run


def killed(variant: Variant, seed: int, pool: Pool) -> Iterator[dict[str, Any]]:
    runs = sorted(passing_cases(variant, seed, pool), key=lambda pair: pair[1].outcome.work)
    jobs = [run.prepared for _, run in runs]
    entries = sorted({s.entry for job in jobs for s in job.job.steps if isinstance(s, Launch)})
    codes = {each.key: each.files[".spv"] for job in jobs for each in job.artifacts}
    found = {key: sites(Editor(binary.read(code)), entries) for key, code in codes.items()}
    code_of = {site: codes[key] for key in sorted(codes) for site in found[key]}
    for site in Random(seed).sample(sorted(code_of), len(code_of)):
        runner = mutant_runner(variant, site, entries, pool)
        for case, original in runs:
            blocks = original.outcome.executed.blocks
            if not any(site in found[k] and found[k][site].block in blocks[k] for k in blocks):
                continue
            try:
                run = run_case(runner, variant, case, pool, 4 * original.outcome.work + 0.1)
            except (SpecError, UnsupportedError):  # a reference that the device feeds may choke
                break
            if run.finished and {kind for kind, _ in run.failures} == {"mismatch"}:
                yield {
                    "kernel": variant.kernel.name,
                    "site": asdict(replace(site, file=str(Path(site.file).relative_to(ROOT)))),
                    "entries": entries,
                    "seed": seed,
                    "token": replay.encode(variant, case),
                    "in_an_index": changes_an_index(code_of[site], entries, site),
                }
            if run.failures or not run.finished:
                break


if __name__ == "__main__":
    with Pool() as pool:
        for variant in variants().values():
            for mutant in islice(killed(variant, int(sys.argv[1]), pool), PER_KERNEL):
                print(json.dumps(mutant), flush=True)
