"""The lines that make the shader use other inputs for an element than the reference does."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from shaderkit.model.trace import AccessSite, SourcePlace, Trace
from shaderkit.validate.trace.discrepancies import Discrepancy, InputComparison

_DECAY, _LATER_LOAD = 0.85, 0.7
_ALSO_IN_RIGHT_READS = 0.4
_VOUCHED, _PECULIAR, _UNDERFLOWS = 0.3, 2, 1.5


class Lead(NamedTuple):
    score: float
    why: str


def leads(trace: Trace, comparison: InputComparison, result: str) -> dict[SourcePlace, Lead]:
    """A line scores for each discrepancy that it has a part in, and less if right reads need it."""
    vouched = {
        line
        for source in comparison.agreed
        for site in comparison.loads(source)
        for line in (*site.index_lines, *site.guard_lines)
    }
    scores: dict[SourcePlace, float] = defaultdict(float)
    reasons: dict[SourcePlace, str] = {}
    for each in comparison.discrepancies:
        best: dict[SourcePlace, tuple[float, str]] = {}
        for place, score, why in _candidates(trace, each, result):
            best[place] = max(best.get(place, (0, "")), (score, why), key=lambda pair: pair[0])
        for place, (score, why) in best.items():
            scores[place] += score * (_ALSO_IN_RIGHT_READS if place in vouched and score < 1 else 1)
            reasons.setdefault(place, why)
    for place in scores:
        scores[place] *= _VOUCHED if place in trace.vouched else 1
        scores[place] *= _PECULIAR if place in trace.peculiar else 1
    for place, terms in trace.underflows.items() if scores else ():
        scores[place] += _UNDERFLOWS
        reasons[place] = f"line {place[1]} computes {terms} for {result}, which wraps around"
    return {place: Lead(score, reasons[place]) for place, score in scores.items()}


def _readers(trace: Trace, found: Discrepancy) -> list[SourcePlace | None]:
    """The lines that read the missing element, for whichever result."""
    if found.missing is None:
        return []
    source = found.source
    byte = source.offset + found.missing * source.values.itemsize
    return [at for (m, at), flags in trace.loaded.items() if m == source.memory and flags[byte]]


def _candidates(
    trace: Trace, found: Discrepancy, result: str
) -> Iterator[tuple[SourcePlace, float, str]]:
    source, stray, missing = found.source, found.stray, found.missing
    readers = _readers(trace, found)
    fate = "which does not reach it in the shader" if readers else "which the shader never read"
    places = list(dict.fromkeys(site.place for site in found.loads))
    for site in found.loads:
        rank = places.index(site.place)
        line, weight, what = f"line {site.place[1]}", _LATER_LOAD**rank, source.name
        if stray is not None and rank:
            why = f"{line} also reads elements of {what} that the reference does not use"
        elif stray is not None:
            what = source.spell(stray)
            why = f"{line} reads {what}, which the reference does not use for {result}"
            why += "" if missing is None else f"; it uses {source.spell(missing)}, {fate}"
        elif missing is not None:
            why = f"{line} reads {what}, but for {result} the reference also uses "
            why += f"{source.spell(missing)}, {fate}"
        else:
            why = f"{line} reads the right elements of {what} for {result}, but in wrong pairs: "
            why += f"only the reference combines {found.unpaired}"
        yield site.place, weight * (2 if stray is not None else 1), why
        is_count = (stray is None) != (missing is None)
        yield from _around(site, f"{line} reads {what}", 0.9 * weight, 1.05 if is_count else 0.5)
        # What was read and then lost, was lost on the way.
        onward = weight * (0.97 if site.place in readers and stray is None else 0.55)
        for step in (trace.sites[number] for number in site.route):
            action = f"{'stores to' if step.writes else 'reads'} {step.name}"
            way = f"on the way from {source.name} to {result}"
            yield step.place, onward, f"line {step.place[1]} {action}, {way}"
            yield from _around(step, f"line {step.place[1]} {action}", onward * _DECAY, 0.8)


def _around(
    site: AccessSite, action: str, weight: float, for_guards: float
) -> Iterator[tuple[SourcePlace, float, str]]:
    for lines, share, part in (
        (site.index_lines, 1, "computes the index with which"),
        (site.guard_lines, for_guards, "decides whether"),
    ):
        for distance, place in enumerate(each for each in lines if each != site.place):
            yield place, weight * share * _DECAY**distance, f"line {place[1]} {part} {action}"
