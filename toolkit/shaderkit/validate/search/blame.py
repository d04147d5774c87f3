"""Where a fault lies, going by how each backend fared with one case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from shaderkit.model.result import Finding
from shaderkit.validate.check.failures import Failures

_SYMPTOMS = ("mismatch", "unwritten", "crash", "compile")
"""Even with a line, these say where a result went wrong, and not that the line is."""
_LEFT_OPEN = "something that the language leaves open"


@dataclass(frozen=True)
class Evidence:
    backend: str
    failures: Failures
    rewrites: tuple[str, ...]
    """Empty where it ran the source untouched."""
    same_subgroups: bool = True
    """False if it may pass only because its subgroups are unlike those of the failing run."""


def diagnose(finding: Finding, evidence: Sequence[Evidence]) -> str | None:
    """Blames the source only if it fails untouched, or a fault is named at one of its lines."""
    failing = [each for each in evidence if each.failures]
    passing = [each for each in evidence if not each.failures]
    if not failing or len(evidence) < 2:
        return None
    for each in failing:
        for fault in each.failures.values():
            if fault.line and fault.kind not in _SYMPTOMS:
                return _located(each, fault, passing)
    comparable = [each for each in passing if each.same_subgroups]
    if passing and not comparable:
        return "their subgroups differ, so suspect code that relies on the subgroup size"
    if untouched := _names(each for each in failing if not each.rewrites):
        if passing:
            return (
                f"the untouched source fails on {untouched}, so suspect {_LEFT_OPEN}, or a driver"
            )
        culprit = "the source or its reference" if finding.kind == "mismatch" else "the source"
        return f"the untouched source fails on {untouched}, so the fault is in {culprit}"
    return _of_translations(failing, comparable)


def _located(witness: Evidence, fault: Finding, passing: Sequence[Evidence]) -> str:
    found = f"{witness.backend} finds `{fault.kind}` at {Path(fault.file or '').name}:{fault.line}"
    if not passing:
        return f"{found}, so the fault is in the source"
    text = f"{found}, so the source's fault happens not to show elsewhere"
    if witness.rewrites and not all(each.rewrites for each in passing):
        text += f" ({_rewrites([witness])})"
    return text


def _of_translations(failing: Sequence[Evidence], passing: Sequence[Evidence]) -> str:
    rewrites = _rewrites(failing)
    if not passing:
        return (
            "none ran the source untouched, so the fault may be in the source, "
            f"its reference or the translation ({rewrites})"
        )
    ran = {name for each in failing for name in each.rewrites}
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
