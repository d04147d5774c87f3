"""One launch: its memory, and its workgroups, run a batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

import numpy as np

from shaderkit.errors import UnsupportedError
from shaderkit.model.job import Launch
from shaderkit.sim import cost
from shaderkit.sim.access import MemoryEffect
from shaderkit.sim.choices import Doubt
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.conflicts import may_conflict
from shaderkit.sim.faults import Faults
from shaderkit.sim.geometry import Geometry
from shaderkit.sim.ir import Block, Effect, If
from shaderkit.sim.log import Log
from shaderkit.sim.memory import Region, Window
from shaderkit.sim.ordering import Ordering
from shaderkit.sim.ports import Port
from shaderkit.sim.program import Aliasing, Program
from shaderkit.sim.types import Space, Variable, round_up
from shaderkit.sim.values import Indices, Value
from shaderkit.sim.watchdog import Watchdog

BATCH_LANES = 1 << 14
"""Wider registers fall out of the cache."""
_BATCH_BYTES = 1 << 24
_MOST_GROUP_BYTES = 1 << 30
_MOST_GROUP_SIZE = 1 << 16


@dataclass(frozen=True)
class View:
    region: Region
    size: int
    """The bytes that a binding, a workgroup or an invocation sees."""


@dataclass(frozen=True)
class JobState:
    """What the launches of a job share."""

    buffers: Sequence[Region]
    faults: Faults
    subgroup_size: int
    one_by_one: bool
    """Whether each batch is a single workgroup."""


class _Linked(dict[Effect, Callable[..., Any]]):
    def __init__(self, machine: "Machine") -> None:
        self.machine = machine

    def __missing__(self, effect: Effect) -> Callable[..., Any]:
        self.machine.work += cost.LINK
        self[effect] = effect.link(self.machine)
        return self[effect]


class Machine:
    def __init__(
        self, program: Program, launch: Launch, state: JobState, work_limit: float
    ) -> None:
        self.program, self.launch, self.faults = program, launch, state.faults
        self.geometry = Geometry(launch.groups, program.workgroup_size, state.subgroup_size)
        self.work, self.work_limit = cost.LAUNCH, work_limit
        self.instructions = self.loop_trips = 0
        self.ordering = Ordering(self.geometry)
        self.watchdog = Watchdog(self)
        self.linked = _Linked(self)
        self.waiting: dict[Block, tuple[Cohort, list[int], list[Cohort]]] = {}
        """For each block that is running: who entered, what it changes, who is at its end."""
        self.doubts: dict[If | Block, list[Doubt]] = defaultdict(list)
        """For each choice that is running, its branches on undefined values."""
        self.first_group = 0
        self.groups = self._batch_size = 1 if state.one_by_one else self._fitting_groups()
        self.batched = self.groups > 1
        self.width = self.groups * self.geometry.group_size
        self.window = cache(Window)
        self._buffers = state.buffers
        self._views: dict[Variable | None, list[View]] = {}
        self._workgroup_views: list[tuple[View, bool]] = []
        self._logs = self._make_logs()
        regions = dict.fromkeys(view.region for v in program.effects for view in self.views(v))
        self._numbers = {region: number for number, region in enumerate(regions)}
        self.workgroup_logs = [log for log in self._logs.values() if log.space == "workgroup"]

    def _fitting_groups(self) -> int:
        size = self.geometry.group_size
        if not 0 < size <= _MOST_GROUP_SIZE:
            raise UnsupportedError(f"the simulator cannot run workgroups of {size:,} invocations")
        copies = {"workgroup": 1, "private": size}
        needed = sum(v.type.size * copies.get(v.space, 0) for v in self.program.effects)
        if needed > _MOST_GROUP_BYTES:
            raise UnsupportedError(f"the simulator cannot hold {needed:,} bytes for each workgroup")
        total = prod(self.launch.groups)
        most = max(1, min(BATCH_LANES // size, _BATCH_BYTES // (needed + 1)))
        return -(-total // -(-total // most)) if total else 1

    def views(self, variable: Variable) -> list[View]:
        """One, or one for each buffer of an array."""
        key = None if variable.overlaid else variable
        if key not in self._views:
            self._views[key] = self._make_views(variable)
        return self._views[key]

    def _make_views(self, variable: Variable) -> list[View]:
        if variable.binding:
            for binding in self.launch.bindings:
                slot = binding.slot
                if slot.kind != "push" and (slot.group, slot.binding) == variable.binding:
                    return [View(self._buffers[view.memory], view.size) for view in binding.views]
        if variable.space not in ("workgroup", "private"):
            data = self.launch.push if variable.space == "push" else variable.contents
            return [View(Region(np.frombuffer(data, np.uint8)), len(data))]
        sharing = (
            [v for v in self.program.effects if v.overlaid] if variable.overlaid else [variable]
        )
        size = round_up(max(1, *(v.type.size for v in sharing)), 8)
        copies = self.width if variable.space == "private" else self._batch_size
        view = View(Region(np.zeros(size * copies, np.uint8)), size)
        if variable.space == "workgroup":
            self._workgroup_views.append((view, any(v.zeroed for v in sharing)))
        return [view]

    def _make_logs(self) -> dict[Region, Log]:
        effects: dict[Region, list[MemoryEffect]] = defaultdict(list)
        for variable, accesses in self.program.effects.items():
            if variable.space in ("buffer", "uniform", "workgroup"):
                for view in self.views(variable):
                    effects[view.region] += accesses
        logs = {}
        for region, accesses in effects.items():
            if may_conflict(accesses):
                space: Space = "buffer" if region.role else "workgroup"
                logs[region] = Log(
                    self, region, space, min(e.access.dtype.itemsize for e in accesses)
                )
        return logs

    def aliasing(self) -> Aliasing:
        return tuple(
            frozenset(self._numbers[view.region] for view in self.views(variable))
            for variable in self.program.effects
        )

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Reads leave no trace meanwhile."""
        faults, self.faults = self.faults, Faults()
        dormant = {log: log.dormant for log in self._logs.values()}
        for log in dormant:
            log.dormant = True
        try:
            yield
        finally:
            self.faults = faults
            for log, was in dormant.items():
                log.dormant = was

    def log_of(self, region: Region) -> Log | None:
        return self._logs.get(region)

    def run(self) -> None:
        total = prod(self.launch.groups)
        try:
            for first in range(0, total, self._batch_size):
                if self.work > self.work_limit:
                    raise cost.OutOfWork
                self.first_group, self.groups = first, min(self._batch_size, total - first)
                self._run_batch()
        finally:
            for log in self._logs.values():
                log.finish()
            # These point back here, and would keep large arrays until the next full collection.
            del self.linked, self.watchdog, self._logs, self.workgroup_logs

    def _run_batch(self) -> None:
        for view, zeroed in self._workgroup_views:
            if zeroed:
                view.region.data[:] = view.region.undefined[:] = 0
            else:
                view.region.forget(slice(None))
            self.work += cost.BYTE * len(view.region.data)
        lanes = np.arange(self.groups * self.geometry.group_size)
        self.root = Cohort(lanes, None, lanes)
        self.work += cost.BATCH
        self.watchdog.trips = 0
        self.program.run(self, self.root)
        self.loop_trips = max(self.loop_trips, self.watchdog.trips)
        for log in self.workgroup_logs:
            log.close()

    def invocations(self, cohort: Cohort) -> Indices:
        if not self.first_group:
            return cohort.lanes
        if "invocations" not in cohort.memo:
            cohort.memo["invocations"] = cohort.lanes + self.first_group * self.geometry.group_size
        numbers: Indices = cohort.memo["invocations"]
        return numbers

    def group_offsets(self, cohort: Cohort, stride: int) -> Value:
        """Where each invocation's workgroup has its copy of a variable."""
        offsets = cohort.memo.get(stride)
        if offsets is None:
            size = self.geometry.group_size
            first = int(cohort.lanes[0]) // size
            alone = first == int(cohort.lanes[-1]) // size
            offsets = cohort.memo[stride] = (first if alone else cohort.lanes // size) * stride
        return offsets

    def name(self, cohort: Cohort, flags: Value) -> str:
        """The first invocation whose flag is set."""
        return self.geometry.name(self.invocations(cohort)[np.argmax(flags)])

    def note_atomic(
        self, port: Port, cohort: Cohort, at: Indices, receives: bool, sends: Value
    ) -> None:
        if not self._logs:
            return
        self.ordering.clock += 1
        if port.log is not None:
            port.log.record(port, cohort, at, ())
        start = port.access.offsets[0]
        if port.access.variable.space == "workgroup":  # every batch uses the same bytes
            start += self.first_group * port.view.size
        addresses = (at * port.access.dtype.itemsize + start) * len(self._numbers)
        addresses += self._numbers[port.region]
        self.ordering.atomic(addresses, self.invocations(cohort), receives, sends)

    def excuse_unwritten(self, groups: Indices) -> None:
        """Those who missed a barrier may have missed their stores, which is the same fault."""
        for view, _ in self._workgroup_views:
            view.region.undefined.reshape(-1, view.size)[groups - self.first_group] = 0
