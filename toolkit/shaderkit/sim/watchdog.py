"""Tells an endless loop from a long one, without waiting for it.

At growing intervals it looks at the part of a loop that decides when it ends. If that part is in
the same state as last time, it always will be. If it is plain counting, its next sixteen million
trips are tried at once, as lanes. Any other loop gets a fixed number of trips.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim.access import Forget, MemoryEffect
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.control import Runner, runner
from shaderkit.sim.faults import Site
from shaderkit.sim.ir import Block, Code, If, Jump, Loop, Node, Step, assigned_in, steps_in, walk
from shaderkit.sim.optimize import mark_live
from shaderkit.sim.types import Variable
from shaderkit.sim.values import BOOL, Value, known, unsigned

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

TRIPS_FORESEEN = 1 << 24
MOST_TRIPS = 1 << 20
MOST_TRIPS_OUT_OF_BOUNDS = 1 << 13
_FIRST_CHECKPOINT = 60
"""Most short periods divide it, and so its doubles."""
_LONGEST_PROBE = 1 << 16


class Endless(Exception):
    """A loop will not end. The fault is recorded."""


class Stalled(Exception):
    """A workgroup waits for a buffer to change, which another of its batch may yet do."""


@dataclass(frozen=True)
class Core:
    """What decides when a loop ends."""

    registers: list[int]
    """Those that are carried from trip to trip."""
    variables: list[Variable]
    counting: Runner | None
    """One trip, if that is arithmetic alone."""


def _memory_of(step: Step) -> Variable | str | None:
    """Any two buffers may be one memory."""
    if isinstance(step.action, Forget):
        return step.action.variable
    if not isinstance(step.action, MemoryEffect) or step.pure:
        return None
    variable = step.action.access.variable
    return variable.space if variable.space == "buffer" or variable.overlaid else variable


class _Slice:
    """A copy of a loop's body with only what leads to its exits, which become returns."""

    def __init__(self, loop: Loop) -> None:
        self.needed: set[Any] = set()
        """Registers, memories and inner loops."""
        self._twins: dict[Block | None, tuple[Block, int]] = {}
        """With how much had been kept when the walk, going backward, passed the block's end."""
        self._kept = 0
        size = -1
        while size < len(self.needed):
            size = len(self.needed)
            self.body = self._cut(loop.body)

    def _cut(self, body: list[Node]) -> list[Node]:
        kept: list[Node] = []
        for node in reversed(body):
            if twin := self._twin(node):
                kept.append(twin)
                self._kept += 1
        return kept[::-1]

    def _twin(self, node: Node) -> Node | None:
        if isinstance(node, Code):
            steps = [step for step in reversed(node.steps) if self._wants(step)]
            return Code(steps[::-1]) if steps else None
        if isinstance(node, Jump):
            target, kept = self._twins.get(node.target, (None, -1))
            return Jump(target) if self._kept > kept else None
        if isinstance(node, If):
            otherwise, then = self._cut(node.otherwise), self._cut(node.then)
            if not then and not otherwise:
                return None
            self.needed.add(node.condition.key)
            return If(node.condition, then, otherwise)
        if isinstance(node, Block):
            self._twins[node] = (block := Block()), self._kept
            block.body = self._cut(node.body)
            return block if block.body else None
        self._kept += node in self.needed  # a jump out of it skips its later trips
        if body := self._cut(node.body):
            self.needed.add(node)
            return Loop(body, node.location)
        return None

    def _wants(self, step: Step) -> bool:
        memory = _memory_of(step)
        writes = getattr(step.action, "writes", False) and memory in self.needed
        if not writes and not any(result.key in self.needed for result in step.results):
            return False
        self.needed.update((operand.key for operand in step.operands), [memory] if memory else [])
        return True


def core_of(loop: Loop) -> Core:
    cut = _Slice(loop)
    steps = list(steps_in(cut.body))
    registers = sorted(assigned_in(cut.body) & loop.live & cut.needed)
    variables = [
        s.action.access.variable for s in steps if isinstance(s.action, MemoryEffect) and not s.pure
    ]
    if not all(step.pure for step in steps) or any(isinstance(n, Loop) for n in walk(cut.body)):
        return Core(registers, list(dict.fromkeys(variables)), None)
    mark_live([Loop(cut.body, None, frozenset(registers))])
    return Core(registers, [], runner(cut.body))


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
        machine, core = self.machine, self.machine.program.core(loop)
        state, overruns = self._state(core, cohort), machine.faults.overruns
        before = self._seen.get(loop)
        self._seen[loop] = cohort, state, overruns
        if before and before[0] is cohort and before[1] == state:
            if machine.groups > 1 and any(v.space == "buffer" for v in core.variables):
                raise Stalled
            self._stop(loop, cohort, "never leaves this loop: nothing that could end it changes")
        ends = self._foresee(core, cohort) if core.counting else None
        if ends is False:
            self._stop(loop, cohort, f"would still be in this loop after {TRIPS_FORESEEN:,} trips")
        astray = before and overruns - before[2] >= trips // 2
        if not ends and trips >= (MOST_TRIPS_OUT_OF_BOUNDS if astray else MOST_TRIPS):
            self._stop(loop, cohort, f"is still in this loop after {trips:,} trips")
        return 2 * trips

    def _stop(self, loop: Loop, cohort: Cohort, what: str) -> None:
        who = self.machine.name(cohort, True)
        self.machine.faults.add("timeout", Site("", loop.location), lambda: f"{who} {what}")
        raise Endless

    def _state(self, core: Core, cohort: Cohort) -> list[Any]:
        values = [np.broadcast_to(known(cohort[key]), cohort.count) for key in core.registers]
        views = (view for variable in core.variables for view in self.machine.views(variable))
        changing = (
            view.region.data for view in views if view.region.role != "input" or view.region.changes
        )
        return [
            *(value.tobytes() for value in values),
            *(zlib.crc32(data.data) for data in changing),
        ]

    def _trip(
        self, core: Core, cohort: Cohort, state: list[Value], count: int
    ) -> list[Value] | None:
        """Takes `count` states of the first invocation one trip on; `None` if any leaves."""
        assert core.counting is not None
        trial = Cohort(np.zeros(count, np.intp), cohort, np.zeros(1, np.intp))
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
