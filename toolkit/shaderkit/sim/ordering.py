"""Decides whether one access happens before another, from the record of a launch's barriers.

The clock ticks at every barrier, fence and atomic. An event at time t comes after the accesses at
time t, and before those at t + 1.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from shaderkit.sim.geometry import Geometry
from shaderkit.sim.types import Space
from shaderkit.sim.values import Indices, Value

if TYPE_CHECKING:
    from shaderkit.sim.barriers import Fence

Flags = NDArray[np.bool_]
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

    def since(self, time: int, divide: Value = None) -> Events:
        """`divide` turns the members into coarser units."""
        first = bisect_left(self.times, time)
        members = self.members[first:]
        if not members:
            return Events(None)
        units = np.concatenate(members)
        times = np.repeat(self.times[first:], list(map(len, members)))
        keys = (divide(units) if divide else units) * (NEVER + 1) + times
        return Events(np.concatenate(([-1], np.sort(keys), [np.iinfo(np.int64).max])))


@dataclass(frozen=True)
class Events:
    keys: Indices | None
    """Unit and time in one number, sorted, between two sentinels."""

    def next(self, unit: Value, time: Value) -> Value:
        """The time of the unit's first event from `time` on, or `NEVER`."""
        if self.keys is None:
            return np.full(np.shape(unit), NEVER)
        start = unit * (NEVER + 1)
        return np.minimum(self.keys[self.keys.searchsorted(start + time)] - start, NEVER)

    def previous(self, unit: Value, time: Value) -> Value:
        """The time of the unit's last event before `time`, or -1."""
        if self.keys is None:
            return np.full(np.shape(unit), -1)
        start = unit * (NEVER + 1)
        return np.maximum(self.keys[self.keys.searchsorted(start + time) - 1] - start, -1)


@dataclass(frozen=True)
class Pairs:
    """Accesses to one place by two invocations, the earlier first."""

    first: Indices
    first_time: Indices
    needs_fence: Flags
    second: Indices
    second_time: Indices

    def __getitem__(self, which: Value) -> Pairs:
        return Pairs(*(column[which] for column in vars(self).values()))


@dataclass(frozen=True)
class AtomicEvent:
    addresses: Indices
    """Unique in the launch, across memories."""
    invocations: Indices
    time: int
    reads: bool
    writes: bool


