"""Reports the stores that leave an input changed."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from shaderkit.model.job import GUARD
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position, Region
from shaderkit.sim.exec.values import LaneData, known
from shaderkit.sim.ir.dtypes import unsigned
from shaderkit.sim.observe.faults import FaultSite, site_of
from shaderkit.sim.observe.observer import Observer


class InputChecker(Observer):
    def job_started(self) -> None:
        self._changes: dict[Region, dict[FaultSite, str]] = defaultdict(dict)

    def subscribe(self, machine: Machine) -> None:
        machine.events.bound.append(self._watch)

    def _watch(self, bound: BoundAccess) -> None:
        if bound.op.writes and bound.region.role == "input":
            bound.on_access.append(self._write)

    def _write(
        self, bound: BoundAccess, active: ActiveLanes, at: Position, values: Sequence[LaneData]
    ) -> None:
        changes, bits = self._changes[bound.region], unsigned(bound.access.dtype)
        for part, (window, value) in enumerate(zip(bound.windows, values, strict=True)):
            if site_of(bound) in changes:
                return
            changed = window[at].view(bits) != known(value).view(bits)
            if changed.any():
                changes[site_of(bound)] = (
                    f"{bound.batch.name(active, changed)} {bound.op.verb} "
                    f"`{bound.element(part, at, changed)}`, which is bound to an input"
                )

    def job_ended(self, finished: bool) -> None:
        for memory, region in zip(self.job.memories, self.buffers, strict=True):
            if region in self._changes and not np.array_equal(memory.data[GUARD:], region.data):
                for site, message in self._changes[region].items():
                    self.faults.add("input-modified", site, partial(str, message))
