"""Reports the workgroup barriers that only part of a workgroup reaches."""

import numpy as np

from shaderkit.sim.exec.batch import Attendance
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.operations import Barrier, Scope
from shaderkit.sim.observe.faults import FaultSite
from shaderkit.sim.observe.observer import Observer


class BarrierChecker(Observer):
    def subscribe(self, machine: Machine) -> None:
        machine.events.barrier.append(self._check)

    def _check(self, barrier: Barrier, line: Line | None, active: ActiveLanes) -> None:
        if barrier.execution is not Scope.WORKGROUP:
            return
        present = self.machine.batch.attendance(active)
        if not present.complete and not _has_diverged(active, present):
            self.faults.add(
                "divergent-barrier", FaultSite("", line), lambda: self._describe(active)
            )
            active.memo["diverged"] = present

    def _describe(self, active: ActiveLanes) -> str:
        batch, geometry = self.machine.batch, self.machine.geometry
        groups, counts, _ = batch.attendance(active)
        first = (counts < geometry.group_size).argmax()
        members = int(groups[first]) * geometry.group_size + np.arange(geometry.group_size)
        absent = np.setdiff1d(members, batch.invocations(active))[0]
        return (
            f"only {counts[first]} of {geometry.group_size} invocations reach this barrier "
            f"together; {geometry.name(absent)} does not"
        )


def _has_diverged(active: ActiveLanes, present: Attendance) -> bool:
    """Whether the same invocations have been missing since an earlier barrier."""
    holder: ActiveLanes | None = active
    while holder is not None and "diverged" not in holder.memo:
        holder = holder.parent
    if holder is None:
        return False
    then: Attendance = holder.memo["diverged"]
    return np.array_equal(then.counts[then.groups.searchsorted(present.groups)], present.counts)
