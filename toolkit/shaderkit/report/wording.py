"""Phrases that every format shares."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from shaderkit.model.result import Finding, Mutant, Mutation, Report, Result, written

_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """With escapes for what would steer a terminal or break XML."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def column(result: Result) -> str:
    return result.backend or result.target or "spec"


def place(finding: Finding) -> str:
    return f"{finding.file}:{finding.line}" if finding.line else finding.file or ""


def case(finding: Finding) -> str | None:
    if finding.shape is None:
        return None
    size = f", subgroup size {finding.subgroup_size}" if finding.subgroup_size else ""
    return f"{written(finding.shape) or 'no arguments'} (seed {finding.seed}{size})"


def agreement(finding: Finding) -> str | None:
    """Which backends agree, and so whether the source, a translation or a driver is at fault."""
    fails, passes = finding.fails_on, finding.passes_on
    if len(fails) + len(passes) < 2:
        return None
    text = f"all fail ({', '.join(fails)})"
    if passes:
        text = f"fails on {', '.join(fails)}; passes on {', '.join(passes)}"
    return f"{text}; {finding.diagnosis}" if finding.diagnosis else text


def excerpt(finding: Finding) -> list[str]:
    width = max((len(str(line.number)) for line in finding.excerpt), default=0)
    lines: list[str] = []
    for before, line in zip((None, *finding.excerpt), finding.excerpt, strict=False):
        if before and line.number > before.number + 1:
            lines.append(f"  {'':{width}} :")
        lines.append(f"{'>' if line.marked else ' '} {line.number:{width}} | {line.text}".rstrip())
    return lines


def facts(finding: Finding) -> list[tuple[str, str]]:
    is_made_up = (finding.replay or "").startswith("shaderkit check ")
    named = {
        "launch" if is_made_up else "smallest": case(finding),
        "backends": agreement(finding),
        "replay": finding.replay,
        "explain": not is_made_up and finding.replay and _explain_command(finding.replay),
    }
    suspects = [("suspect", f"{s.file}:{s.line}: {s.why}") for s in finding.suspects]
    return suspects + [(name, text) for name, text in named.items() if text]


def _explain_command(replay: str) -> str:
    """For the same case, less the options that mean nothing to the simulator."""
    # The words keep their quotes, since a merged report may come from another system's shell.
    _, _, path, *rest = re.findall(r"""(?:'[^']*'|"[^"]*"|\S)+""", replay)
    options = zip(rest[::2], rest[1::2], strict=False)
    flags = ("--profile", "--timeout", "--against", "--replay")
    kept = (pair for pair in options if pair[0] in flags)
    return " ".join(["shaderkit", "explain", path, *chain.from_iterable(kept)])


def account(finding: Finding) -> str:
    """A finding's message and facts, for a format that shows its line by itself."""
    return "\n".join([finding.message, *(f"{name}: {text}" for name, text in facts(finding))])


def details(finding: Finding) -> str:
    """All of a finding, as plain lines."""
    lines = [f"{finding.kind}: {place(finding)}: {finding.message}", *excerpt(finding)]
    return printable("\n".join(lines + [f"{name}: {text}" for name, text in facts(finding)]))


@dataclass(frozen=True)
class FindingGroup:
    """One fault, with every backend or target that found it alike."""

    result: Result
    finding: Finding
    columns: list[str]


def distinct_findings(results: Sequence[Result]) -> Iterator[FindingGroup]:
    groups: dict[object, FindingGroup] = {}
    for result in results:
        for number, each in enumerate(result.findings):
            twins = sum(other.kind == each.kind for other in result.findings[:number])
            is_static = each.kind == "compile" or each.profile
            what = each.message if is_static else (str(each.shape), each.seed, twins)
            key = (result.title, result.known_failure, each.kind, each.file, each.line, what)
            groups.setdefault(key, FindingGroup(result, each, [])).columns.append(column(result))
    return iter(groups.values())


def remarks(results: Sequence[Result]) -> dict[tuple[str, str, str], list[str]]:
    """Each kernel's reasons and warnings, as (title, kind, text), with where they apply."""
    found: dict[tuple[str, str, str], list[str]] = {}
    for result in results:
        said = [(result.status, result.reason), ("known", result.known_failure)]
        said += [("note", note) for note in result.notes]
        for kind, text in said + [("warning", warning) for warning in result.warnings]:
            if text:
                found.setdefault((result.title, kind, text), []).append(column(result))
    return found


def extent(result: Result) -> str:
    """How much made-up launches ran."""
    launches = f"{result.cases} launch{'es' * (result.cases != 1)}"
    if not (coverage := result.coverage) or not coverage.lines:
        return launches
    return f"{coverage.lines - len(coverage.missed)} of {coverage.lines} lines in {launches}"


def score(mutation: Mutation) -> str:
    idle = f" ({len(mutation.never_ran)} never ran)" if mutation.never_ran else ""
    return f"killed {mutation.killed} of {mutation.total} mutants{idle}"


def fate(survivor: Mutant) -> str:
    return "never ran" if survivor.ran is False else "survived"


def outcome(result: Result) -> str:
    return "known" if result.known_failure else result.status


def totals(report: Report) -> str:
    counts = Counter(map(outcome, report.results))
    done = "profiled" if report.command == "profile" else "passed"
    parts = [f"{counts['pass']} {done}", f"{counts['fail']} failed"]
    extras = {"skip": "skipped", "known": "known to fail", "error": "with errors"}
    return ", ".join(
        parts + [f"{counts[key]} {word}" for key, word in extras.items() if counts[key]]
    )


def duration(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= 10 * size:
            return f"{microseconds / size:,.1f} {unit}"
    return f"{microseconds:,.1f} µs"


TIMING_HEADS = ("median", "spread", "GB/s", "of copy", "TFLOP/s", "floor", "move", "build")


def timing_cells(result: Result) -> list[str]:
    timing = result.timing
    if not timing or not timing.median_us:
        return [""] * len(TIMING_HEADS)
    spread = ((timing.p75_us or 0) - (timing.p25_us or 0)) / 2 / timing.median_us
    return [
        duration(timing.median_us),
        f"±{spread:.1%}",
        f"{timing.gbps:,.{0 if timing.gbps > 100 else 2}f}" if timing.gbps else "",
        f"{timing.gbps / timing.copy_gbps:.0%}" if timing.gbps and timing.copy_gbps else "",
        f"{timing.tflops:.3g}" if timing.tflops else "",
        duration(timing.floor_us) if timing.floor_us else "",
        duration(timing.move_us) if timing.move_us else "",
        f"{timing.build_ms:,.0f} ms" if timing.build_ms is not None else "",
    ]


def against(result: Result) -> list[str]:
    """Today's time over that of the earlier shaders, and then each pass's."""
    timing = result.timing
    if not (timing and timing.against_us):
        return []
    ratio = f"{timing.against_ratio:.3f} ± {timing.against_spread:.3f}"
    lines = [f"{ratio} times the earlier shaders' {duration(timing.against_us)}"]
    for number, each in enumerate(timing.passes, 1):
        times = f"{duration(each.median_us)}, was {duration(each.against_us)}"
        lines.append(f"pass {number}, {each.entry}: {times}")
    return lines


def matrix(results: Sequence[Result]) -> tuple[list[str], dict[str, dict[str, Result]]]:
    """The columns, and each kernel's results by column."""
    rows: dict[str, dict[str, Result]] = {}
    for result in results:
        rows.setdefault(result.title, {})[column(result)] = result
    return list(dict.fromkeys(map(column, results))), rows
