"""From results to an exit code."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from shaderkit.model.names import SIMULATOR
from shaderkit.model.result import Result
from shaderkit.settings import KnownFailure

OK, FAILED, BROKEN, INTERRUPTED = 0, 1, 2, 130
STARTED_TO_PASS = "a known failure now passes; remove it from the settings"


def with_known_failures(result: Result, known: Sequence[KnownFailure]) -> Result:
    matching = [
        entry
        for entry in known
        if (fnmatchcase(result.kernel, entry.kernel) or result.title == entry.kernel)
        and entry.backend in (None, result.backend)
        and (entry.device or "").lower() in (result.device or "").lower()
    ]
    if matching and result.status == "pass":
        return replace(
            result, warnings=(*result.warnings, f"{STARTED_TO_PASS}: {matching[0].reason}")
        )
    excuses = [
        next((entry.reason for entry in matching if entry.kind in (None, finding.kind)), None)
        for finding in result.findings
    ]
    if result.status == "fail" and excuses and all(excuses):
        return replace(result, known_failure="; ".join(dict.fromkeys(map(str, excuses))))
    return result


def stale_entries(known: Sequence[KnownFailure], kernels: Sequence[str]) -> list[str]:
    return [
        f"the known failure of {entry.kernel!r} names no kernel; remove it from the settings"
        for entry in known
        if entry.kernel not in kernels
        and not any(fnmatchcase(name, entry.kernel) for name in kernels)
    ]


def never_ran(results: Sequence[Result]) -> list[str]:
    """A problem for each variant that every backend skipped."""
    statuses: defaultdict[str, set[str]] = defaultdict(set)
    for result in results:
        statuses[result.title].add(result.status)
    return [f"{title} ran on no backend" for title, seen in statuses.items() if seen == {"skip"}]


def unsimulated(results: Sequence[Result]) -> list[str]:
    """A note on the variants that pass, although the simulator skipped them."""
    passing = {result.title for result in results if result.status == "pass"}
    skipped = [r.title for r in results if (r.backend, r.status) == (SIMULATOR, "skip")]
    titles = ", ".join(title for title in skipped if title in passing)
    note = f"races and overruns went unchecked in {titles}, which `{SIMULATOR}` skipped"
    return [note] if titles else []


def strict_problems(results: Sequence[Result]) -> list[str]:
    problems = []
    for result in results:
        where = f"--strict: {result.title} on {result.backend}"
        if result.status == "skip":
            problems.append(f"{where} was skipped")
        elif result.left_out:
            problems.append(f"{where} left cases out")
        elif any(warning.startswith(STARTED_TO_PASS) for warning in result.warnings):
            problems.append(f"{where} passes, but is listed as a known failure")
    return problems


def exit_code(results: Sequence[Result], problems: Sequence[str]) -> int:
    if any(result.status == "error" for result in results):
        return BROKEN
    failed = any(result.status == "fail" and not result.known_failure for result in results)
    return FAILED if failed or problems else OK
