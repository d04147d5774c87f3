"""Looks for a small edit to an index or a condition that makes the failing case right."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import sqrt

import numpy as np

from shaderkit.errors import ShaderkitError
from shaderkit.model.floats import is_float
from shaderkit.model.trace import SourcePlace, Trace, TrialEdit
from shaderkit.validate.check.readback import Readback, ValueCheck, WrongElement
from shaderkit.validate.trace.allowance import Allowance, Spent

_UNSUSPECTED = 0.15
"""The score of a line that nothing points at."""


def repairs(
    trace: Trace,
    scores: Mapping[SourcePlace, float],
    run: Readback,
    wrong: WrongElement,
    values: ValueCheck,
    allowance: Allowance,
) -> Iterator[TrialEdit]:
    """At most one a line. The lines that score highest are tried first."""

    def promise(edit: TrialEdit) -> float:
        return edit.weight * sqrt(scores.get(edit.operator.place, 0) + _UNSUSPECTED)

    repaired = set()
    with suppress(Spent):
        for edit in sorted(trace.edits, key=promise, reverse=True):
            if edit.operator.place in repaired:
                continue
            again = allowance.rerun(run, {}, edit)
            if again and _is_closer(again, run, wrong) and _is_right(again, values):
                repaired.add(edit.operator.place)
                yield edit
                allowance.left /= 2  # another is far less likely to be worth it


def _is_closer(again: Readback, run: Readback, wrong: WrongElement) -> bool:
    """Spares most edits the comparison, which may call a reference many times."""
    new, old = again.read(wrong.buffer), run.read(wrong.buffer)
    if wrong.index is None:
        return new.tobytes() != old.tobytes()
    new, old, expected = new[wrong.index], old[wrong.index], wrong.expected
    if not is_float(new.dtype):
        return bool(new == expected)
    error, before = (abs(float(each) - float(expected)) for each in (new, old))
    return not np.isfinite(expected) or (bool(np.isfinite(error)) and not error > before / 2)


def _is_right(run: Readback, values: ValueCheck) -> bool:
    try:
        return not list(values(run))
    except ShaderkitError:  # a reference that the device feeds may choke
        return False
