"""How a launch's invocations are numbered.

An invocation's number is its workgroup's number times the workgroup size, plus its place there,
in the order of subgroups and lanes. Its index in a batch counts from the first invocation there.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

from shaderkit.sim.exec.values import LaneData

Triple = tuple[int, int, int]


def coordinate(number: LaneData, extent: Triple, axis: int) -> LaneData:
    return number // prod(extent[:axis]) % extent[axis]


@dataclass(frozen=True)
class Geometry:
    groups: Triple
    workgroup: Triple
    subgroup_size: int
    """How many invocations a subgroup has."""
    reported_size: int
    """What the built-in says."""
    by_columns: bool = False
    nvidia_matrices: bool = False
    """Whether 16 × 16 matrices are shared out as NVIDIA's driver does."""

    @cached_property
    def group_size(self) -> int:
        return prod(self.workgroup)

    @cached_property
    def subgroups_per_group(self) -> int:
        return -(-self.group_size // self.subgroup_size)

    def subgroup_of(self, invocation: LaneData) -> LaneData:
        """A number that is unique in the launch."""
        if self.group_size % self.subgroup_size == 0:
            return invocation // self.subgroup_size
        group, local = divmod(invocation, self.group_size)
        return group * self.subgroups_per_group + local // self.subgroup_size

    def local_index(self, place: LaneData) -> LaneData:
        if not self.by_columns:
            return place
        width, height, _ = self.workgroup
        layer, within = divmod(place, width * height)
        return layer * width * height + within % height * width + within // height

    def name_group(self, group: int) -> str:
        return f"workgroup {_spell(group, self.groups)}"

    def name_subgroup(self, invocation: int) -> str:
        group, place = divmod(int(invocation), self.group_size)
        return f"subgroup {place // self.subgroup_size} of {self.name_group(group)}"

    def name(self, invocation: int) -> str:
        group, place = divmod(int(invocation), self.group_size)
        local = self.local_index(place)
        return f"invocation {_spell(local, self.workgroup)} of {self.name_group(group)}"


def _spell(number: int, extent: Triple) -> str:
    if extent[1:] == (1, 1):
        return str(number)
    return str(tuple(int(coordinate(number, extent, axis)) for axis in range(3)))
