"""From results to an exit code."""

from collections import defaultdict
from collections.abc import Sequence

from shaderkit.gate.known import STARTED_TO_PASS
from shaderkit.model.names import SIMULATOR
from shaderkit.model.result import Result

OK, FAILED, BROKEN, INTERRUPTED = 0, 1, 2, 130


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
