"""Running one kernel's spec against each of its mutants."""

import random
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from shaderkit.backends.pool import Pool
from shaderkit.errors import Discard, SpecError, UnsupportedError
from shaderkit.files import read_text, shown
from shaderkit.model.artifact import Artifact
from shaderkit.model.job import Launch
from shaderkit.model.names import SIMULATOR
from shaderkit.model.plan import Pass
from shaderkit.model.result import Mutant, Mutation, Result
from shaderkit.model.source import Source
from shaderkit.mutate.operators import Site, sites
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.spirv import binary
from shaderkit.spirv.editor import Editor
from shaderkit.validate.check.execution import Execution, check_plan
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.variant import SearchOptions, validate_variant

_SLOWDOWN = 10
"""A mutant that needs so many times the work has had a loop derailed, and counts as caught."""


@dataclass
class _PassingRuns:
    """The cases that the unchanged variant passed, and the faults that it has room for."""

    variant: Variant
    runs: list[tuple[Execution, Oracle]]
    entries: set[str]
    sites: set[Site]


class _MutantRunner(BackendRunner):
    site: Site
    entries: Collection[str]

    def build(self, source: Source, step: Pass, entry: str) -> Artifact:
        artifact = super().build(source, step, entry)
        editor = Editor(binary.read(artifact.files[".spv"]))
        if plant := sites(editor, self.entries).get(self.site):
            plant()
            files = {".spv": binary.write(editor.module, lines=True)}
            return replace(artifact, key=f"{artifact.key} {self.site}", files=files)
        return artifact


def mutation_test(kernel: Kernel, pool: Pool, options: SearchOptions, most: int) -> Result:
    """A mutant is killed when any variant's spec notices it."""
    if not kernel.is_meant_for(SIMULATOR):
        return Result(kernel.name, "skip", backend=SIMULATOR, reason="it is not meant for `sim`")
    passing = []
    for variant in kernel.variants():
        runs: list[tuple[Execution, Oracle]] = []
        (result,) = validate_variant(
            variant, [SIMULATOR], pool, replace(options, on_simulated=runs.append)
        )
        if result.status != "pass":
            return replace(result, reason=result.reason or "it fails with no fault planted")
        passing.append(_passing_runs(variant, runs))

    everywhere = sorted({site for each in passing for site in each.sites})
    if not everywhere:
        return replace(result, variant={}, status="skip", reason="it has no source lines to mutate")
    chosen = sorted(random.Random(options.seed).sample(everywhere, min(most, len(everywhere))))
    survivors = []
    with kernel.scope.active():
        for number, site in enumerate(chosen, 1):
            options.on_progress(f"mutant {number} of {len(chosen)}")
            if not any(_kills(each, site, pool, options) for each in passing if site in each.sites):
                survivors.append(_described(site))
    sampled = f"these {len(chosen)} mutants are a sample of {len(everywhere)}; see --mutants"
    return replace(
        result,
        variant={},
        mutation=Mutation(len(chosen) - len(survivors), tuple(survivors)),
        warnings=(*result.warnings, sampled) if len(chosen) < len(everywhere) else result.warnings,
    )


def _passing_runs(variant: Variant, runs: list[tuple[Execution, Oracle]]) -> _PassingRuns:
    finished = [run for run in runs if run[0].finished]
    jobs = [each.prepared for each, _ in finished if each.prepared]
    entries = {step.entry for run in jobs for step in run.job.steps if isinstance(step, Launch)}
    codes = {artifact.files[".spv"] for run in jobs for artifact in run.artifacts}
    found = {site for code in codes for site in sites(Editor(binary.read(code)), entries)}
    finished.sort(key=lambda run: run[0].outcome.work if run[0].outcome else 0)
    return _PassingRuns(variant, finished, entries, {s for s in found if Path(s.file).is_file()})


def _kills(passing: _PassingRuns, site: Site, pool: Pool, options: SearchOptions) -> bool:
    runner = _MutantRunner(passing.variant.sources, pool[SIMULATOR], options.timeout)
    runner.site, runner.entries = site, passing.entries
    for index, (original, oracle) in enumerate(passing.runs):
        assert original.outcome
        try:
            limit = _SLOWDOWN * original.outcome.work + 0.1
            mutant = check_plan(
                runner, oracle.plan, pool, against(oracle), original.behaviour, limit
            )
        except (Discard, UnsupportedError):
            continue
        except SpecError:  # a reference that is fed by the device choked on its output
            return True
        if mutant.failures or not mutant.finished:
            passing.runs.insert(0, passing.runs.pop(index))  # it may catch the next too
            return True
    return False


def _described(site: Site) -> Mutant:
    lines = read_text(Path(site.file)).split("\n")
    text = lines[site.line - 1].strip() if 0 < site.line <= len(lines) else ""
    change = site.change + (f" (number {site.occurrence} on the line)" * (site.occurrence > 1))
    return Mutant(shown(site.file), site.line, site.operator, change, text)
