"""The counts of `profile`, and a driver's statistics, in words and cells."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from shaderkit.model.result import LineProfile, ProfiledLine, Result, written
from shaderkit.report.annotated import AnnotatedSource, Annotation, annotate

HEADS = ("cost", "executions", "active", "conflicts", "sectors used", "barriers")
_WIDEST = 100
_WASTEFUL = 0.75
"""A line that puts less than this share of its lanes, passes or sectors to use is red."""
_RESOURCES = re.compile(r"regist|gpr|spill|scratch|stack|(local|shared|workgroup) mem|lds|slm")
_OTHER_STATISTICS = re.compile(r"pre-sched|instruction")


def sample(profile: LineProfile) -> str:
    passes = Counter(profile.passes)
    parts = [
        f"{'all' if each.simulated == each.workgroups else f'{each.simulated} of'} "
        f"{each.workgroups:,} workgroup{'s' * (each.workgroups != 1)}"
        + f" of {each.entry}" * (len(passes) > 1)
        + f" ({times} times)" * (times > 1)
        for each, times in passes.items()
    ]
    shape = f" at {written(profile.shape)}" if profile.shape else ""
    return f"simulated {', '.join(parts).replace('all 1 ', 'the 1 ') or 'nothing'}{shape}"


def cells(line: ProfiledLine) -> tuple[str, ...]:
    conflicts, sectors = line.bank_conflicts, line.sectors_needed_share
    return (
        f"{line.cost_share:.0%}" if line.cost_share >= 0.005 else "",
        f"{line.executions:,}",
        f"{line.active_share:.0%}",
        "" if conflicts is None else f"{conflicts:.1f}×",
        "" if sectors is None else f"{sectors:.0%}",
        f"{line.barriers:,}" if line.barriers else "",
    )


def advised(profile: LineProfile) -> list[ProfiledLine]:
    """The costliest first."""
    return sorted((line for line in profile.lines if line.advice), key=lambda x: -x.cost_share)


def table(profile: LineProfile) -> Iterator[tuple[str, bool]]:
    """The lines of text for a terminal, each with whether it is to be dim."""
    lines = advised(profile)
    rows = [HEADS, *map(cells, lines)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    head, *aligned = ("  ".join(map(str.rjust, row, widths)) for row in rows)
    if lines:
        yield head, True
    for line, counts in zip(lines, aligned, strict=True):
        yield f"{counts}  {line.file}:{line.line}", False
        source = annotate(line.file, {line.line: Annotation()})
        text = next(each.text for each in source.lines if each.number == line.line).strip()
        if text:
            yield f"      | {text[:_WIDEST]}", True
        yield f"      {line.advice}", False


def sources(profile: LineProfile) -> list[AnnotatedSource]:
    def annotation(line: ProfiledLine) -> Annotation:
        if not line.advice:
            return Annotation("", cells(line))
        shares = line.active_share, 1 / (line.bank_conflicts or 1), line.sectors_needed_share or 1
        return Annotation("bad" if min(shares) < _WASTEFUL else "warn", cells(line), (line.advice,))

    return [
        annotate(file, {line.line: annotation(line) for line in lines})
        for file, lines in groupby(profile.lines, lambda line: line.file)
    ]


def pipelines(result: Result) -> list[str]:
    """Registers, spills and workgroup memory, under the driver's own names: their units differ."""
    lines = []
    for each in result.pipelines:
        shown = [
            f"{name} {value:,}"
            for name, value in each.statistics.items()
            if _RESOURCES.search(name.lower()) and not _OTHER_STATISTICS.search(name.lower())
        ]
        lines += [f"driver, for {each.entry}: {', '.join(shown)}"] * bool(shown)
    return lines
