"""Gives a mismatch its line and its suspects."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from shaderkit.files import shown
from shaderkit.model.result import Finding
from shaderkit.model.trace import Trace
from shaderkit.validate.check.elements import element
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.trace.element import trace_element
from shaderkit.validate.trace.perturbation import OutOfTime, Perturbation
from shaderkit.validate.trace.suspects import compare_inputs, ranked


def located(finding: Finding, run: Readback, wrong: WrongElement, is_wrong_here: bool) -> Finding:
    """`run` is on the simulator, which may fail the case in another way than the finding's."""
    trace = trace_element(run, wrong.buffer, wrong.index)
    name = element(run.prepared.name(wrong.buffer), wrong.index or ())
    said, event = _provenance(trace, name, wrong)
    if event:
        finding = replace(finding, file=shown(event[0]), line=event[1])
    if is_wrong_here and wrong.expectation and trace.sites and not trace.non_finite:
        with suppress(OutOfTime):
            discrepancies, is_same = compare_inputs(trace, Perturbation(run, wrong))
            finding = replace(finding, suspects=ranked(trace, discrepancies, name))
            if is_same and not run.prepared.job.behaviour.freedoms:
                said += (
                    ". The reference uses the same inputs for it, so the indexing is right and the "
                    "arithmetic is not"
                )
    return replace(finding, message=f"{finding.message}. {said}")


def _provenance(trace: Trace, name: str, wrong: WrongElement) -> tuple[str, tuple[str, int] | None]:
    """In words, and the line that the finding is to have."""
    store, origin = trace.store, trace.non_finite
    if store is None:
        return f"Nothing stored {name}", None
    said = f"The last store to {name} was by {store.text}"
    if origin is None or (wrong.expected is not None and not np.isfinite(wrong.expected)):
        return said, store.place
    where = f", at {Path(store.place[0]).name}:{store.place[1]}" if store.place else ""
    return f"Here {origin.text}. {said}{where}", origin.place or store.place
