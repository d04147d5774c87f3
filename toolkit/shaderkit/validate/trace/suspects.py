"""The lines that make the shader use other inputs for an element than the reference does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shaderkit.files import shown
from shaderkit.model.result import Suspect
from shaderkit.model.trace import AccessSite, SourcePlace, Trace
from shaderkit.validate.trace.perturbation import Input, Perturbation

_MOST_SUSPECTS = 3
_SAMPLES = 12
"""Of the scalars that one load read, so many are put to the reference."""
_DECAY, _LATER_LOAD = 0.85, 0.7
_ALSO_IN_RIGHT_READS = 0.4


class Discrepancy(NamedTuple):
    """Between what the shader and the reference use of one input."""

    source: Input
    loads: list[AccessSite]
    """Those that read a `stray` element, or else all that read the input."""
    stray: int | None
    """An element that only the shader uses."""
    missing: int | None
    """One that only the reference uses."""


class Comparison(NamedTuple):
    discrepancies: list[Discrepancy]
    is_same: bool
    """Whether the two were shown to use the same inputs."""


def compare_inputs(trace: Trace, probe: Perturbation) -> Comparison:
    """Raises `OutOfTime`. Each side's claim is put to the test, by changing the element."""
    found, is_sure = [], True
    for source in probe.inputs:
        loads = [site for site in trace.sites if len(site.reads.get(source.memory, ()))]
        twins = {a.place: [b for b in loads if b.place == a.place] for a in loads}
        loads.sort(key=lambda site: -sum(len(s.reads[source.memory]) for s in twins[site.place]))
        strays = {id(site): _stray(probe, source, site) for site in loads}
        straying = [site for site in loads if strays[id(site)] is not None]
        stray = strays[id(straying[0])] if straying else None
        missing = _missing(probe, source, loads)
        is_sure &= stray is None and missing is None
        if stray is not None and not probe.shader_uses(source, np.array([stray])):
            stray, straying = None, []
        if missing is not None and probe.shader_uses(source, np.array([missing])):
            missing = None
        if stray is not None or missing is not None:
            found.append(Discrepancy(source, straying or loads, stray, missing))
    read = {memory for site in trace.sites for memory, at in site.reads.items() if len(at)}
    indexed = {memory for memory, _ in trace.loaded}
    probed = {source.memory for source in probe.inputs}
    return Comparison(found, is_sure and bool(read) and read & indexed <= probed)


def _stray(probe: Perturbation, source: Input, site: AccessSite) -> int | None:
    """A scalar may hold several elements, and is needed if any of them is."""
    starts = site.reads[source.memory]
    for place in np.unique(np.linspace(0, len(starts) - 1, _SAMPLES).astype(int)):
        elements = source.elements_of(int(starts[place]), site.width)
        if len(elements) and probe.reference_ignores(source, elements):
            return int(elements[0])
    return None


def _missing(probe: Perturbation, source: Input, loads: Sequence[AccessSite]) -> int | None:
    read = np.zeros(source.values.nbytes + 16, np.bool_)
    for site in loads:
        starts = site.reads[source.memory]
        read[starts[starts < source.values.nbytes, None] + np.arange(site.width)] = True
    unread = np.flatnonzero(~source.covered_by(read))
    if not len(unread) or not probe.reference_uses(source, unread):
        return None
    while len(unread) > 1:
        first, second = np.array_split(unread, 2)
        unread = first if probe.reference_uses(source, first) else second
    return int(unread[0]) if probe.reference_uses(source, unread) else None


def ranked(trace: Trace, found: Sequence[Discrepancy], result: str) -> tuple[Suspect, ...]:
    """A line scores for each discrepancy that it has a part in, and less if right reads need it."""
    wrong_loads = [id(site) for each in found for site in each.loads]
    vouched = {
        line
        for site in trace.sites
        if id(site) not in wrong_loads and site.route and site.index_lines
        for line in (*site.index_lines, *site.guard_lines)
    }
    scores: dict[SourcePlace, float] = defaultdict(float)
    reasons: dict[SourcePlace, str] = {}
    for each in found:
        best: dict[SourcePlace, tuple[float, str]] = {}
        for place, score, why in _candidates(trace, each, result):
            best[place] = max(best.get(place, (0, "")), (score, why), key=lambda pair: pair[0])
        for place, (score, why) in best.items():
            scores[place] += score * (_ALSO_IN_RIGHT_READS if place in vouched and score < 1 else 1)
            reasons.setdefault(place, why)
    places = sorted(scores, key=lambda place: -scores[place])[:_MOST_SUSPECTS]
    return tuple(Suspect(shown(file), line, reasons[file, line]) for file, line in places)


def _candidates(
    trace: Trace, found: Discrepancy, result: str
) -> Iterator[tuple[SourcePlace, float, str]]:
    source, stray, missing = found.source, found.stray, found.missing
    readers = [
        place
        for (memory, place), flags in trace.loaded.items()
        if memory == source.memory and missing is not None and source.covered_by(flags)[missing]
    ]
    fate = "which does not reach it in the shader" if readers else "which the shader never read"
    places = list(dict.fromkeys(site.place for site in found.loads))
    for site in found.loads:
        rank = places.index(site.place)
        line, weight = f"line {site.place[1]}", _LATER_LOAD**rank
        was_read = site.place in readers
        if stray is None:
            assert missing is not None
            what = source.name
            why = f"{line} reads {what}, but for {result} the reference also uses "
            why += f"{source.spell(missing)}, {fate}"
        else:
            what = source.spell(stray) if rank == 0 else source.name
            why = (
                f"{line} reads {source.spell(stray)}, which the reference does not use for {result}"
            )
            if rank:
                why = f"{line} also reads elements of {what} that the reference does not use"
            elif missing is not None:
                why += f"; it uses {source.spell(missing)}, {fate}"
        yield site.place, weight * (2 if stray is not None else 1), why
        for_guards = 0.5 if stray is not None and missing is not None else 1.05
        yield from _around(site, f"{line} reads {what}", 0.9 * weight, for_guards)
        # What was read and then lost, was lost on the way.
        onward = weight * (0.97 if was_read and stray is None else 0.55)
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