class Ordering:
    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.clock = 0
        self._atomics: list[AtomicEvent] = []
        self._atomic_table: tuple[int, list[Value]] = (0, [])
        self._barriers = Timeline()
        self._subgroup_barriers = Timeline()
        self._divergences = Timeline()
        # By space, and by whether they reach other workgroups.
        self._fences: dict[tuple[Space, bool], Timeline] = defaultdict(Timeline)
        self._group_fences: dict[tuple[Space, bool], Timeline] = defaultdict(Timeline)

    def _tick(self, fences: dict[tuple[Space, bool], Timeline], fence: Fence, who: Indices) -> None:
        for space in fence.spaces:
            fences[space, False].add(self.clock, who)
            if fence.beyond_group:
                fences[space, True].add(self.clock, who)
        self.clock += 1

    def fence(self, fence: Fence, invocations: Indices) -> None:
        self._tick(self._fences, fence, invocations)

    def subgroup_barrier(self, fence: Fence, invocations: Indices) -> None:
        self._subgroup_barriers.add(self.clock, invocations)
        self._tick(self._fences, fence, invocations)

    def workgroup_barrier(self, fence: Fence, groups: Indices) -> None:
        self._barriers.add(self.clock, groups)
        self._tick(self._group_fences, fence, groups)

    def diverge(self, invocations: Indices) -> None:
        """Marks the barrier that follows as one that only these invocations reached."""
        self._divergences.add(self.clock, invocations)
        del self._divergences.times[:-_DIVERGENCES_KEPT]
        del self._divergences.members[:-_DIVERGENCES_KEPT]

    def atomic(self, addresses: Indices, invocations: Indices, reads: bool, writes: bool) -> None:
        self._atomics.append(AtomicEvent(addresses, invocations, self.clock, reads, writes))
        self.clock += 1

    def _group(self, invocation: Value) -> Value:
        return invocation // self.geometry.group_size

    def _released(self, pairs: Pairs, space: Space, beyond_group: bool) -> Value:
        """When the first access is fit to be handed on: a read at once, a write at its fence."""
        start, key = int(pairs.first_time.min()), (space, beyond_group)
        own = self._fences[key].since(start).next(pairs.first, pairs.first_time)
        joint = (
            self._group_fences[key].since(start).next(self._group(pairs.first), pairs.first_time)
        )
        return np.where(pairs.needs_fence, np.minimum(own, joint), pairs.first_time)

    def by_barriers(self, pairs: Pairs, space: Space) -> Flags:
        start, subgroup_of = int(pairs.first_time.min()), self.geometry.subgroup_of
        released, group = self._released(pairs, space, False), self._group(pairs.first)
        barriers = self._barriers.since(start)
        ordered = barriers.next(group, released) < pairs.second_time
        if self._subgroup_barriers.times:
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

    def first_without_atomics(self, pairs: Pairs, space: Space, most: int) -> int | None:
        """A pair that no atomic hands on from the one to the other, of `most` evenly spread."""
        if not self._atomics:
            return 0
        start, groups = int(pairs.first_time.min()), self._group(pairs.first)
        barriers = self._barriers.since(start)
        near, far = (self._handed_on(pairs, space, wide, barriers) for wide in (False, True))
        own, joint = np.where(groups == self._group(pairs.second), near, far)
        informed = barriers.previous(self._group(pairs.second), pairs.second_time)
        for index in np.unique(np.linspace(0, len(groups) - 1, most).astype(np.intp)):
            if not self._linked(pairs[index], own[index], joint[index], informed[index]):
                return int(index)
        return None

    def _handed_on(self, pairs: Pairs, space: Space, beyond_group: bool, barriers: Events) -> Value:
        """From when an atomic of the first invocation, or of any in its workgroup, covers it."""
        start, group = int(pairs.first_time.min()), self._group(pairs.first)
        own = self._released(pairs, space, beyond_group)
        fences = self._fences[space, beyond_group].since(start, self._group)
        by_another = fences.next(group, barriers.next(group, pairs.first_time))
        return np.stack([own, np.minimum(barriers.next(group, own), by_another)])

    def _linked(self, pair: Pairs, own: int, joint: int, informed: int) -> bool:
        address, invocation, group, time, reads, writes = self._table()
        # An atomic needs no fence to hand on itself, and no other access shares its time.
        mine = (invocation == pair.first) & ((time >= own) | (time == pair.first_time))
        sent = (writes & (mine | (group == self._group(pair.first)) & (time >= joint))).nonzero()[0]
        theirs = (invocation == pair.second) & (time < pair.second_time)
        got = (
            reads & (theirs | (group == self._group(pair.second)) & (time < informed))
        ).nonzero()[0]
        places, first_sent = np.unique(address[sent], return_index=True)
        if not len(places):
            return False
        match = np.minimum(places.searchsorted(address[got]), len(places) - 1)
        return bool(((places[match] == address[got]) & (sent[first_sent[match]] < got)).any())

    def _table(self) -> list[Value]:
        """A row for each invocation of each atomic, in the order in which they took effect."""
        events = self._atomics
        if self._atomic_table[0] != len(events):
            counts = [len(event.invocations) for event in events]
            invocation = np.concatenate([event.invocations for event in events])
            columns = [np.concatenate([event.addresses for event in events])]
            columns += [invocation, self._group(invocation)]
            for name in ("time", "reads", "writes"):
                columns.append(np.repeat([getattr(event, name) for event in events], counts))
            self._atomic_table = len(events), columns
        return self._atomic_table[1]
