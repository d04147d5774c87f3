"""Tells an endless loop from a long one, without waiting for it.

At growing intervals it looks at the part of a loop that decides when it ends. If that part is in
the same state as last time, it always will be. If it is plain counting, its next sixteen million
trips are tried at once, as lanes. Any other loop gets a fixed number of trips.
"""

import zlib
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from shaderkit.sim.exec.access import BadIndex
from shaderkit.sim.exec.control import Runner, runner
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.values import LaneData, Undefined, known, spread
from shaderkit.sim.ir.dtypes import BOOL, unsigned
from shaderkit.sim.ir.nodes import Loop
from shaderkit.sim.observe.faults import FaultSite
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.passes.slicing import ExitSlice, exit_slice

TRIPS_FORESEEN = 1 << 24
MOST_TRIPS = 1 << 20
MOST_TRIPS_OUT_OF_BOUNDS = 1 << 13
_FIRST_CHECKPOINT = 240
"""Most short periods divide it, and so its doubles."""
_LONGEST_PROBE = 1 << 16


class Endless(Exception):
    """A loop will not end. The fault is recorded."""


class Stalled(Exception):
    """A workgroup waits for a buffer to change, which another workgroup may yet do."""


_Aliasing = tuple[frozenset[int], ...]
_SLICES: WeakKeyDictionary[Loop, dict[_Aliasing, tuple[ExitSlice, Runner | None]]]
_SLICES = WeakKeyDictionary()


class LoopWatchdog(Observer):
    def subscribe(self, machine: Machine) -> None:
        self._trips = self._overruns = 0
        """Of all loops in the present batch; and how many steps have gone out of bounds."""
        self._checkpoints: dict[Loop, int] = {}
        self._seen: dict[Loop, tuple[ActiveLanes, list[Any], int]] = {}
        events = machine.events
        events.next_trip.append(self._next_trip)
        events.loop_ended.append(self._loop_ended)
        events.batch_ended.append(self._batch_ended)
        events.bad_index.append(self._count_overruns)

    def _next_trip(self, loop: Loop, active: ActiveLanes, trips: int) -> None:
        if trips >= _FIRST_CHECKPOINT and trips == self._checkpoints.get(loop, _FIRST_CHECKPOINT):
            self._inspect(loop, active, trips)
            self._checkpoints[loop] = 2 * trips

    def _loop_ended(self, loop: Loop, trips: int) -> None:
        """It keeps its checkpoint, so it may run as long again before it is looked at."""
        self._trips += trips
        self._seen.pop(loop, None)

    def _batch_ended(self) -> None:
        self.seen.loop_trips, self._trips = max(self.seen.loop_trips, self._trips), 0

    def _count_overruns(self, bad: BadIndex) -> None:
        self._overruns += 0 if self.machine.speculating else len(bad.overruns)

    def _slice(self, loop: Loop) -> tuple[ExitSlice, Runner | None]:
        memory, slices = self.machine.memory, _SLICES.setdefault(loop, {})
        numbers = {region: number for number, region in enumerate(memory.accesses)}
        memories = {
            variable: frozenset(numbers[region] for region, *_ in ranges)
            for variable, ranges in memory.ranges.items()
        }
        if (aliasing := tuple(memories.values())) not in slices:
            cut = exit_slice(loop, memories)
            slices[aliasing] = cut, None if cut.trip is None else runner(cut.trip)
        return slices[aliasing]

    def _inspect(self, loop: Loop, active: ActiveLanes, trips: int) -> None:
        """Raises if the loop is endless."""
        machine = self.machine
        cut, trip = self._slice(loop)
        state, overruns = self._state(cut, active), self._overruns
        before = self._seen.get(loop)
        self._seen[loop] = active, state, overruns
        repeats = before and before[0] is active and before[1] == state
        with machine.speculation():
            ends = False if repeats else self._foresee(cut, trip, active) if trip else None
        if ends:
            return
        in_turn = machine.one_by_one or prod(machine.launch.groups) == 1
        may_wait = not in_turn and any(region.role for region in self._changing(cut))
        astray = before and overruns - before[2] >= trips // 2
        # An unbounded wait for a late workgroup is not always told from slow progress.
        hasty = astray or (may_wait and machine.overtaking)
        if ends is None and trips < (MOST_TRIPS_OUT_OF_BOUNDS if hasty else MOST_TRIPS):
            return
        if may_wait and not astray and ("starvation" not in machine.freedoms or ends is None):
            raise Stalled
        what = f"does not leave this loop within {TRIPS_FORESEEN:,} trips"
        if ends is None:
            what = f"is still in this loop after {trips:,} trips"
        self._stop(
            loop, cut, active, "waits in this loop for ever" if may_wait and not astray else what
        )

    def _stop(self, loop: Loop, cut: ExitSlice, active: ActiveLanes, what: str) -> None:
        blind = any(type(active[key]) is Undefined for key in cut.inputs)
        if blind and self.faults.has("uninitialized", "undefined"):
            raise Endless  # a mere consequence
        who = self.machine.batch.name(active, True)
        self.faults.add("timeout", FaultSite("", loop.line), lambda: f"{who} {what}")
        raise Endless

    def _state(self, cut: ExitSlice, active: ActiveLanes) -> list[Any]:
        values = [spread(known(active[key]), active.count) for key in cut.registers]
        sums = [zlib.crc32(region.data.data) for region in self._changing(cut)]
        return [*(value.tobytes() for value in values), *sums]

    def _changing(self, cut: ExitSlice) -> list[Region]:
        memory = self.machine.memory
        regions = (each.region for variable in cut.variables for each in memory.ranges[variable])
        return list(filter(memory.is_written, regions))

    def _trip(
        self, cut: ExitSlice, run: Runner, active: ActiveLanes, state: list[LaneData], count: int
    ) -> list[LaneData] | None:
        """Takes `count` states of the first invocation one trip on; `None` if any leaves."""
        trial = ActiveLanes(active.indices[:1].repeat(count), active, np.zeros(1, np.intp))
        trial.update(zip(cut.registers, state, strict=True))
        if run(self.machine, trial) is not trial:
            return None
        return [known(trial[key]) for key in cut.registers]

    def _foresee(self, cut: ExitSlice, run: Runner, active: ActiveLanes) -> bool | None:
        """Whether the first invocation leaves; `None` if its counters take no constant steps."""
        start = [np.ravel(known(active[key]))[0] for key in cut.registers]
        if (second := self._trip(cut, run, active, start, 1)) is None:
            return True
        steps = [None if a.dtype == BOOL else b - a for a, b in zip(start, second, strict=True)]
        done, count = 0, 1024
        while done < TRIPS_FORESEEN:
            trip = np.arange(done, done + count + 1)
            states = [
                np.full(count + 1, a) if step is None else a + trip.astype(a.dtype) * step
                for a, step in zip(start, steps, strict=True)
            ]
            after = self._trip(cut, run, active, [state[:-1] for state in states], count)
            if after is None:
                return True
            bits = [unsigned(state.dtype) for state in states]
            if any(
                (x.view(u) != s[1:].view(u)).any()
                for x, s, u in zip(after, states, bits, strict=True)
            ):
                return None
            done, count = done + count, min(8 * count, _LONGEST_PROBE)
        return False
