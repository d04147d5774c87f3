"""Decides whether one access happens before another, from the record of a launch's barriers.

The clock ticks at every barrier, fence and atomic. An event at time t comes after the accesses at
time t, and before those at t + 1.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.values import Flags, Indices, LaneData
from shaderkit.sim.ir.operations import Barrier, Scope
from shaderkit.sim.ir.types import Space
from shaderkit.sim.observe.races.columns import Columns

NEVER = (1 << 28) - 1
_DIVERGENCES_KEPT = 64


class Timeline:
    """When each workgroup, subgroup or invocation took part in one kind of event."""

    def __init__(self) -> None:
        self.times: list[int] = []
        self.members: list[Indices] = []

    def add(self, time: int, members: Indices) -> None:
        self.times.append(time)
        self.members.append(members)

    def since(self, time: int, divide: LaneData = None) -> EventIndex:
        """`divide` turns the members into coarser units."""
        first = bisect_left(self.times, time)
        members = self.members[first:]
        if not members:
            return EventIndex(None)
        units = np.concatenate(members)
        times = np.repeat(self.times[first:], list(map(len, members)))
        keys = (divide(units) if divide else units) * (NEVER + 1) + times
        return EventIndex(np.concatenate(([-1], np.sort(keys), [np.iinfo(np.int64).max])))


Fences = dict[tuple[Space, int], Timeline]
"""By space, and by each scope that they cover."""


@dataclass(frozen=True)
class EventIndex:
    keys: Indices | None
    """Unit and time in one number, sorted, between two sentinels."""

    def next(self, unit: LaneData, time: LaneData) -> LaneData:
        """The time of the unit's first event from `time` on, or `NEVER`."""
        if self.keys is None:
            return np.full(np.shape(unit), NEVER)
        start = unit * (NEVER + 1)
        return np.minimum(self.keys[self.keys.searchsorted(start + time)] - start, NEVER)

    def previous(self, unit: LaneData, time: LaneData) -> LaneData:
        """The time of the unit's last event before `time`, or -1."""
        if self.keys is None:
            return np.full(np.shape(unit), -1)
        start = unit * (NEVER + 1)
        return np.maximum(self.keys[self.keys.searchsorted(start + time) - 1] - start, -1)


@dataclass(frozen=True)
class Pairs(Columns):
    """Accesses to one place by two invocations, the earlier first."""

    first: Indices
    first_time: Indices
    needs_fence: Flags
    second: Indices
    second_time: Indices


@dataclass(frozen=True)
class AtomicEvent:
    addresses: Indices
    """Unique in the launch, across memories."""
    invocations: Indices
    time: int
    acquires: bool
    sends: LaneData
    """Which invocations wrote."""


