"""What the search for suspects may spend on one finding."""

import time
from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from shaderkit.model.buffer import Buffer
from shaderkit.model.trace import TrialEdit
from shaderkit.validate.check.readback import Readback

_ROUND_TRIP, _SLOWDOWN = 1e-3, 2
"""A run's work is that of the simulator's best pace, which an edited block does not keep."""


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
        """`None` if it does not come to its end."""
        work = run.outcome.work
        self.spend(_ROUND_TRIP + _SLOWDOWN * work)
        return run.with_inputs(inputs, edit=edit, work_limit=1.5 * work + 0.002)
