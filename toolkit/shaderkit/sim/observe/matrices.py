"""Checks what cooperative matrices ask of a subgroup: all of it, one pointer, and that aligned."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import gcd

import numpy as np

from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.subgroups import Subgroups, subgroups_of
from shaderkit.sim.exec.values import LaneData, Undefined, spread, take
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.matrices import MatrixAccess, Tangled
from shaderkit.sim.observe.faults import FaultSite, fault_at
from shaderkit.sim.observe.observer import Observer

_MOST_ALIGNMENT = 16


class InvalidPipeline(Exception):
    """No device could make a pipeline of this shader. The fault is recorded."""


class MatrixChecker(Observer):
    def job_started(self) -> None:
        self._misaligned: set[FaultSite] = set()

    def subscribe(self, machine: Machine) -> None:
        machine.events.tangled.append(self._check)

    def _check(
        self, op: Tangled, line: Line | None, active: ActiveLanes, where: Sequence[LaneData]
    ) -> None:
        self._check_width(line)
        subgroups = subgroups_of(self.machine.geometry, active)
        if not subgroups.complete and not _has_diverged(active):
            self.faults.add(
                "divergent-barrier",
                FaultSite("", line),
                lambda: self._describe_absence(op, active, subgroups),
            )
            active.memo["tangle diverged"] = True
        # An undefined index is reported as that.
        if op.access and Undefined not in map(type, where):
            site = FaultSite(op.access.access.name, line)
            if (
                self._is_uniform(op, site, active, subgroups, where)
                and site not in self._misaligned
            ):
                self._check_alignment(op.access, site, active, where)

    def _check_width(self, line: Line | None) -> None:
        geometry = self.machine.geometry
        if geometry.workgroup[0] % geometry.subgroup_size:
            message = (
                "cooperative matrices need full subgroups, but the workgroup's size along x, "
                f"{geometry.workgroup[0]}, is no multiple of the subgroup size, "
                f"{geometry.subgroup_size}; if your host rules that size out, leave it out of the "
                "spec's `subgroup_sizes`"
            )
            self.faults.add("limit", FaultSite("", line), lambda: message)
            raise InvalidPipeline

    def _subgroup(self, active: ActiveLanes, place: LaneData) -> str:
        invocations = self.machine.batch.invocations(active)
        return self.machine.geometry.name_subgroup(int(invocations[place]))

    def _describe_absence(self, op: Tangled, active: ActiveLanes, subgroups: Subgroups) -> str:
        counts = np.bincount(subgroups.subgroup)
        first = (counts < subgroups.size).argmax()
        return (
            f"only {counts[first]} of the {subgroups.size} invocations of "
            f"{self._subgroup(active, subgroups.starts[first])} reach this {op.action} together; "
            "it takes all of them or none"
        )

    def _is_uniform(
        self,
        op: Tangled,
        site: FaultSite,
        active: ActiveLanes,
        subgroups: Subgroups,
        where: Sequence[LaneData],
    ) -> bool:
        for number, value in enumerate(where, 1):
            if value.ndim and np.count_nonzero(differs := value != subgroups.first(value)):
                what, place = "stride" if number == len(where) else "index", differs.argmax()
                message = (
                    f"{self.machine.batch.name(active, differs)} gives this {op.action} the {what} "
                    f"{value[place]}, and the first of its subgroup gives "
                    f"{take(subgroups.first(value), place)}; it must be the same for all of them"
                )
                self.faults.add("undefined", site, partial(str, message))
                return False
        return True

    def _check_alignment(
        self, op: MatrixAccess, site: FaultSite, active: ActiveLanes, where: Sequence[LaneData]
    ) -> None:
        *indices, stride = where
        access, alignment = op.access, gcd(_MOST_ALIGNMENT, op.run_size)
        start = np.int64(access.offsets[0])
        if not access.variable.addressed:  # a view may start anywhere
            offsets = [each.offset for each in self.machine.memory.ranges[access.variable]]
            start += np.take(offsets, indices[0] if access.variable.arrayed else 0, mode="clip")
        for index, axis in zip(indices, access.axes, strict=False):
            if axis.stride % alignment:
                start = start + index.astype(np.int64) * axis.stride
        step = stride.astype(np.int64) * op.stride_unit
        empty = op.writes & (step == 0)
        if not np.count_nonzero(bad := (start | step) % alignment + empty):
            return
        place = spread(bad != 0, active.count).argmax()
        path = access.path.format(*(take(index, place) for index in indices))
        problem = "with a stride of 0, which only a load may have"
        if not take(empty, place):
            problem = f"with a stride of {take(step, place)} bytes"
            if excess := take(start, place) % alignment:
                problem = f"{excess} bytes past an aligned address"
            problem += f", but its start and its stride must be multiples of {alignment} bytes"
        message = (
            f"{self._subgroup(active, place)} {'stores' if op.writes else 'loads'} a matrix at "
            f"`{access.variable.spell(path)}`, {problem}"
        )
        fault = fault_at("out-of-bounds", message, site)
        self.faults.put(site, replace(fault, access="write" if op.writes else "read"))
        self._misaligned.add(site)


def _has_diverged(active: ActiveLanes) -> bool:
    """Whether an earlier instruction lacked the same invocations, which is the same fault."""
    holder: ActiveLanes | None = active
    while holder is not None and "tangle diverged" not in holder.memo:
        holder = holder.parent
    return holder is not None
