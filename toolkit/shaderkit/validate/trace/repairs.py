"""Looks for a small edit to an index or a condition that makes the failing case right."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import sqrt
from typing import NamedTuple

import numpy as np

from shaderkit.errors import ShaderkitError, UnsupportedError
from shaderkit.model.floats import is_float
from shaderkit.model.trace import SourcePlace, Trace, TrialEdit
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.trace.allowance import Allowance, Spent

_UNSUSPECTED = 0.15
"""The score of a line that nothing points at."""
_LARGER_CASE_WORK = 0.08
_FEWEST_TO_CONFIRM = 4
"""Elements, where there is no second case to rule out chance, as in a replay."""


class Oracles(NamedTuple):
    own: Oracle
    larger: Oracle | None
    """Of a second case. In one that is shrunk, many an edit is right by chance."""


def repairs(
    trace: Trace,
    scores: Mapping[SourcePlace, float],
    run: Readback,
    wrong: WrongElement,
    oracles: Oracles,
    allowance: Allowance,
) -> Iterator[TrialEdit]:
    """At most one a line. The lines that score highest are tried first."""

    def promise(edit: TrialEdit) -> float:
        return edit.weight * sqrt(scores.get(edit.operator.place, 0) + _UNSUSPECTED)

    if oracles.larger is oracles.own and wrong.buffer.size < _FEWEST_TO_CONFIRM:
        return
    repaired = set()
    with suppress(Spent, UnsupportedError):  # the larger case may be too large
        for edit in sorted(trace.edits, key=promise, reverse=True):
            if edit.operator.place in repaired:
                continue
            again = allowance.run_edited(run, edit)
            if not (again and _is_closer(again, run, wrong) and _is_right(again, oracles.own)):
                continue
            if not oracles.larger or _may_be_right(again, oracles.larger, allowance):
                repaired.add(edit.operator.place)
                yield edit
                allowance.left /= 3  # another is far less likely


def _is_closer(again: Readback, run: Readback, wrong: WrongElement) -> bool:
    """Spares most edits the comparison, which may call a reference many times."""
    new, old = again.read(wrong.buffer), run.read(wrong.buffer)
    if wrong.index is None:
        return new.tobytes() != old.tobytes()
    new, old, expected = new[wrong.index], old[wrong.index], wrong.expected[wrong.index]
    if not is_float(new.dtype):
        return bool(new == expected)
    error, before = (abs(float(each) - float(expected)) for each in (new, old))
    return not np.isfinite(expected) or (bool(np.isfinite(error)) and not error > before / 2)


def _is_right(run: Readback, oracle: Oracle) -> bool:
    try:
        return not list(against(oracle, suggests_bounds=False)(run))
    except ShaderkitError:  # a reference that the device feeds may choke
        return False


def _may_be_right(edited: Readback, oracle: Oracle, allowance: Allowance) -> bool:
    """On another case, which may be too long to tell."""
    other = allowance.run_plan(edited, oracle.plan, _LARGER_CASE_WORK)
    if not other.outcome.finished:
        return other.outcome.work > _LARGER_CASE_WORK
    return _is_right(other, oracle)
