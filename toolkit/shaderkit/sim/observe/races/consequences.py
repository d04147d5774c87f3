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
from shaderkit.sim.exec.values import Flags, Indices, LaneData, known, spread, tainted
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
    """For each interval between barriers, the addresses to which a store gave a new value. A
    first store does so always: that it matches what was there is chance."""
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
        self._variables = {site.partition("@")[0] for site in reads.sites}
        self._set: set[int] = set()
        """The addresses that any line has stored to."""

    def subscribe(self, machine: Machine) -> None:
        machine.events.barrier.append(self._barrier)
        machine.events.bound.append(self._watch)
        machine.events.batch_started.append(self._start_workgroups)

    def _start_workgroups(self) -> None:
        self._interval, self._own, self._set = self._interval + 1, [], set()

    def _barrier(self, barrier: Barrier, line: Line | None, active: ActiveLanes) -> None:
        if barrier.execution is Scope.WORKGROUP and "workgroup" in barrier.spaces:
            self._interval, self._own = self._interval + 1, []

    def _watch(self, bound: BoundAccess) -> None:
        if str(site_of(bound)) in self._reads.sites:
            self._watch_racing(bound)
        is_set = bound.op.writes and bound.access.name in self._variables
        if is_set and not self._reads.is_second_run:
            bound.on_access.append(self._note_set)

    def _watch_racing(self, bound: BoundAccess) -> None:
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
            mine = addresses << _LANE_BITS | active.indices
            if not self._reads.is_second_run:
                differs = spread(window[at].view(bits) != known(value).view(bits), active.count)
                # Two lines whose reads race may have stores that race too.
                self._reads.matter |= bool((differs & _by_others(self._own, mine)).any())
                is_first = ~np.isin(addresses, list(self._set))
                self._reads.changed[self._interval].append(addresses[differs | is_first])
                self._reads.stored[self._interval].append(mine)
            self._own.append(mine)

    def _note_set(self, bound: BoundAccess, active: ActiveLanes, at: Position, _: object) -> None:
        for part in range(len(bound.starts)):
            self._set.update(_addresses(bound, part, active, at).tolist())

    def _load(
        self, bound: BoundAccess, active: ActiveLanes, at: Position, got: list[LaneData]
    ) -> None:
        reads = self._reads
        if self._interval not in reads.changed:
            return
        changed = np.concatenate(reads.changed[self._interval])
        bit = self.seen.origins.bit("race", lambda: lambda _: setattr(reads, "matter", True))
        for part, value in enumerate(got):
            addresses = _addresses(bound, part, active, at)
            mine = addresses << _LANE_BITS | active.indices
            by_others = _by_others(reads.stored[self._interval], mine)
            # After its own store it reads that, unless the stores race too.
            is_own = np.isin(mine, np.concatenate(self._own)) if self._own else np.False_
            racing = by_others & np.isin(addresses, changed) & ~is_own
            got[part] = tainted(value, racing * bit)


def _by_others(stores: list[Indices], accesses: Indices) -> Flags:
    """For each address with a lane, whether another lane is among those that stored there."""
    stored = np.unique(np.concatenate([accesses[:0], *stores]))
    addresses = accesses >> _LANE_BITS
    first, last = (stored.searchsorted(addresses + k << _LANE_BITS) for k in (0, 1))
    return last - first > np.isin(accesses, stored)


def _addresses(bound: BoundAccess, part: int, active: ActiveLanes, at: Position) -> Indices:
    addresses: Indices = spread(at, active.count) * bound.access.dtype.itemsize + bound.starts[part]
    return addresses
