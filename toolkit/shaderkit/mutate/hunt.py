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
from shaderkit.model.plan import Pass
from shaderkit.model.result import Mutant, Mutation, Result
from shaderkit.model.source import Source
from shaderkit.mutate.operators import Site, sites
from shaderkit.run.lane import Lane
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.spirv import binary
from shaderkit.spirv.editor import Editor
from shaderkit.validate.search import Options, validate_variant
from shaderkit.validate.tester import Attempt, Tester

_SLOWDOWN = 10
"""A mutant that needs so many times the work has had a loop derailed, and counts as caught."""


@dataclass
class _Evidence:
    """The cases that the unchanged variant passed, and the faults that it has room for."""

    variant: Variant
    attempts: list[Attempt]
    entries: set[str]
    sites: set[Site]


class _MutantLane(Lane):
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


def hunt(kernel: Kernel, pool: Pool, options: Options, most: int) -> Result:
    """A mutant is killed when any variant's spec notices it."""
    if not kernel.is_meant_for("sim"):
        return Result(kernel.name, "skip", backend="sim", reason="it is not meant for `sim`")
    evidence = []
    for variant in kernel.variants():
        attempts: list[Attempt] = []
        (result,) = validate_variant(
            variant, ["sim"], pool, replace(options, on_simulated=attempts.append)
        )
        if result.status != "pass":
            return replace(result, reason=result.reason or "it fails with no fault planted")
        evidence.append(_evidence(variant, attempts))

    everywhere = sorted({site for each in evidence for site in each.sites})
    if not everywhere:
        return replace(result, variant={}, status="skip", reason="it has no source lines to mutate")
    chosen = sorted(random.Random(options.seed).sample(everywhere, min(most, len(everywhere))))
    survivors = []
    with kernel.scope.active():
        for number, site in enumerate(chosen, 1):
            options.on_progress(f"mutant {number} of {len(chosen)}")
            if not any(
                _notices(each, site, pool, options) for each in evidence if site in each.sites
            ):
                survivors.append(_described(site))
    sampled = f"these {len(chosen)} mutants are a sample of {len(everywhere)}; see --mutants"
    return replace(
        result,
        variant={},
        mutation=Mutation(len(chosen) - len(survivors), tuple(survivors)),
        warnings=(*result.warnings, sampled) if len(chosen) < len(everywhere) else result.warnings,
    )


def _evidence(variant: Variant, attempts: list[Attempt]) -> _Evidence:
    finished = [each for each in attempts if each.outcome and each.outcome.finished]
    runs = [each.prepared for each in finished if each.prepared]
    entries = {step.entry for run in runs for step in run.job.steps if isinstance(step, Launch)}
    codes = {artifact.files[".spv"] for run in runs for artifact in run.artifacts}
    found = {site for code in codes for site in sites(Editor(binary.read(code)), entries)}
    finished.sort(key=lambda attempt: attempt.outcome.work if attempt.outcome else 0)
    return _Evidence(variant, finished, entries, {s for s in found if Path(s.file).is_file()})


def _notices(evidence: _Evidence, site: Site, pool: Pool, options: Options) -> bool:
    lane = _MutantLane(evidence.variant.sources, pool["sim"], options.timeout)
    lane.site, lane.entries = site, evidence.entries
    tester = Tester(evidence.variant, lane, pool)
    for index, original in enumerate(evidence.attempts):
        assert original.outcome
        try:
            limit = _SLOWDOWN * original.outcome.work + 0.1
            attempt = tester.test(original.oracle, original.subgroup_size, limit)
        except (Discard, UnsupportedError):
            continue
        except SpecError:  # a reference that is fed by the device choked on its output
            return True
        if attempt.failures or not (attempt.outcome and attempt.outcome.finished):
            evidence.attempts.insert(0, evidence.attempts.pop(index))  # it may catch the next too
            return True
    return False


def _described(site: Site) -> Mutant:
    lines = read_text(Path(site.file)).split("\n")
    text = lines[site.line - 1].strip() if 0 < site.line <= len(lines) else ""
    change = site.change + (f" (number {site.occurrence} on the line)" * (site.occurrence > 1))
    return Mutant(shown(site.file), site.line, site.operator, change, text)
