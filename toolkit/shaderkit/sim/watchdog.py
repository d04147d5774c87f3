"""Tells an endless loop from a long one, without waiting for it.

At growing intervals it looks at the part of a loop that decides when it ends. If that part is in
the same state as last time, it always will be. If it is plain counting, its next sixteen million
trips are tried at once, as lanes. Any other loop gets a fixed number of trips.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim.cohort import Cohort
from shaderkit.sim.faults import Site
from shaderkit.sim.ir import Loop
from shaderkit.sim.memory import Region
from shaderkit.sim.slicing import Core
from shaderkit.sim.values import BOOL, Undefined, Value, known, unsigned

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

TRIPS_FORESEEN = 1 << 24
MOST_TRIPS = 1 << 20
MOST_TRIPS_OUT_OF_BOUNDS = 1 << 13
_FIRST_CHECKPOINT = 240
"""Most short periods divide it, and so its doubles."""
_LONGEST_PROBE = 1 << 16


class Endless(Exception):
    """A loop will not end. The fault is recorded."""


class Stalled(Exception):
    """A workgroup waits for a buffer to change, which another of its batch may yet do."""


class Watchdog:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.trips = 0
        """Of all loops in the present batch."""
        self._checkpoints: dict[Loop, int] = {}
        self._seen: dict[Loop, tuple[Cohort, list[Any], int]] = {}

    def first_checkpoint(self, loop: Loop) -> int:
        return self._checkpoints.get(loop, _FIRST_CHECKPOINT)

    def ended(self, loop: Loop, trips: int) -> None:
        """A loop that has ended may run as long again before it is looked at."""
        self.trips += trips
        if self._seen.pop(loop, None):
            self._checkpoints[loop] = _FIRST_CHECKPOINT << (trips // _FIRST_CHECKPOINT).bit_length()

    def inspect(self, loop: Loop, cohort: Cohort, trips: int) -> int:
        """Raises if the loop is endless, and otherwise says when to look again."""
        machine = self.machine
        core = machine.program.core(loop, machine.aliasing())
        state, overruns = self._state(core, cohort), machine.faults.overruns
        before = self._seen.get(loop)
        self._seen[loop] = cohort, state, overruns
        repeats = before and before[0] is cohort and before[1] == state
        with machine.rehearsal():
            ends = False if repeats else self._foresee(core, cohort) if core.counting else None
        if ends is False:
            if machine.groups > 1 and any(r.role for r in self._changing(core)):
                raise Stalled
            self._stop(
                loop, core, cohort, f"does not leave this loop within {TRIPS_FORESEEN:,} trips"
            )
        astray = before and overruns - before[2] >= trips // 2
        if not ends and trips >= (MOST_TRIPS_OUT_OF_BOUNDS if astray else MOST_TRIPS):
            self._stop(loop, core, cohort, f"is still in this loop after {trips:,} trips")
        return 2 * trips

    def _stop(self, loop: Loop, core: Core, cohort: Cohort, what: str) -> None:
        blind = any(type(cohort[key]) is Undefined for key in core.inputs)
        if blind and self.machine.faults.has("uninitialized"):
            raise Endless  # a mere consequence
        who = self.machine.name(cohort, True)
        self.machine.faults.add("timeout", Site("", loop.location), lambda: f"{who} {what}")
        raise Endless

    def _state(self, core: Core, cohort: Cohort) -> list[Any]:
        values = [np.broadcast_to(known(cohort[key]), cohort.count) for key in core.registers]
        sums = [zlib.crc32(region.data.data) for region in self._changing(core)]
        return [*(value.tobytes() for value in values), *sums]

    def _changing(self, core: Core) -> list[Region]:
        regions = (view.region for v in core.variables for view in self.machine.views(v))
        return [region for region in regions if region.role != "input" or region.changes]

    def _trip(
        self, core: Core, cohort: Cohort, state: list[Value], count: int
    ) -> list[Value] | None:
        """Takes `count` states of the first invocation one trip on; `None` if any leaves."""
        assert core.counting is not None
        trial = Cohort(cohort.lanes[:1].repeat(count), cohort, np.zeros(1, np.intp))
        trial.update(zip(core.registers, state, strict=True))
        if core.counting(self.machine, trial) is not trial:
            return None
        return [known(trial[key]) for key in core.registers]

    def _foresee(self, core: Core, cohort: Cohort) -> bool | None:
        """Whether the first invocation leaves; `None` if its counters take no constant steps."""
        start = [np.ravel(known(cohort[key]))[0] for key in core.registers]
        if (second := self._trip(core, cohort, start, 1)) is None:
            return True
        steps = [None if a.dtype == BOOL else b - a for a, b in zip(start, second, strict=True)]
        done, count = 0, 1024
        while done < TRIPS_FORESEEN:
            trip = np.arange(done, done + count + 1)
            states = [
                np.full(count + 1, a) if step is None else a + trip.astype(a.dtype) * step
                for a, step in zip(start, steps, strict=True)
            ]
            after = self._trip(core, cohort, [state[:-1] for state in states], count)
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
