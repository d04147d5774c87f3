"""How often a trace finds a planted fault: `python benchmarks/localization.py [KERNEL...]`.

Each of the library's kernels gets a sample of `mutate`'s mutants. Those that fail by a mismatch are
traced on the smallest of the run's cases that shows it.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random

from shaderkit.backends.pool import Pool
from shaderkit.errors import SpecError
from shaderkit.files import shown
from shaderkit.model.job import Launch
from shaderkit.model.names import DEFAULT_TIMEOUT, SIMULATOR
from shaderkit.mutate.analysis import MutantRunner
from shaderkit.mutate.operators import Site, sites
from shaderkit.spec.discovery import collect
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.spirv import binary, graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id
from shaderkit.validate.check.execution import Execution, check_plan
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.variant import SearchOptions, validate_variant
from shaderkit.validate.trace.element import trace_element
from shaderkit.validate.trace.locating import located

ROOT = Path(__file__).parents[1]
SEED, CASES, MUTANTS = 1, 12, 60
Run = tuple[Execution, Oracle]


def kernels() -> dict[str, Kernel]:
    return {each.name: each for each in collect([ROOT / "shaders"], ROOT).kernels}


def changes_an_index(code: bytes, entries: set[str], site: Site) -> bool:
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
    pending = [each for each in pending if "int" in editor.scalar(editor[each].type).dtype]
    seen = set(pending)
    while pending:
        pending += (fresh := flows[pending.pop()] - seen)
        seen |= fresh
    return bool(seen & indices)


def trace_mutant(
    variant: Variant, site: Site, entries: set[str], runs: list[Run], pool: Pool
) -> Iterator[str]:
    """What the trace got right, if the mutant fails by a mismatch."""

    def check(named: bool, original: Execution, oracle: Oracle) -> Execution:
        runner = runners[named]
        limit = 4 * original.outcome.work + 0.1
        return check_plan(runner, oracle.plan, pool, against(oracle), original.behaviour, limit)

    runners = [MutantRunner(variant.sources, pool[SIMULATOR], DEFAULT_TIMEOUT) for _ in range(2)]
    for named, runner in enumerate(runners):
        runner.site, runner.entries, runner.keeps_names = site, entries, bool(named)
    for run in runs:
        if (mutant := check(False, *run)).failures or not mutant.finished:
            break
    else:
        return
    for (kind, identity), finding in list(mutant.failures.items())[:1]:
        if kind != "mismatch" or not (wrong := mutant.readback.wrong_elements.get(identity)):
            return
        start = time.monotonic()
        finding = located(finding, mutant.readback, wrong, is_wrong_here=True)
        yield from ["over two seconds"] * (time.monotonic() - start > 2)
        story = trace_element(check(True, *run).readback, wrong.buffer, wrong.index, ()).story
        place = shown(site.file), site.line
        yield "mismatches"
        yield from ["is the line"] * (place == (finding.file, finding.line))
        yield from ["is a suspect"] * (place in [(s.file, s.line) for s in finding.suspects])
        yield from ["has suspects"] * bool(finding.suspects)
        yield from ["said to be arithmetic"] * ("indexing is right" in finding.message)
        yield from ["is in the story"] * (place in [(shown(s.file), s.line) for s in story])


def measure(name: str) -> Counter[tuple[bool, str]]:
    variant, counts = next(iter(kernels()[name].variants())), Counter[tuple[bool, str]]()
    runs: list[Run] = []
    with Pool() as pool:
        options = SearchOptions(SEED, CASES, on_simulated=runs.append)
        validate_variant(variant, [SIMULATOR], pool, options)
        runs = sorted((each for each in runs if each[0].finished), key=lambda r: r[0].outcome.work)
        runs = runs[: len(runs) * 2 // 3]  # a survivor takes them all
        jobs = [execution.prepared for execution, _ in runs]
        entries = {s.entry for job in jobs for s in job.job.steps if isinstance(s, Launch)}
        codes = {each.files[".spv"] for job in jobs for each in job.artifacts}
        found = {s: c for c in sorted(codes) for s in sites(Editor(binary.read(c)), entries)}
        for site in Random(SEED).sample(sorted(found), min(MUTANTS, len(found))):
            try:
                facts = list(trace_mutant(variant, site, entries, runs, pool))
            except SpecError:  # a reference that the device feeds may choke
                continue
            is_index = bool(facts) and changes_an_index(found[site], entries, site)
            counts.update((is_index, fact) for fact in facts)
    return counts


if __name__ == "__main__":
    with ProcessPoolExecutor() as processes:
        total = sum(processes.map(measure, sys.argv[1:] or kernels()), Counter())
    print(f"{'':24}{'in an index':>12}{'all':>6}")
    for fact in sorted({fact for _, fact in total}, key=lambda each: -total[True, each]):
        print(f"{fact:24}{total[True, fact]:12}{total[True, fact] + total[False, fact]:6}")
