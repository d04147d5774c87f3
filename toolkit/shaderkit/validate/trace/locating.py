"""Gives a mismatch its line and its suspects."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from shaderkit.errors import UnsupportedError
from shaderkit.files import shown
from shaderkit.model.floats import float_info, is_float
from shaderkit.model.result import Finding, Suspect
from shaderkit.model.trace import SourcePlace, Trace, TrialEdit
from shaderkit.validate.check.elements import Mask, element, first
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.trace.allowance import Allowance, Spent
from shaderkit.validate.trace.discrepancies import InputComparison
from shaderkit.validate.trace.element import is_non_finite, trace_element
from shaderkit.validate.trace.perturbation import perturbation_of
from shaderkit.validate.trace.repairs import Oracles, repairs
from shaderkit.validate.trace.suspects import Lead, Subject, leads, readers, unwritten_leads

_MOST_SUSPECTS, _MOST_REPAIRS = 3, 2
_WORK, _SHARE_FOR_INPUTS = 0.85, 0.5
_SAME_INPUTS = (
    "The reference uses the same inputs for it, so the indexing is right and the arithmetic is not"
)
_TOO_LONG = "The case is too long to trace further; `shaderkit explain` follows a longer one"


def located(
    finding: Finding, run: Readback, wrong: WrongElement, oracles: Oracles | None
) -> Finding:
    """`run` is on the simulator. Without `oracles`, that fails the case in another way."""
    trace, work = trace_element(run, wrong.buffer, wrong.index, right=_surely_right(run, wrong))
    name = element(run.prepared.name(wrong.buffer), wrong.index or ())
    said, place = _provenance(trace, name, wrong)
    if place:
        finding = replace(finding, file=shown(place[0]), line=place[1])
    sentences: list[str | None] = [finding.message, said, _TOO_LONG if trace.is_cut else None]
    if oracles and not trace.is_cut:
        left = _WORK - work
        allowance = Allowance(left * _SHARE_FOR_INPUTS)
        found, verdict = _evidence(trace, run, wrong, name, allowance)
        allowance = Allowance(left * (1 - _SHARE_FOR_INPUTS) + allowance.left)
        scores = {lead.place: lead.score for lead in found}
        edits = list(islice(repairs(trace, scores, run, wrong, oracles, allowance), _MOST_REPAIRS))
        finding = replace(finding, suspects=_suspects(found, edits))
        sentences.append(None if finding.suspects else verdict)
    return replace(finding, message=". ".join(filter(None, sentences)))


def _surely_right(run: Readback, wrong: WrongElement) -> Mask | None:
    """Less the elements that a fault may have reached unnoticed: zeros, and those barely right."""
    if wrong.all_wrong is None:
        return None
    got, expected = run.read(wrong.buffer), wrong.expected
    with np.errstate(all="ignore"):
        relative = np.abs(got.astype(np.complex128) / expected - 1)
    closest = np.nan_to_num(relative[wrong.all_wrong], nan=1).min(initial=1)
    return np.asarray(~wrong.all_wrong & (relative < closest / 100))


def _evidence(
    trace: Trace, run: Readback, wrong: WrongElement, name: str, allowance: Allowance
) -> tuple[list[Lead], str | None]:
    """With what can be said where no line is to blame."""
    if trace.store is None:
        return unwritten_leads(trace, name), None
    if wrong.index is None or trace.non_finite:
        return [], None
    try:
        comparison = InputComparison(trace, perturbation_of(run, wrong, allowance))
    except (Spent, UnsupportedError):  # the earlier shaders are slow, or cannot be simulated
        return [], None
    verdict = None
    if run.prepared.job.behaviour.freedoms:
        # The freedom is the cause. An input that it only wipes out says nothing of any index.
        comparison.discrepancies = [d for d in comparison.discrepancies if d.stray is not None]
    elif comparison.is_same and not run.prepared.reinterpreted:
        verdict = _SAME_INPUTS
    for each in comparison.discrepancies:
        if each.missing is not None and not readers(trace, each):
            missing = each.source.spell(each.missing)
            verdict = f"The reference uses {missing} for it, which the shader never read"
    return leads(trace, comparison, Subject(name, _belongs_in(run, wrong))), verdict


def _belongs_in(run: Readback, wrong: WrongElement) -> str | None:
    """The one other element that is expected to have its value, if that is wrong too."""
    got, expected = run.read(wrong.buffer)[wrong.index], wrong.expected
    if not (is_float(got.dtype) and got and wrong.all_wrong is not None):
        return None
    close = np.isclose(expected, float(got), rtol=8 * float(float_info(got.dtype).eps), atol=0)
    if close.sum() != 1 or not wrong.all_wrong[close].all():
        return None
    return element(run.prepared.name(wrong.buffer), first(close))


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
    return tuple(islice(suspects, _MOST_SUSPECTS))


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
