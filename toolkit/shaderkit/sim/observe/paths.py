"""Records which ways a launch took through the code, and how far into each buffer it reached."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import product

import numpy as np

from shaderkit.model.job import Job
from shaderkit.sim.exec.access import BadIndex, BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position, Region
from shaderkit.sim.exec.values import LaneData, known
from shaderkit.sim.ir.nodes import If, Loop, Step
from shaderkit.sim.observe.observer import Observations, Observer


@dataclass
class Paths:
    steps: set[Step] = field(default_factory=set)
    """All that ran, but for arithmetic."""
    whole: set[tuple[If, bool]] = field(default_factory=set)
    """The arms that all who came to a branch took together."""
    parted: set[If] = field(default_factory=set)
    split: set[If] = field(default_factory=set)
    """Of those, the branches at which the invocations of one workgroup parted."""
    repeated: set[Loop] = field(default_factory=set)
    """The loops whose body ran at least twice."""
    read: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    """By memory, the end of the last bytes that were read."""
    written: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    overran: bool = False
    """Whether a buffer was too short."""

    @cached_property
    def arms(self) -> set[tuple[If, bool]]:
        """All that were taken, once the launch has ended."""
        return self.whole.union(product(self.parted, (True, False)))


class PathRecorder(Observer):
    def __init__(
        self, paths: Paths, job: Job, buffers: Sequence[Region], seen: Observations
    ) -> None:
        super().__init__(job, buffers, seen)
        self._paths = paths

    def subscribe(self, machine: Machine) -> None:
        events = machine.events
        events.linked.append(self._paths.steps.add)
        events.branched.append(self._branch)
        events.next_trip.append(self._trip)
        events.bound.append(self._watch)
        events.bad_index.append(self._bad_index)

    def _branch(self, node: If, active: ActiveLanes, condition: LaneData) -> None:
        paths = self._paths
        if self.machine.speculating:
            return
        if type(condition) is np.bool_:
            paths.whole.add((node, condition is np.True_))
            return
        condition = known(condition)
        taken = np.count_nonzero(condition)
        if taken in (0, condition.size):
            paths.whole.add((node, bool(taken)))
        elif node not in paths.split:
            paths.parted.add(node)
            groups = active.indices // self.machine.geometry.group_size
            if ((condition[1:] != condition[:-1]) & (groups[1:] == groups[:-1])).any():
                paths.split.add(node)

    def _trip(self, loop: Loop, active: ActiveLanes, trips: int) -> None:
        if trips == 3:
            self._paths.repeated.add(loop)

    def _watch(self, bound: BoundAccess) -> None:
        if bound.region.role:
            memory = list(self.buffers).index(bound.region)
            if bound.op.reads:
                bound.on_read.append(partial(_extend, self._paths.read, memory))
            if bound.op.writes:
                bound.on_access.append(partial(_extend, self._paths.written, memory))

    def _bad_index(self, bad: BadIndex) -> None:
        self._paths.overran |= bool(bad.overruns) and bad.op.access.variable.space == "buffer"


def _extend(
    ends: dict[int, int], memory: int, bound: BoundAccess, _: object, at: Position, __: object
) -> None:
    last = int(at.flat[at.argmax()] if type(at) is np.ndarray else at)
    ends[memory] = max(ends[memory], max(bound.starts) + (last + 1) * bound.access.dtype.itemsize)
