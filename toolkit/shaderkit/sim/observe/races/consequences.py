"""Tells whether what a racing read gives comes to matter. That takes two runs of one launch: the
first notes the stores, and the second makes each read undefined that one of them could change."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from shaderkit.model.job import Job
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position, Region
from shaderkit.sim.exec.values import Indices, LaneData, known, spread, tainted
from shaderkit.sim.ir.dtypes import unsigned
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.operations import Barrier, Scope
from shaderkit.sim.observe.faults import site_of
from shaderkit.sim.observe.observer import Observations, Observer

_LANE_BITS = 20


@dataclass
class RacingReads:
    sites: Collection[str]
    changed: dict[int, list[Indices]] = field(default_factory=lambda: defaultdict(list))
    """For each interval between barriers, the addresses to which a store gave a new value."""
    stored: dict[int, list[Indices]] = field(default_factory=lambda: defaultdict(list))
    """Likewise each address with the lane that stored to it."""
    is_second_run: bool = False
    matter: bool = False


class RacingReadTracker(Observer):
    def __init__(
        self, reads: RacingReads, job: Job, buffers: Sequence[Region], seen: Observations
    ) -> None:
        super().__init__(job, buffers, seen)
        self._reads, self._interval = reads, 0
        self._own: list[Indices] = []
        """What `stored` has of the present interval so far."""

    def subscribe(self, machine: Machine) -> None:
        machine.events.barrier.append(self._barrier)
        machine.events.bound.append(self._watch)

    def _barrier(self, barrier: Barrier, line: Line | None, active: ActiveLanes) -> None:
        if barrier.execution is Scope.WORKGROUP and "workgroup" in barrier.spaces:
            self._interval, self._own = self._interval + 1, []

    def _watch(self, bound: BoundAccess) -> None:
        if str(site_of(bound)) not in self._reads.sites:
            return
        if bound.op.atomic or bound.op.cooperative or bound.access.variable.overlaid:
            self._reads.matter = True
        elif bound.op.writes:
            bound.on_access.append(self._store)
        elif self._reads.is_second_run:
            bound.on_read.append(self._load)

    def _store(
        self, bound: BoundAccess, active: ActiveLanes, at: Position, values: Sequence[LaneData]
    ) -> None:
        bits = unsigned(bound.access.dtype)
        for part, (window, value) in enumerate(zip(bound.windows, values, strict=True)):
            addresses = _addresses(bound, part, active, at)
            self._own.append(addresses << _LANE_BITS | active.indices)
            if not self._reads.is_second_run:
                differs = spread(window[at].view(bits) != known(value).view(bits), active.count)
                self._reads.changed[self._interval].append(addresses[differs])
                self._reads.stored[self._interval].append(self._own[-1])

    def _load(
        self, bound: BoundAccess, active: ActiveLanes, at: Position, got: list[LaneData]
    ) -> None:
        reads = self._reads
        if self._interval not in reads.changed:
            return
        changed = np.concatenate(reads.changed[self._interval])
        stored = np.unique(np.concatenate(reads.stored[self._interval]))
        bit = self.seen.origins.bit("race", lambda: lambda _: setattr(reads, "matter", True))
        for part, value in enumerate(got):
            addresses = _addresses(bound, part, active, at)
            mine = addresses << _LANE_BITS | active.indices
            first, last = (stored.searchsorted(addresses + k << _LANE_BITS) for k in (0, 1))
            by_others = last - first > np.isin(mine, stored)
            # After its own store it reads that, unless the stores race too.
            is_own = np.isin(mine, np.concatenate(self._own)) if self._own else np.False_
            racing = by_others & np.isin(addresses, changed) & ~is_own
            got[part] = tainted(value, racing * bit)


def _addresses(bound: BoundAccess, part: int, active: ActiveLanes, at: Position) -> Indices:
    addresses: Indices = spread(at, active.count) * bound.access.dtype.itemsize + bound.starts[part]
    return addresses
