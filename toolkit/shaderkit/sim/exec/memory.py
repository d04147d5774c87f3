"""The bytes behind each variable of a launch.

A workgroup variable lies once for each workgroup of the batch, one after another. An invocation's
own variable lies scalar by scalar, each for the whole batch, so that a uniform index is a slice.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.job import Bytes, Launch, Role, View
from shaderkit.sim.exec.batch import Batch
from shaderkit.sim.ir.dtypes import Dtype
from shaderkit.sim.ir.operations import MemoryOperation
from shaderkit.sim.ir.types import Variable
from shaderkit.spirv.layout import round_up

Position = Any
"""In scalars of one dtype: an int, an array with one for each invocation, or a slice."""
Uses = Mapping[Variable, Sequence[MemoryOperation]]
"""Every variable that lies in memory, with the accesses to it."""


def scalars(data: Bytes, dtype: Dtype, start: int) -> NDArray[Any]:
    """The whole ones from a byte on."""
    size = max(0, len(data) - start) // dtype.itemsize * dtype.itemsize
    return data[start : start + size].view(dtype)


class Region:
    """A buffer, or one variable for all the workgroups or invocations of a batch."""

    __slots__ = ("_windows", "data", "role")

    def __init__(self, data: Bytes, role: Role | None = None) -> None:
        self.data = data
        self.role = role
        """Set for a buffer."""
        self._windows: dict[tuple[Dtype, int], NDArray[Any]] = {}

    def window(self, dtype: Dtype, start: int) -> NDArray[Any]:
        if (found := self._windows.get((dtype, start))) is None:
            found = self._windows[dtype, start] = scalars(self.data, dtype, start)
        return found


class BoundRange(NamedTuple):
    region: Region
    size: int
    """The bytes that a binding, a workgroup or an invocation sees."""
    offset: int = 0


class LaunchMemory:
    def __init__(self, uses: Uses, launch: Launch, buffers: Sequence[Region], batch: Batch) -> None:
        self.ranges: dict[Variable, list[BoundRange]] = {}
        """One, or one for each buffer of an array."""
        self.accesses: dict[Region, list[MemoryOperation]] = {}
        self.workgroup: list[tuple[BoundRange, bool]] = []
        """Each with whether it starts as zeros."""
        overlaid = [variable for variable in uses if variable.overlaid]
        for variable, operations in uses.items():
            if variable.space not in ("workgroup", "private"):
                ranges = _bound(variable, launch, buffers)
            elif variable.overlaid and variable is not overlaid[0]:
                ranges = self.ranges[overlaid[0]]
            else:
                ranges = [self._allocate(overlaid if variable.overlaid else [variable], batch)]
            self.ranges[variable] = ranges
            for region, *_ in ranges:
                self.accesses.setdefault(region, []).extend(operations)

    def _allocate(self, sharing: list[Variable], batch: Batch) -> BoundRange:
        size = round_up(max(1, *(variable.type.size for variable in sharing)), 8)
        private = sharing[0].space == "private"
        data = np.zeros(size * (batch.width if private else batch.capacity), np.uint8)
        allocated = BoundRange(Region(data), size)
        if not private:
            self.workgroup.append((allocated, any(variable.zeroed for variable in sharing)))
        return allocated

    def is_written(self, region: Region) -> bool:
        return any(operation.writes for operation in self.accesses[region])


def views_of(variable: Variable, launch: Launch) -> Sequence[View] | None:
    """`None` if it lies in no buffer."""
    if variable.addressed:
        return launch.reachable
    for binding in launch.bindings if variable.binding else ():
        slot = binding.slot
        if slot.kind != "push" and (slot.group, slot.binding) == variable.binding:
            return binding.views
    return None


def _bound(variable: Variable, launch: Launch, buffers: Sequence[Region]) -> list[BoundRange]:
    if (views := views_of(variable, launch)) is not None:
        return [BoundRange(buffers[v.memory], v.size, v.offset) for v in views]
    data = launch.push if variable.space == "push" else variable.contents
    return [BoundRange(Region(np.frombuffer(data, np.uint8)), len(data))]
