"""The lines that make the shader use other inputs for an element than the reference does."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from shaderkit.model.trace import AccessSite, SourcePlace, Trace
from shaderkit.validate.trace.discrepancies import Discrepancy, InputComparison

MOST_SUSPECTS = 3
_DECAY, _LATER_LOAD = 0.85, 0.7
_ALSO_IN_RIGHT_READS, _FURTHER = 0.4, 0.2
_VOUCHED, _PECULIAR, _UNDERFLOWS = 0.3, 2, 1.5


class Lead(NamedTuple):
    place: SourcePlace
    score: float
    why: str


class Subject(NamedTuple):
    """The wrong element."""

    name: str
    belongs_in: str | None
    """Another of which its value is expected."""


def leads(trace: Trace, comparison: InputComparison, subject: Subject) -> list[Lead]:
    """A line scores by the discrepancies that it has a part in, and less if right reads need it."""
    in_right_reads = {
        line
        for source in comparison.agreed
        for site in comparison.loads(source)
        for line in (*site.index_lines, *site.guard_lines)
    }
    parts: dict[SourcePlace, list[float]] = defaultdict(list)
    reasons: dict[SourcePlace, str] = {}
    unread = next(_unread(trace, comparison.discrepancies), None)
    for each in _causes(trace, comparison.discrepancies):
        by_score = sorted(_candidates(trace, each, subject, unread), key=lambda lead: lead.score)
        for place, score, why in {lead.place: lead for lead in by_score}.values():
            is_shared = place in in_right_reads and score < 1
            score *= _ALSO_IN_RIGHT_READS if is_shared else 1
            if score > max(parts[place], default=0):
                reasons[place] = why
            parts[place].append(score)
    scores = {at: max(own) + _FURTHER * (sum(own) - max(own)) for at, own in parts.items()}
    for place in scores:
        scores[place] *= _VOUCHED if place in trace.vouched else 1
        scores[place] *= _PECULIAR if place in trace.peculiar else 1
    for place, terms in trace.underflows.items() if scores else ():
        scores[place] = scores.get(place, 0) + _UNDERFLOWS
        reasons[place] = f"line {place[1]} computes {terms} for {subject.name}, which wraps around"
    best = max(scores.values(), default=0)
    if list(scores.values()).count(best) > MOST_SUSPECTS:
        return []  # to name some of them would be a guess
    return [Lead(place, score, reasons[place]) for place, score in scores.items()]


def _causes(trace: Trace, found: list[Discrepancy]) -> list[Discrepancy]:
    """A factor that is misread or never read may be zero, and take its partner with it."""
    lost = [each.source for each in found if each.stray is None and readers(trace, each)]
    others = [each for each in found if each.source not in lost]
    return others if any(each.missing is not None for each in others) else found


def unwritten_leads(trace: Trace, name: str) -> list[Lead]:
    return [
        Lead(place, _DECAY**distance, f"line {place[1]} decides whether {name} is stored")
        for distance, place in enumerate(trace.branches)
    ]


def readers(trace: Trace, found: Discrepancy) -> list[SourcePlace | None]:
    """The lines that read the missing element, for whichever result."""
    if found.missing is None:
        return []
    source = found.source
    byte = source.offset + found.missing * source.values.itemsize
    return [at for (m, at), flags in trace.loaded.items() if m == source.memory and flags[byte]]


def _unread(trace: Trace, found: list[Discrepancy]) -> Iterator[str]:
    for each in found:
        if each.missing is not None and not readers(trace, each):
            yield each.source.spell(each.missing)


def _candidates(
    trace: Trace, found: Discrepancy, subject: Subject, unread: str | None
) -> Iterator[Lead]:
    """`unread`: an element of any input that only the reference reads."""
    source, stray, missing = found.source, found.stray, found.missing
    read_at = readers(trace, found)
    fate = "which does not reach it in the shader" if read_at else "which the shader never read"
    lines = read_at or [place for memory, place in trace.loaded if memory == source.memory]
    loads = found.loads or [site for site in trace.sites if site.route and site.place in lines]
    if missing is not None and not trace.loaded:
        for distance, place in enumerate(trace.branches):
            why = f"line {place[1]} decides what runs for {subject.name}; the reference uses "
            yield Lead(place, _DECAY**distance, f"{why}{source.spell(missing)}, {fate}")
    for rank, site in enumerate(loads):
        line, weight, what = f"line {site.place[1]}", _LATER_LOAD**rank, source.name
        if stray is not None and rank:
            why = f"{line} also reads elements of {what} that the reference does not use"
        elif stray is not None:
            what = source.spell(stray)
            why = f"{line} reads {what}, which the reference does not use for {subject.name}"
            if missing is not None:
                why += f"; it uses {source.spell(missing)}, {fate}"
            elif unread:
                why += f"; it uses {unread}, which the shader never read"
        elif missing is not None:
            why = f"{line} reads {what}, but for {subject.name} the reference also uses "
            why += f"{source.spell(missing)}, {fate}"
        else:
            why = f"{line} reads {what} for {subject.name}, {found.remark}"
        is_lost = site.place in read_at and stray is None  # read, and then lost on the way
        yield Lead(site.place, weight * (2 if stray is not None else 1), why)
        is_count = stray is None or missing is None
        nearby = weight * (0.6 if is_lost and site.route[1:] else 0.9)
        yield from _around(site, f"{line} reads {what}", nearby, 1.05 if is_count else 0.5)
        for step in (trace.sites[number] for number in site.route):
            action = f"line {step.place[1]} {'stores to' if step.writes else 'reads'} {step.name}"
            why = f"{action}, on the way from {source.name} to {subject.name}"
            onward = weight * 0.55 * step.in_slice
            if is_lost and missing is not None:
                why += f", where the reference also uses {source.spell(missing)}, which is lost"
                onward = weight * (1.05 if step.writes else 1.1) * (1 if step.in_slice else 0.5)
            is_last = step.writes and trace.store and step.place == trace.store.place
            if is_last:
                onward = weight * (1.8 if subject.belongs_in else 0.3)
                if subject.belongs_in:
                    why = f"line {step.place[1]} stores to {subject.name} what belongs in "
                    why += subject.belongs_in
            if onward:
                yield Lead(step.place, onward, why)
                yield from _around(step, action, onward * 0.75, 0.4 if is_last else 0.8)


def _around(site: AccessSite, action: str, weight: float, for_guards: float) -> Iterator[Lead]:
    for lines, share, part in (
        (site.index_lines, 1, "computes the index with which"),
        (site.guard_lines, for_guards, "decides whether"),
    ):
        for distance, place in enumerate(each for each in lines if each != site.place):
            yield Lead(place, weight * share * _DECAY**distance, f"line {place[1]} {part} {action}")
