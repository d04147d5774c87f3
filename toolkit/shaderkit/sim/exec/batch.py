"""The workgroups of a launch that are running at once."""

from typing import NamedTuple

import numpy as np

from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.values import Indices, LaneData


class Attendance(NamedTuple):
    groups: Indices
    """The workgroups that have active invocations."""
    counts: Indices
    complete: bool
    """Whether all invocations of each are active."""


class Batch:
    def __init__(self, geometry: Geometry, capacity: int, only: Indices | None) -> None:
        """If `only` some workgroups run, they are counted here as if there were no others."""
        self.geometry, self._only = geometry, only
        self.capacity = capacity
        """In workgroups."""
        self.width = capacity * geometry.group_size
        self.first_group, self.groups = 0, capacity

    def start(self, first_group: int, groups: int) -> None:
        self.first_group, self.groups = first_group, groups
        indices = np.arange(groups * self.geometry.group_size)
        self.all = ActiveLanes(indices, None, indices)

    def group_numbers(self) -> Indices:
        """In the whole launch."""
        places = np.arange(self.first_group, self.first_group + self.groups)
        return places if self._only is None else self._only[places]

    def invocations(self, active: ActiveLanes) -> Indices:
        if not self.first_group:
            return active.indices
        if "invocations" not in active.memo:
            first = self.first_group * self.geometry.group_size
            active.memo["invocations"] = active.indices + first
        numbers: Indices = active.memo["invocations"]
        return numbers

    def group_offsets(self, active: ActiveLanes, stride: int) -> LaneData:
        """Where each invocation's workgroup has its copy of a variable."""
        offsets = active.memo.get(stride)
        if offsets is None:
            size = self.geometry.group_size
            first = int(active.indices[0]) // size
            alone = first == int(active.indices[-1]) // size
            offsets = active.memo[stride] = (first if alone else active.indices // size) * stride
        return offsets

    def attendance(self, active: ActiveLanes) -> Attendance:
        found: Attendance | None = active.memo.get("attendance")
        if found is None:
            size = self.geometry.group_size
            bounds = active.indices.searchsorted(np.arange(self.groups + 1) * size)
            counts = bounds[1:] - bounds[:-1]
            present = counts.nonzero()[0]
            complete = len(present) * size == active.count
            found = Attendance(present + self.first_group, counts[present], complete)
            active.memo["attendance"] = found
        return found

    def name(self, active: ActiveLanes, flags: LaneData) -> str:
        """The first invocation whose flag is set."""
        size = self.geometry.group_size
        group, place = divmod(active.indices[np.argmax(flags) % active.count], size)
        return self.geometry.name(self.group_numbers()[group] * size + place)
