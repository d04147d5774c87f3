"""What the inputs of one wrong element point to, and whether another element bears that out."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shaderkit.errors import ShaderkitError, UnsupportedError
from shaderkit.model.floats import float_info, is_float
from shaderkit.model.trace import Trace
from shaderkit.validate.check.elements import Mask, element, first
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.trace.allowance import Allowance, Spent
from shaderkit.validate.trace.discrepancies import InputComparison
from shaderkit.validate.trace.element import trace_element
from shaderkit.validate.trace.perturbation import perturbation_of
from shaderkit.validate.trace.suspects import Lead, Subject, leads, readers, unwritten_leads

_RUNS_FOR_A_LOOK = 12
"""A trace and a few changes to each input cost about as much as so many runs."""
_ELSEWHERE = " (in a larger case)"


class Evidence(NamedTuple):
    leads: list[Lead]
    remark: str | None = None
    """What can be said where no line is to blame."""
    is_same: bool = False
    """Whether both sides were shown to use the same inputs."""
    is_complete: bool = False
    """Whether all inputs were compared."""


def traced(run: Readback, wrong: WrongElement) -> tuple[Trace, float]:
    return trace_element(run, wrong.buffer, wrong.index, right=_surely_right(run, wrong))


def evidence_of(trace: Trace, run: Readback, wrong: WrongElement, allowance: Allowance) -> Evidence:
    name = element(run.prepared.name(wrong.buffer), wrong.index or ())
    if trace.store is None:
        return Evidence(unwritten_leads(trace, name))
    if wrong.index is None or trace.non_finite:
        return Evidence([])
    try:
        comparison = InputComparison(trace, perturbation_of(run, wrong, allowance))
    except (Spent, UnsupportedError):  # the earlier shaders are slow, or cannot be simulated
        return Evidence([])
    remark, is_same = None, comparison.is_same and not run.prepared.reinterpreted
    if run.prepared.job.behaviour.freedoms:
        # The freedom is the cause. An input that it only wipes out says nothing of any index.
        comparison.discrepancies = [d for d in comparison.discrepancies if d.stray is not None]
        is_same = False
    for each in comparison.discrepancies:
        if each.missing is not None:
            fate = "loses on the way" if readers(trace, each) else "never read"
            missing = each.source.spell(each.missing)
            remark = f"The reference uses {missing} for it, which the shader {fate}"
    found = leads(trace, comparison, Subject(name, _belongs_in(run, wrong)))
    return Evidence(found, remark, is_same, comparison.is_complete)


def reconsidered(
    own: Evidence, run: Readback, wrong: WrongElement, larger: Oracle | None, allowance: Allowance
) -> Evidence:
    """A shrunk case is all edges and diagonals, so the middle of a larger one overrules it."""
    if not own.is_complete or run.prepared.job.behaviour.freedoms:
        return own
    with suppress(Spent, ShaderkitError):
        elsewhere = larger and _failing(run, wrong, larger, allowance)
        case, worst = elsewhere or (run, wrong)
        if not (central := _central(case, worst, None if elsewhere else wrong.index)):
            return own
        allowance.spend(2 * case.outcome.work)
        trace, work = traced(case, central)
        allowance.left -= work
        other = Evidence([]) if trace.is_cut else evidence_of(trace, case, central, allowance)
        if not other.leads:
            is_disputed = other.is_complete and not other.is_same
            return own._replace(is_same=own.is_same and not is_disputed)
        if not own.leads or (other.is_complete and _best(other) != _best(own)):
            where = _ELSEWHERE if elsewhere else ""
            return Evidence([lead._replace(why=lead.why + where) for lead in other.leads])
    return own


def _best(evidence: Evidence) -> object:
    return max(evidence.leads, key=lambda lead: lead.score).place


def _failing(
    run: Readback, wrong: WrongElement, oracle: Oracle, allowance: Allowance
) -> tuple[Readback, WrongElement] | None:
    """The other case, if it is quick to run and the same buffer is wrong in it."""
    sizes = ([each.size for each in plan.buffers] for plan in (oracle.plan, run.plan))
    if next(sizes) == next(sizes) or not run.runner.is_compiled_for(oracle.plan):
        return None
    other = allowance.run_plan(run, oracle.plan, allowance.left / _RUNS_FOR_A_LOOK)
    if not (other.outcome.finished and list(against(oracle, suggests_bounds=False)(other))):
        return None
    name = run.prepared.name(wrong.buffer)
    alike = (w for w in other.wrong_elements.values() if other.prepared.name(w.buffer) == name)
    return next(((other, each) for each in alike), None)


def _central(
    run: Readback, wrong: WrongElement, but: tuple[int, ...] | None
) -> WrongElement | None:
    """The finite wrong element that is nearest the middle, and off the diagonals if any is."""
    if wrong.all_wrong is None or not wrong.buffer.shape:
        return None
    got, shape = run.read(wrong.buffer), np.array(wrong.buffer.shape)
    places = np.argwhere(wrong.all_wrong & (np.isfinite(got) if is_float(got.dtype) else True))
    if but is not None:
        places = places[(places != but).any(axis=1)]
    if not len(places):
        return None
    on_diagonal = (np.diff(np.sort(places[:, shape > 1])) == 0).any(axis=1)
    distance = np.abs((places + 0.5) / shape - 0.5).max(axis=1)
    return replace(wrong, index=tuple(map(int, places[(on_diagonal + distance).argmin()])))


def _surely_right(run: Readback, wrong: WrongElement) -> Mask | None:
    """Less the elements that a fault may have reached unnoticed: zeros, and those barely right."""
    if wrong.all_wrong is None:
        return None
    got, expected = run.read(wrong.buffer), wrong.expected
    with np.errstate(all="ignore"):
        relative = np.abs(got.astype(np.complex128) / expected - 1)
    closest = np.nan_to_num(relative[wrong.all_wrong], nan=1).min(initial=1)
    return np.asarray(~wrong.all_wrong & (relative < closest / 100))


def _belongs_in(run: Readback, wrong: WrongElement) -> str | None:
    """The one other element that is expected to have its value, if that is wrong too."""
    got, expected = run.read(wrong.buffer)[wrong.index], wrong.expected
    if not (is_float(got.dtype) and got and wrong.all_wrong is not None):
        return None
    close = np.isclose(expected, float(got), rtol=8 * float(float_info(got.dtype).eps), atol=0)
    if close.sum() != 1 or not wrong.all_wrong[close].all():
        return None
    return element(run.prepared.name(wrong.buffer), first(close))
