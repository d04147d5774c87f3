"""Which findings the settings expect."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from shaderkit.excerpts import source_line
from shaderkit.model.names import BACKENDS, SOURCE_SUFFIXES
from shaderkit.model.result import Finding, Result
from shaderkit.settings import KnownFailure, Settings

STARTED_TO_PASS = "a known failure now passes; remove it from the settings"
_NAME_A_BACKEND = ", or name the `backend` that still fails"


def with_known_failures(result: Result, settings: Settings) -> Result:
    reasons = [reason_for(finding, result, settings) for finding in result.findings]
    if result.status == "fail" and reasons and all(reasons):
        return replace(result, known_failure="; ".join(dict.fromkeys(map(str, reasons))))
    return result


def now_passing(
    results: Sequence[Result], settings: Settings, *, has_every_kernel: bool = False
) -> dict[int, str]:
    """By index, a warning for each passing result with an entry that names no failing one.

    A pattern may be there for a kernel that did not run.
    """
    entries = [_entries_for(result, settings) for result in results]
    needed = {
        entry
        for result, own in zip(results, entries, strict=True)
        for entry in own
        if result.status in ("fail", "error")
    }
    is_partial = not {result.backend for result in results}.issuperset(BACKENDS)
    warnings: dict[int, str] = {}
    for index, result in enumerate(results):
        for entry in entries[index] if result.status == "pass" else ():
            is_pattern = entry.kernel != result.title and not set("*?[").isdisjoint(entry.kernel)
            if entry not in needed and (has_every_kernel or not is_pattern):
                hint = _NAME_A_BACKEND * (is_partial and not (entry.backend or result.unchecked))
                warnings.setdefault(index, f"{STARTED_TO_PASS}{hint}: {entry.reason}")
    return warnings


def reason_for(finding: Finding, result: Result, settings: Settings) -> str | None:
    """Why this finding is expected in that result's variant, backend and device, if it is."""
    entries = _entries_for(result, settings)
    return next((entry.reason for entry in entries if _covers(entry, finding)), None)


def _entries_for(result: Result, settings: Settings) -> list[KnownFailure]:
    return [
        entry
        for entry in settings.known_failures
        if _names(entry, result)
        and entry.backend in (None, result.backend)
        and (entry.device or "").lower() in (result.device or "").lower()
        and (not entry.profiles or set(entry.profiles) & set(settings.profiles))
    ]


def _names(entry: KnownFailure, result: Result) -> bool:
    """A bare shader goes by its entry point, by the end of its path, or by `PATH:ENTRY`."""
    if result.unchecked and _is_of_a_file(entry):
        path = Path(result.source or "").absolute().as_posix()
        pattern = f"*/{entry.kernel.removeprefix('./')}"
        return any(fnmatchcase(f"/{each}", pattern) for each in (path, f"{path}:{result.kernel}"))
    if result.unchecked and result.status == "pass":
        return False  # most entry points share their name
    return fnmatchcase(result.kernel, entry.kernel) or result.title == entry.kernel


def _is_of_a_file(entry: KnownFailure) -> bool:
    path, colon, _ = entry.kernel.partition("[")[0].partition(":")
    return "/" in entry.kernel or bool(colon) or path.lower().endswith(SOURCE_SUFFIXES)


def _covers(entry: KnownFailure, finding: Finding) -> bool:
    return (
        entry.kind in (None, finding.kind)
        and entry.access in (None, finding.access)
        and (not entry.profiles or finding.profile in (None, *entry.profiles))
        and (entry.text is None or _unspaced(entry.text) in _unspaced(source_line(finding)))
    )


def _unspaced(text: str) -> str:
    """So that an entry outlives a formatter."""
    return "".join(text.split())


def stale_entries(known: Sequence[KnownFailure], kernels: Sequence[str]) -> list[str]:
    return [
        f"the known failure of {entry.kernel!r} names no kernel; remove it from the settings"
        for entry in known
        if entry.kernel not in kernels
        and not _is_of_a_file(entry)
        and not any(fnmatchcase(name, entry.kernel) for name in kernels)
    ]
