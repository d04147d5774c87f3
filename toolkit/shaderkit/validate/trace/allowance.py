"""What the search for suspects may spend on one finding."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from shaderkit.errors import CrashError, HangError
from shaderkit.model.buffer import Buffer
from shaderkit.model.plan import Plan
from shaderkit.model.trace import TrialEdit
from shaderkit.run.subgroups import with_size_for_shaders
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

    def rerun(self, run: Readback, inputs: Mapping[Buffer, NDArray[Any]]) -> Readback | None:
        """`None` if it does not come to its end."""
        self.spend(_ROUND_TRIP + run.outcome.work)
        again = run.with_inputs(inputs, work_limit=_limit(run))
        self.left -= again.outcome.work if again else _limit(run)
        return again

    def run_edited(self, run: Readback, edit: TrialEdit) -> Readback | None:
        """Likewise. Most that do not end stop early, at a bad index, but some loop to the limit."""
        self.spend(_ROUND_TRIP + run.outcome.work)
        try:
            again = run.rerun(edit=edit, work_limit=_limit(run))
        except (CrashError, HangError):
            raise Spent from None
        self.left -= again.outcome.work
        return again if again.outcome.finished else None

    def run_plan(self, like: Readback, plan: Plan, work_limit: float) -> Readback:
        """Another case, with the same behaviour and edit. It need not come to its end."""
        runner, job = like.runner, like.prepared.job
        plan = with_size_for_shaders(runner, plan, job.behaviour)
        prepared = runner.prepare(plan, plain_path=like.prepared.plain_path)
        prepared = prepared.under(job.behaviour, work_limit)
        prepared = replace(prepared, job=replace(prepared.job, edit=job.edit))
        outcome = runner.run(prepared)
        self.left -= 3 * outcome.work  # with the reference
        return Readback(runner, plan, prepared, outcome)


def _limit(run: Readback) -> float:
    return _MOST_GROWTH * run.outcome.work + _ROUND_TRIP
