"""Verdicts in words: findings for the shader's faults, and notes for the others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from shlex import join

from shaderkit.excerpts import with_excerpt
from shaderkit.launches import Run
from shaderkit.model.result import Finding, written
from shaderkit.model.source import Scalar
from shaderkit.validate.bare import tokens
from shaderkit.validate.bare.trials import Trials
from shaderkit.validate.bare.verdict import Verdict, key_of_fault, shows
from shaderkit.validate.check.failures import from_fault

_MOST_NOTES = 3
_MOST_VALUES = 6


def findings(
    verdicts: Iterable[Verdict], trials: Trials, command: Sequence[str]
) -> Iterator[Finding]:
    """One missing barrier makes many races, so of those that share a line only the first counts."""
    lines: set[tuple[str, str | None, int | None]] = set()
    for verdict in (each for each in verdicts if each.is_shaders):
        fault, witness = verdict.fault, verdict.witness
        own = {(fault.kind, fault.file, fault.line)}
        own |= {(fault.kind, fault.other_file, fault.other_line)} if fault.other_line else set()
        is_new, lines = not fault.line or lines.isdisjoint(own), lines | own
        if is_new:
            _, finding = from_fault(fault, trials.source.path)
            failing, words = _sizes(verdict, trials)
            yield replace(
                with_excerpt(finding),
                message=finding.message + words,
                shape=_deciding(witness, trials),
                seed=trials.seed,
                subgroup_size=witness.behaviour.subgroup_size if trials.sizes else None,
                subgroup_sizes=failing,
                replay=join(
                    [*command, "--replay", tokens.encode(trials.source.path.name, witness)]
                ),
            )


def notes(verdicts: Sequence[Verdict], trials: Trials) -> list[str]:
    """One for each variable that has no finding."""
    seen = {each.variable for each in verdicts if each.is_shaders}
    texts = []
    for verdict in (each for each in verdicts if each.variable not in seen):
        seen.add(verdict.variable)
        _, finding = from_fault(verdict.fault, trials.source.path)
        place = f"{finding.file}:{finding.line}" if finding.line else finding.file
        texts.append(
            f"{finding.kind} at {place} {_circumstances(verdict, trials)}: {finding.message}"
        )
    return texts[:_MOST_NOTES]


def _circumstances(verdict: Verdict, trials: Trials) -> str:
    witness, cure = verdict.witness, verdict.cure
    if verdict.is_harmless:
        return "that changed no result, as the value was dropped or stayed the same"
    if witness.behaviour.freedoms:
        return "unless the host requires full subgroups"
    ours = _deciding(witness, trials)
    size = f" at subgroup size {witness.behaviour.subgroup_size}" * bool(_sizes(verdict, trials)[1])
    if not cure:
        ours = {name: witness.values[name] for name in verdict.indexing} or ours
        return f"with {_abridged(ours)}{size}" if ours else size.strip() or "with made-up data"
    ours = {**witness.values, **ours}
    theirs = {**cure.values, **_deciding(cure, trials)}
    idle = {each.name for each in cure.launcher.parameters.values() if not each.use.decides}
    theirs = {k: v for k, v in theirs.items() if ours.get(k) != v and k not in idle}
    ours = {name: ours[name] for name in theirs if name in ours}
    return f"with {_abridged(ours) or 'the defaults'}{size}, but not with {_abridged(theirs)}"


def _abridged(values: dict[str, Scalar]) -> str:
    return written(dict(list(values.items())[:_MOST_VALUES])) + ",..." * (
        len(values) > _MOST_VALUES
    )


def _deciding(run: Run, trials: Trials) -> dict[str, Scalar]:
    """The made-up constants, and of the values that steer the code the sizes and unusual ones."""
    launcher = run.launcher
    made_up = {
        key if isinstance(key, str) else f"constant {key}": value
        for key, value in launcher.constants.items()
        if key not in trials.given
    }
    deciding = (
        each.name
        for each in launcher.parameters.values()
        if each.use.decides
        and (each.is_size or run.values[each.name] != each.usual(0) or each.name == "groups.x")
    )
    return {**made_up, **{name: run.values[name] for name in deciding}}


def _sizes(verdict: Verdict, trials: Trials) -> tuple[tuple[int, ...], str]:
    """The subgroup sizes at which it shows, and words for them if there are others."""
    if verdict.sizes:
        return verdict.sizes, ""
    key, witness = key_of_fault(verdict.fault), verdict.witness
    failing = tuple(size for size in trials.sizes if shows(trials.at_size(witness, size), key))
    words = f" (with subgroups of {', '.join(map(str, failing))})"
    return failing, words * (len(failing) < len(trials.sizes))
