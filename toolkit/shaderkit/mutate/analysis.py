"""Running one kernel's spec against each of its mutants."""

import random
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from shaderkit.backends.pool import Pool
from shaderkit.errors import Discard, SpecError, UnsupportedError
from shaderkit.excerpts import line_text
from shaderkit.files import shown
from shaderkit.model.artifact import Artifact
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Launch
from shaderkit.model.names import SIMULATOR
from shaderkit.model.plan import Pass
from shaderkit.model.result import Finding, Mutant, Mutation, Result
from shaderkit.model.source import Source
from shaderkit.mutate.operators import Site, sites
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.spirv import binary
from shaderkit.spirv.editor import Editor
from shaderkit.validate.check.coverage import CoverageCollector, is_authors
from shaderkit.validate.check.execution import Execution, check_plan
from shaderkit.validate.check.failures import Failures
from shaderkit.validate.check.readback import Readback
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.variant import SearchOptions, validate_variant

_SLOWDOWN = 10
"""A mutant that needs so many times the work has had a loop derailed, and counts as caught."""

KnownReason = Callable[[Result, Finding], str | None]
"""Why a finding is expected in that result's variant, if it is."""


@dataclass(frozen=True)
class _PassingRun:
    """A case that the unchanged variant passed."""

    oracle: Oracle
    behaviour: Behaviour
    work: float
    reached: set[Site]
    hides_values: bool
    """Whether its values are right, but a known finding keeps them from being compared."""


@dataclass
class _PassingVariant:
    variant: Variant
    entries: set[str]
    known: Callable[[Finding], str | None]
    runs: list[_PassingRun] = field(default_factory=list)
    sites: set[Site] = field(default_factory=set)
    """Less those in code that constants switch off in every case."""


class MutantRunner(BackendRunner):
    site: Site
    entries: Collection[str]

    def build(self, source: Source, step: Pass, entry: str, plain_path: bool) -> Artifact:
        artifact = super().build(source, step, entry, plain_path)
        editor = Editor(binary.read(artifact.files[".spv"]))
        if mutator := sites(editor, self.entries).get(self.site):
            mutator.plant()
            files = {".spv": binary.write(editor.module, lines=True)}
            return replace(artifact, key=f"{artifact.key} {self.site}", files=files)
        return artifact


def mutation_test(
    kernel: Kernel,
    pool: Pool,
    options: SearchOptions,
    most: int,
    known: KnownReason = lambda *_: None,
) -> Result:
    """A mutant is killed when any variant's spec notices it, by a finding that is not known."""
    coverage = CoverageCollector()
    if not kernel.is_meant_for(SIMULATOR):
        reason = f"it is not meant for `{SIMULATOR}`"
        return coverage.added_to(Result(kernel.name, "skip", backend=SIMULATOR, reason=reason))
    variants = []
    waived: dict[str, None] = {}
    for variant in kernel.variants():
        simulated: list[tuple[Execution, Oracle]] = []
        (result,) = validate_variant(
            variant, [SIMULATOR], pool, replace(options, on_simulated=simulated.append)
        )
        reasons = [known(result, finding) for finding in result.findings]
        if result.status in ("skip", "error") or not all(reasons):
            return replace(result, reason=result.reason or "it fails with no fault planted")
        waived |= {f"a known failure kills no mutant: {reason}": None for reason in reasons}
        variants.append(_passing(variant, simulated, partial(known, result)))
        for execution, _ in simulated:
            coverage.add(execution.outcome)
    warnings = (*result.warnings, *waived)
    result = coverage.added_to(
        replace(result, status="pass", variant={}, findings=(), warnings=warnings)
    )

    everywhere = sorted({site for each in variants for site in each.sites})
    if not everywhere:
        return replace(
            result,
            status="skip",
            reason="no case of it ran to its end" if waived else "it has no source lines to mutate",
        )
    chosen = sorted(random.Random(options.seed).sample(everywhere, min(most, len(everywhere))))
    reached = {site for each in variants for run in each.runs for site in run.reached}
    survivors = []
    with kernel.scope.active():
        for number, site in enumerate(chosen, 1):
            options.on_progress(f"mutant {number} of {len(chosen)}")
            if not any(_kills(each, site, pool, options.timeout) for each in variants):
                survivors.append(_described(site, ran=site in reached))
    sampled = f"these {len(chosen)} mutants are a sample of {len(everywhere)}; see --mutants"
    return replace(
        result,
        mutation=Mutation(len(chosen) - len(survivors), tuple(survivors)),
        warnings=(*result.warnings, sampled) if len(chosen) < len(everywhere) else result.warnings,
    )


def _passing(
    variant: Variant,
    simulated: list[tuple[Execution, Oracle]],
    known: Callable[[Finding], str | None],
) -> _PassingVariant:
    jobs = [each.prepared for each, _ in simulated if each.prepared and each.finished]
    entries = {step.entry for each in jobs for step in each.job.steps if isinstance(step, Launch)}
    codes = {artifact.key: artifact.files[".spv"] for each in jobs for artifact in each.artifacts}
    blocks = {
        (key, site): mutator.block
        for key, code in codes.items()
        for site, mutator in sites(Editor(binary.read(code)), entries).items()
        if is_authors(site.file)
    }

    def within(labels: Mapping[str, frozenset[int]]) -> set[Site]:
        return {site for (key, site), label in blocks.items() if label in labels.get(key, ())}

    passing = _PassingVariant(variant, entries, known)
    for execution, oracle in simulated:
        if (outcome := execution.outcome) and (executed := outcome.executed):
            passing.sites |= within(executed.live_blocks)
            reached = within(executed.blocks)
            hides = bool(execution.failures) and not _wrong_values(execution, oracle)
            passing.runs.append(
                _PassingRun(oracle, execution.behaviour, outcome.work, reached, hides)
            )
    passing.runs.sort(key=lambda run: run.work)
    return passing


def _kills(passing: _PassingVariant, site: Site, pool: Pool, timeout: float) -> bool:
    runner = MutantRunner(passing.variant.sources, pool[SIMULATOR], timeout)
    runner.site, runner.entries = site, passing.entries
    for index, run in enumerate(passing.runs):
        if site not in run.reached:
            continue  # the mutant would do just what the original did
        try:
            plan, limit = run.oracle.plan, _SLOWDOWN * run.work + 0.1
            mutant = check_plan(runner, plan, pool, against(run.oracle), run.behaviour, limit)
            found = mutant.failures
            if run.hides_values and mutant.finished:
                found = found | _wrong_values(mutant, run.oracle)
        except (Discard, UnsupportedError):
            continue
        except SpecError:  # a reference that is fed by the device choked on its output
            return True
        if not (mutant.finished and all(map(passing.known, found.values()))):
            passing.runs.insert(0, passing.runs.pop(index))  # it may catch the next too
            return True
    return False


def _wrong_values(execution: Execution, oracle: Oracle) -> Failures:
    assert execution.prepared
    assert execution.outcome
    readback = Readback(execution.runner, execution.plan, execution.prepared, execution.outcome)
    return dict(against(oracle)(readback))


def _described(site: Site, ran: bool) -> Mutant:
    text = line_text(site.file, site.line).strip()
    change = site.change + (f" (number {site.occurrence} on the line)" * (site.occurrence > 1))
    return Mutant(shown(site.file), site.line, site.operator, change, text, ran)