class Ordering:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.clock = 0
        self.atomics: list[AtomicEvent] = []
        self._barriers = Timeline()
        self._subgroup_barriers = Timeline()
        self._divergences = Timeline()
        self._fences: Fences = defaultdict(Timeline)
        self._group_fences: Fences = defaultdict(Timeline)
        self._acquires, self._group_acquires = Timeline(), Timeline()
        """The fences that make other workgroups' writes to buffers visible."""

    def _tick(self, fences: Fences, acquires: Timeline, fence: Barrier, who: Indices) -> None:
        if fence.acquires and fence.scope is Scope.DEVICE and "buffer" in fence.spaces:
            acquires.add(self.clock, who)
        for space in fence.spaces if fence.releases else ():
            for scope in range(fence.scope + 1):
                fences[space, scope].add(self.clock, who)
        self.clock += 1

    def fence(self, fence: Barrier, invocations: Indices) -> None:
        self._tick(self._fences, self._acquires, fence, invocations)

    def subgroup_barrier(self, fence: Barrier, invocations: Indices) -> None:
        self._subgroup_barriers.add(self.clock, invocations)
        self._tick(self._fences, self._acquires, fence, invocations)

    def workgroup_barrier(self, fence: Barrier, groups: Indices) -> None:
        self._barriers.add(self.clock, groups)
        self._tick(self._group_fences, self._group_acquires, fence, groups)

    def diverge(self, invocations: Indices) -> None:
        """Marks the barrier that follows as one that only these invocations reached."""
        self._divergences.add(self.clock, invocations)
        del self._divergences.times[:-_DIVERGENCES_KEPT]
        del self._divergences.members[:-_DIVERGENCES_KEPT]

    def atomic(
        self, addresses: Indices, invocations: Indices, acquires: bool, sends: LaneData
    ) -> None:
        self.atomics.append(AtomicEvent(addresses, invocations, self.clock, acquires, sends))
        self.clock += 1

    def _group(self, invocation: LaneData) -> LaneData:
        return invocation // self.geometry.group_size

    def _released(self, pairs: Pairs, space: Space, scope: Scope) -> LaneData:
        """When the first access is available to others: a read at once, a write at its fence."""
        start, key = int(pairs.first_time.min()), (space, scope)
        own = self._fences[key].since(start).next(pairs.first, pairs.first_time)
        joint = (
            self._group_fences[key].since(start).next(self._group(pairs.first), pairs.first_time)
        )
        return np.where(pairs.needs_fence, np.minimum(own, joint), pairs.first_time)

    def by_barriers(self, pairs: Pairs, space: Space) -> Flags:
        start, subgroup_of = int(pairs.first_time.min()), self.geometry.subgroup_of
        released, group = self._released(pairs, space, Scope.WORKGROUP), self._group(pairs.first)
        barriers = self._barriers.since(start)
        ordered = barriers.next(group, released) < pairs.second_time
        if self._subgroup_barriers.times:
            released = self._released(pairs, space, Scope.SUBGROUP)
            subgroup = subgroup_of(pairs.first)
            met = self._subgroup_barriers.since(start, subgroup_of).next(subgroup, released)
            ordered |= (met < pairs.second_time) & (subgroup == subgroup_of(pairs.second))
        if self._divergences.times:
            # The first ran on past a divergent barrier while the second has yet to reach its own.
            divergences = self._divergences.since(0)
            passed = divergences.previous(pairs.first, pairs.first_time)
            behind = divergences.previous(pairs.second, pairs.second_time) < passed
            due = divergences.next(pairs.second, pairs.second_time)
            ordered |= behind & (due < NEVER) & (due == barriers.next(group, pairs.second_time))
        return np.asarray(ordered & (group == self._group(pairs.second)))

    def last_barriers(self, invocations: Indices, times: Indices) -> tuple[LaneData, LaneData]:
        """When the invocation's workgroup last met, and when its subgroup did."""
        start, subgroup_of = int(times.min()), self.geometry.subgroup_of
        subgroups = self._subgroup_barriers.since(start, subgroup_of)
        return (
            self._barriers.since(start).previous(self._group(invocations), times),
            subgroups.previous(subgroup_of(invocations), times),
        )

    def acquire_times(self, pairs: Pairs) -> LaneData:
        """The last acquire fence before the second access: its own, or one across a barrier."""
        start, second, time = int(pairs.first_time.min()), pairs.second, pairs.second_time
        last = np.maximum(
            self._acquires.since(start).previous(second, time),
            self._group_acquires.since(start).previous(self._group(second), time),
        )
        for unit_of, barriers in self._levels(start):
            met = barriers.previous(unit_of(second), time)
            by_another = self._acquires.since(start, unit_of).previous(unit_of(second), met + 1)
            last = np.maximum(last, by_another)
        return last

    def _levels(self, start: int) -> list[tuple[Callable[[LaneData], LaneData], EventIndex]]:
        """For subgroups and for workgroups: which one an invocation is in, and their barriers."""
        subgroup_of = self.geometry.subgroup_of
        return [
            (subgroup_of, self._subgroup_barriers.since(start, subgroup_of)),
            (self._group, self._barriers.since(start)),
        ]

    def release_times(self, pairs: Pairs, space: Space) -> LaneData:
        """From when atomics cover the first access: its invocation's, subgroup's, workgroup's."""
        start, first, time = int(pairs.first_time.min()), pairs.first, pairs.first_time
        levels = self._levels(start)
        times = []
        for scope in (Scope.WORKGROUP, Scope.DEVICE):
            own = self._released(pairs, space, scope)
            times.append([own])
            for unit_of, barriers in levels:
                unit, fences = unit_of(first), self._fences[space, scope].since(start, unit_of)
                by_another = fences.next(unit, barriers.next(unit, time))
                times[-1].append(np.minimum(barriers.next(unit, own), by_another))
        return np.where(self._group(first) == self._group(pairs.second), *times)
