"""What the search for suspects may spend on one finding."""

import time
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from shaderkit.model.buffer import Buffer
from shaderkit.model.trace import TrialEdit
from shaderkit.validate.check.readback import Readback

_ROUND_TRIP = 1e-3
_MOST_GROWTH = 3
"""Of a run's work: a repaired loop may take more trips."""


class Spent(Exception):
    """The allowance is used up."""


class Allowance:
    """In the simulator's units of work, so that a seed gives the same suspects on any machine.

    A spec's own code can only be estimated, so its CPU time ends the search too.
    """

    def __init__(self, work: float) -> None:
        self.left = work
        self._deadline = time.process_time() + max(work, 0.5)

    def spend(self, work: float) -> None:
        if work > self.left or time.process_time() > self._deadline:
            raise Spent
        self.left -= work

    def rerun(
        self, run: Readback, inputs: Mapping[Buffer, NDArray[Any]], edit: TrialEdit | None = None
    ) -> Readback | None:
        """`None` if it does not come to its end. Most such runs stop early, at a bad index."""
        work = run.outcome.work
        self.spend(_ROUND_TRIP + work)
        again = run.with_inputs(inputs, edit=edit, work_limit=_MOST_GROWTH * work + _ROUND_TRIP)
        self.left -= again.outcome.work if again else work / 2
        return again
