"""Reports the stores to the part of an output that none of its compared views shows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shaderkit.model.job import OUTSIDE_VIEWS
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position, scalars
from shaderkit.sim.exec.values import LaneData, bits_of
from shaderkit.sim.ir.dtypes import unsigned
from shaderkit.sim.observe.faults import FaultSite, fault_at, site_of
from shaderkit.sim.observe.observer import Observer


class ViewChecker(Observer):
    def job_started(self) -> None:
        self._reported: set[FaultSite] = set()
        self._off_limits = {
            region: np.pad(memory.off_limits * np.uint8(255), (0, len(region.data) - memory.size))
            for memory, region in zip(self.job.memories, self.buffers, strict=True)
            if memory.off_limits is not None
        }

    def subscribe(self, machine: Machine) -> None:
        if self._off_limits:
            machine.events.bound.append(self._watch)

    def _watch(self, bound: BoundAccess) -> None:
        if bound.op.writes and bound.region in self._off_limits:
            bits, mask = unsigned(bound.access.dtype), self._off_limits[bound.region]
            masks = [scalars(mask, bits, start) for start in bound.starts]
            bound.on_access.append(partial(self._write, masks))

    def _write(
        self,
        masks: list[LaneData],
        bound: BoundAccess,
        active: ActiveLanes,
        at: Position,
        values: Sequence[LaneData],
    ) -> None:
        site = site_of(bound)
        for part, (mask, value) in enumerate(zip(masks, values, strict=True)):
            # To fill half of a packed word, a kernel puts the unwritten half back.
            stray = mask[at] & ~bits_of(value) != 0
            if site not in self._reported and stray.any():
                self._reported.add(site)
                who, element = bound.batch.name(active, stray), bound.element(part, at, stray)
                message = f"{who} {bound.op.verb} `{element}`, {OUTSIDE_VIEWS}"
                fault = fault_at("out-of-bounds", message, site)
                self.faults.put(site, replace(fault, access="write", identity=f"{site} write"))
