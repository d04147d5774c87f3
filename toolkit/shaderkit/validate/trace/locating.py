"""Gives a mismatch its line and its suspects."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from shaderkit.errors import UnsupportedError
from shaderkit.files import shown
from shaderkit.model.result import Finding, Suspect
from shaderkit.model.trace import SourcePlace, Trace
from shaderkit.validate.check.elements import element
from shaderkit.validate.check.readback import Readback, ValueCheck, WrongElement
from shaderkit.validate.trace.allowance import Allowance, Spent
from shaderkit.validate.trace.discrepancies import InputComparison
from shaderkit.validate.trace.element import is_non_finite, trace_element
from shaderkit.validate.trace.perturbation import perturbation_of
from shaderkit.validate.trace.repairs import repairs
from shaderkit.validate.trace.suspects import Lead, leads

_MOST_SUSPECTS = 3
_WORK, _SHARE_FOR_INPUTS = 1.0, 0.6
_SAME_INPUTS = (
    "The reference uses the same inputs for it, so the indexing is right and the arithmetic is not"
)
_TOO_LONG = "The case is too long to trace further; `shaderkit explain` follows a longer one"


def located(
    finding: Finding, run: Readback, wrong: WrongElement, values: ValueCheck | None
) -> Finding:
    """`run` is on the simulator. Without `values`, that fails the case in another way."""
    trace, work = trace_element(run, wrong.buffer, wrong.index, all_wrong=wrong.all_wrong)
    name = element(run.prepared.name(wrong.buffer), wrong.index or ())
    said, place = _provenance(trace, name, wrong)
    if place:
        finding = replace(finding, file=shown(place[0]), line=place[1])
    if trace.is_cut:
        said += f". {_TOO_LONG}"
    elif values:
        suspects, is_same = _suspects(trace, run, wrong, values, _WORK - work)
        finding = replace(finding, suspects=suspects)
        if is_same and not suspects and not run.prepared.job.behaviour.freedoms:
            said += f". {_SAME_INPUTS}"
    return replace(finding, message=f"{finding.message}. {said}")


def _suspects(
    trace: Trace, run: Readback, wrong: WrongElement, values: ValueCheck, work: float
) -> tuple[tuple[Suspect, ...], bool]:
    """With whether the shader was shown to use the inputs as the reference does."""
    found: dict[SourcePlace, Lead] = {}
    allowance, is_same = Allowance(work * _SHARE_FOR_INPUTS), False
    if wrong.index is not None and not trace.non_finite:
        with suppress(Spent, UnsupportedError):  # by the earlier shaders
            comparison = InputComparison(trace, perturbation_of(run, wrong, allowance))
            name = element(run.prepared.name(wrong.buffer), wrong.index)
            found, is_same = leads(trace, comparison, name), comparison.is_same
    allowance = Allowance(work * (1 - _SHARE_FOR_INPUTS) + allowance.left)
    scores = {place: lead.score for place, lead in found.items()}
    whys = {}
    for edit in islice(repairs(trace, scores, run, wrong, values, allowance), 2):
        place = edit.operator.place
        evidence = f"{found[place].why}. With" if place in found else "with"
        whys[place] = f"{evidence} {edit.text} on line {place[1]}, this case is right"
    for place in sorted(found, key=lambda place: -scores[place]):
        whys.setdefault(place, found[place].why)
    suspects = (Suspect(shown(file), line, why) for (file, line), why in whys.items())
    return tuple(islice(suspects, _MOST_SUSPECTS)), is_same


def _provenance(trace: Trace, name: str, wrong: WrongElement) -> tuple[str, SourcePlace | None]:
    """In words, and the line that the finding is to have."""
    store, origin, nearest = trace.store, trace.non_finite, trace.nearest
    if store is None:
        closest = f"; the closest store is to {nearest.text}" if nearest else ""
        return f"Nothing stored {name}{closest}", nearest.place if nearest else None
    said = f"The last store to {name} was by {store.text}"
    if origin is None or (wrong.expected is not None and is_non_finite(wrong.expected)):
        return said, store.place
    where = f", at {Path(store.place[0]).name}:{store.place[1]}" if store.place else ""
    return f"Here {origin.text}. {said}{where}", origin.place or store.place
