"""Where a fault lies, going by how each backend fared with one case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shaderkit.model.artifact import Artifact
from shaderkit.model.result import Finding
from shaderkit.validate.check.failures import Failures

_SYMPTOMS = ("mismatch", "unwritten", "crash", "compile")
"""Even with a line, these say where a result went wrong, and not that the line is."""
_LEFT_OPEN = "something that the language leaves open"
_COMPILERS = {"glsl": "glslang", "slang": "Slang", "hlsl": "Slang", "wgsl": "naga"}


@dataclass(frozen=True)
class Evidence:
    backend: str
    failures: Failures
    rewrites: tuple[str, ...]
    """Empty where it ran the source untouched."""
    compilers: frozenset[str]
    """Those that read the source for it. Empty where its driver reads the author's own code."""
    same_subgroups: bool = True
    """False if it may pass only because its subgroups are unlike those of the failing run."""


def compilers_of(artifacts: Iterable[Artifact]) -> frozenset[str]:
    """wgpu reads WGSL with naga, so only Dawn and OpenGL can read a text for themselves."""
    return frozenset(
        _COMPILERS[each.language]
        for each in artifacts
        if each.language in _COMPILERS
        and (each.target != each.language or f"naga-to-{each.target}" in each.rewrites)
    )


def diagnose(finding: Finding, evidence: Sequence[Evidence]) -> str | None:
    """A compiler that every failing run went through is never cleared by those runs."""
    failing = [each for each in evidence if each.failures]
    passing = [each for each in evidence if not each.failures]
    if not failing or len(evidence) < 2:
        return None
    shared = sorted(frozenset.intersection(*(each.compilers for each in failing)))
    compiler = " or ".join(shared)
    comparable = [each for each in passing if each.same_subgroups]
    of_compiler = _of_compiler(compiler, failing, comparable)
    for each in failing:
        for fault in each.failures.values():
            if fault.line and fault.kind not in _SYMPTOMS:
                if of_compiler and len(failing) > 1:
                    return f"{_found(each, fault)}, but {of_compiler}"
                return _located(each, fault, compiler, passing)
    if passing and not comparable:
        return "their subgroups differ, so suspect code that relies on the subgroup size"
    if of_compiler:
        return of_compiler
    if untouched := _names(each for each in failing if not each.rewrites):
        if passing:
            return (
                f"the untouched source fails on {untouched}, so suspect {_LEFT_OPEN}, or a driver"
            )
        culprit = "the source or its reference" if finding.kind == "mismatch" else "the source"
        return (
            f"the untouched source fails on {untouched}, "
            f"so the fault is in {culprit}{_or_else(compiler)}"
        )
    return _of_translations(compiler, failing, comparable)


def _or_else(compiler: str) -> str:
    return compiler and f", or else in {compiler}, which read it for all of them"


def _of_compiler(
    compiler: str, failing: Sequence[Evidence], passing: Sequence[Evidence]
) -> str | None:
    """Where just the backends that went through it fail."""
    if not (compiler and passing) or any(each.compilers for each in passing):
        return None
    translated = [each for each in failing if each.rewrites]
    translation = f" or the translation ({_rewrites(translated)})" if translated else ""
    return (
        f"the author's own text passes on {_names(passing)}, "
        f"so suspect {compiler}{translation}, or {_LEFT_OPEN}"
    )


def _found(witness: Evidence, fault: Finding) -> str:
    return f"{witness.backend} finds `{fault.kind}` at {Path(fault.file or '').name}:{fault.line}"


def _located(witness: Evidence, fault: Finding, compiler: str, passing: Sequence[Evidence]) -> str:
    found = _found(witness, fault)
    if not passing:
        return f"{found}, so the fault is in the source{_or_else(compiler)}"
    text = f"{found}, which need not show elsewhere, so suspect the source"
    if compiler:
        text += f", and then {compiler}"
    if witness.rewrites and not all(each.rewrites for each in passing):
        text += f" ({_rewrites([witness])})"
    return text


def _of_translations(
    compiler: str, failing: Sequence[Evidence], passing: Sequence[Evidence]
) -> str:
    rewrites = _rewrites(failing)
    if not passing:
        return (
            "none ran the source untouched, so the fault may be in the source, "
            f"its reference{compiler and ', '}{compiler} or the translation ({rewrites})"
        )
    ran = {name for each in failing for name in each.rewrites}
    if any(each.compilers for each in passing) and not any(each.compilers for each in failing):
        return (
            f"the author's own text fails on {_names(failing)}, so suspect {_LEFT_OPEN}, a driver, "
            f"and then the edits to it ({rewrites})"
        )
    if alike := _names(each for each in passing if ran <= set(each.rewrites)):
        return (
            f"the same rewrites pass on {alike}, so suspect {_LEFT_OPEN}, a driver, "
            f"and then the translation ({rewrites})"
        )
    if untouched := _names(each for each in passing if not each.rewrites):
        return (
            f"the untouched source passes on {untouched}, "
            f"so the translation is suspect ({rewrites})"
        )
    return f"suspect the translation ({rewrites}), a driver, or {_LEFT_OPEN}"


def _rewrites(translated: Sequence[Evidence]) -> str:
    groups: dict[tuple[str, ...], list[Evidence]] = {}
    for each in translated:
        groups.setdefault(each.rewrites, []).append(each)
    listed = (f"for {_names(group)}: {', '.join(names)}" for names, group in groups.items())
    return f"rewrites {'; '.join(listed)}"


def _names(evidence: Iterable[Evidence]) -> str:
    return ", ".join(each.backend for each in evidence)
