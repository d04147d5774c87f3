"""Attributed faults in words: findings for the shader's faults, and notes for the others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from shaderkit.excerpts import with_excerpt
from shaderkit.launches import Run
from shaderkit.model.result import Finding, written
from shaderkit.model.source import Scalar
from shaderkit.system import command_line
from shaderkit.validate.bare import tokens
from shaderkit.validate.bare.faults import AttributedFault, key_of_fault, shows
from shaderkit.validate.bare.runs import EntryPointRuns
from shaderkit.validate.check.failures import from_fault

_MOST_NOTES = 3
_MOST_VALUES = 6


def findings(
    all_attributed: Iterable[AttributedFault], tried: EntryPointRuns, command: Sequence[str]
) -> Iterator[Finding]:
    """One missing barrier makes many races, so of those that share a line only the first counts."""
    lines: set[tuple[str, str | None, int | None]] = set()
    for attributed in (each for each in all_attributed if each.is_shaders):
        fault, witness = attributed.fault, attributed.witness
        own = {(fault.kind, fault.file, fault.line)}
        own |= {(fault.kind, fault.other_file, fault.other_line)} if fault.other_line else set()
        is_new, lines = not fault.line or lines.isdisjoint(own), lines | own
        if is_new:
            _, finding = from_fault(fault, tried.source.path)
            failing, words = _sizes(attributed, tried)
            yield replace(
                with_excerpt(finding),
                message=finding.message + words,
                shape=_deciding(witness, tried),
                seed=tried.seed,
                subgroup_size=witness.behaviour.subgroup_size if tried.sizes else None,
                subgroup_sizes=failing,
                replay=command_line(
                    [*command, "--replay", tokens.encode(tried.source.path.name, witness)]
                ),
            )


def notes(all_attributed: Sequence[AttributedFault], tried: EntryPointRuns) -> list[str]:
    """One for each kind of fault of a variable that has no finding."""
    failing = {each.variable for each in all_attributed if each.is_shaders}
    firsts: dict[object, AttributedFault] = {}
    for each in (each for each in all_attributed if each.variable not in failing):
        firsts.setdefault((each.variable, each.fault.kind), each)
    texts = []
    for attributed in firsts.values():
        _, finding = from_fault(attributed.fault, tried.source.path)
        place = f"{finding.file}:{finding.line}" if finding.line else finding.file
        texts.append(
            f"{finding.kind} at {place} {_circumstances(attributed, tried)}: {finding.message}"
        )
    return texts[:_MOST_NOTES]


def _circumstances(attributed: AttributedFault, tried: EntryPointRuns) -> str:
    witness, clean_run = attributed.witness, attributed.clean_run
    if attributed.is_harmless:
        return "that changed no result, as the value was dropped or stayed the same"
    if witness.behaviour.freedoms:
        return "unless the host requires full subgroups"
    ours = _deciding(witness, tried)
    size = f" at subgroup size {witness.behaviour.subgroup_size}" * bool(
        _sizes(attributed, tried)[1]
    )
    if not clean_run:
        ours = {name: witness.values[name] for name in attributed.indexing} or ours
        return f"with {_abridged(ours)}{size}" if ours else size.strip() or "with made-up data"
    ours = {**witness.values, **ours}
    theirs = {**clean_run.values, **_deciding(clean_run, tried)}
    idle = {each.name for each in clean_run.launcher.parameters.values() if not each.use.decides}
    theirs = {k: v for k, v in theirs.items() if ours.get(k) != v and k not in idle}
    ours = {name: ours[name] for name in theirs if name in ours}
    return f"with {_abridged(ours) or 'the defaults'}{size}, but not with {_abridged(theirs)}"


def _abridged(values: dict[str, Scalar]) -> str:
    return written(dict(list(values.items())[:_MOST_VALUES])) + ",..." * (
        len(values) > _MOST_VALUES
    )


def _deciding(run: Run, tried: EntryPointRuns) -> dict[str, Scalar]:
    """The made-up constants, and of the values that steer the code the sizes and unusual ones."""
    launcher = run.launcher
    made_up = {
        key if isinstance(key, str) else f"constant {key}": value
        for key, value in launcher.constants.items()
        if key not in tried.given
    }
    deciding = (
        each.name
        for each in launcher.parameters.values()
        if each.use.decides
        and (each.is_size or run.values[each.name] != each.usual(0) or each.name == "groups.x")
    )
    return {**made_up, **{name: run.values[name] for name in deciding}}


def _sizes(attributed: AttributedFault, tried: EntryPointRuns) -> tuple[tuple[int, ...], str]:
    """The subgroup sizes at which it shows, and words for them if there are others."""
    if attributed.sizes:
        return attributed.sizes, ""
    key, witness = key_of_fault(attributed.fault), attributed.witness
    failing = tuple(size for size in tried.sizes if shows(tried.at_size(witness, size), key))
    words = f" (with subgroups of {', '.join(map(str, failing))})"
    return failing, words * (len(failing) < len(tried.sizes))
