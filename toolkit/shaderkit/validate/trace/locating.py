"""Gives a mismatch its line and its suspects."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from shaderkit.files import shown
from shaderkit.model.result import Finding, Suspect
from shaderkit.model.trace import SourcePlace, Trace, TrialEdit
from shaderkit.validate.check.elements import element
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.trace.allowance import Allowance
from shaderkit.validate.trace.element import is_non_finite
from shaderkit.validate.trace.evidence import evidence_of, reconsidered, traced
from shaderkit.validate.trace.repairs import Oracles, repairs
from shaderkit.validate.trace.suspects import MOST_SUSPECTS, Lead

_MOST_REPAIRS = 2
_WORK, _SHARE_FOR_INPUTS, _WORK_TO_RECONSIDER = 0.85, 0.5, 0.3
_SAME_INPUTS = (
    "The reference uses the same inputs for it, so the indexing is right and the arithmetic is not"
)
_TOO_LONG = "The case is too long to trace further; `shaderkit explain` follows a longer one"


def located(
    finding: Finding, run: Readback, wrong: WrongElement, oracles: Oracles | None
) -> Finding:
    """`run` is on the simulator. Without `oracles`, that fails the case in another way."""
    trace, work = traced(run, wrong)
    name = element(run.prepared.name(wrong.buffer), wrong.index or ())
    said, place = _provenance(trace, name, wrong)
    if place:
        finding = replace(finding, file=shown(place[0]), line=place[1])
    sentences: list[str | None] = [finding.message, said, _TOO_LONG if trace.is_cut else None]
    if oracles and not trace.is_cut:
        left = _WORK - work
        allowance = Allowance(left * _SHARE_FOR_INPUTS)
        evidence = evidence_of(trace, run, wrong, allowance)
        allowance = Allowance(left * (1 - _SHARE_FOR_INPUTS) + allowance.left)
        scores = {lead.place: lead.score for lead in evidence.leads}
        edits = list(islice(repairs(trace, scores, run, wrong, oracles, allowance), _MOST_REPAIRS))
        if not edits:
            allowance = Allowance(_WORK_TO_RECONSIDER)
            evidence = reconsidered(evidence, run, wrong, oracles.larger, allowance)
        finding = replace(finding, suspects=_suspects(evidence.leads, edits))
        if not finding.suspects:
            sentences.append(_SAME_INPUTS if evidence.is_same else evidence.remark)
    return replace(finding, message=". ".join(filter(None, sentences)))


def _suspects(found: list[Lead], edits: list[TrialEdit]) -> tuple[Suspect, ...]:
    """A line that an edit repairs comes first."""
    whys = {}
    for edit in edits:
        place = edit.operator.place
        whys[place] = f"with {edit.text} on line {place[1]}, this case is right"
    for place, _, why in sorted(found, key=lambda lead: -lead.score):
        is_telling = place in whys and "the reference" in why
        whys[place] = f"{why}; {whys[place]}" if is_telling else whys.get(place, why)
    suspects = (Suspect(shown(file), line, why) for (file, line), why in whys.items())
    return tuple(islice(suspects, MOST_SUSPECTS))


def _provenance(trace: Trace, name: str, wrong: WrongElement) -> tuple[str, SourcePlace | None]:
    """In words, and the line that the finding is to have."""
    store, origin, nearest = trace.store, trace.non_finite, trace.nearest
    if store is None:
        closest = f"; the closest store is to {nearest.text}" if nearest else ""
        return f"Nothing stored {name}{closest}", nearest.place if nearest else next(
            iter(trace.branches), None
        )
    said = f"The last store to {name} was by {store.text}"
    if origin is None or (
        wrong.expected is not None and is_non_finite(wrong.expected[wrong.index])
    ):
        return said, store.place
    where = f", at {Path(store.place[0]).name}:{store.place[1]}" if store.place else ""
    return f"Here {origin.text}. {said}{where}", origin.place or store.place
