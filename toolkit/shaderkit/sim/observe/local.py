"""The checks for made-up launches, whose buffers and values mean nothing: they look only at
workgroup and private memory, and at what depends on subgroups."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from shaderkit.model.job import Job
from shaderkit.sim.exec.access import BadIndex
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.values import LaneData
from shaderkit.sim.ir.nodes import Loop, Step
from shaderkit.sim.observe.barriers import BarrierChecker
from shaderkit.sim.observe.bounds import BoundsChecker
from shaderkit.sim.observe.cost import CostCounter
from shaderkit.sim.observe.coverage import CoverageRecorder
from shaderkit.sim.observe.loops import LoopWatchdog
from shaderkit.sim.observe.matrices import MatrixChecker
from shaderkit.sim.observe.observer import Observations, Observer
from shaderkit.sim.observe.paths import PathRecorder, Paths
from shaderkit.sim.observe.races.consequences import RacingReads, RacingReadTracker
from shaderkit.sim.observe.races.detector import WorkgroupRaceDetector
from shaderkit.sim.observe.undefined.tracker import UndefinedTracker

Chosen = Collection[Step | Loop]
"""The steps whose undefined results count, and the loops that are expected to end."""


class _LocalBounds(BoundsChecker):
    """Past its end a buffer holds zeros, and takes any write."""

    def _note(self, bad: BadIndex) -> LaneData | None:
        is_local = bad.op.access.variable.space in ("workgroup", "private", "table")
        return super()._note(bad) if is_local else None

    def _is_excused(self, robust: bool) -> bool:
        return True


class _SelectiveObserver(Observer):
    def __init__(
        self, chosen: Chosen, job: Job, buffers: Sequence[Region], seen: Observations
    ) -> None:
        super().__init__(job, buffers, seen)
        self._chosen = chosen


class _ChosenOperations(_SelectiveObserver, UndefinedTracker):
    def _undefined_result(
        self, step: Step, active: ActiveLanes, operands: Sequence[LaneData]
    ) -> LaneData:
        if step not in self._chosen:
            return operands[0]
        return super()._undefined_result(step, active, operands)


class _ChosenLoops(_SelectiveObserver, LoopWatchdog):
    def _inspect(self, loop: Loop, active: ActiveLanes, trips: int) -> None:
        if loop in self._chosen:
            super()._inspect(loop, active, trips)


class _CoverageSoFar(CoverageRecorder):
    def job_ended(self, finished: bool) -> None:
        super().job_ended(True)


def racing_read_observers(reads: RacingReads) -> list[Callable[..., Observer]]:
    return [CostCounter, partial(_ChosenOperations, ()), partial(RacingReadTracker, reads)]


def local_observers(paths: Paths, chosen: Chosen) -> list[Callable[..., Observer]]:
    return [
        CostCounter,
        partial(_ChosenOperations, chosen),
        _LocalBounds,
        BarrierChecker,
        MatrixChecker,
        WorkgroupRaceDetector,
        partial(_ChosenLoops, chosen),
        _CoverageSoFar,
        partial(PathRecorder, paths),
    ]
