"""The built-in inputs of a compute shader."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim.cohort import Cohort
from shaderkit.sim.geometry import Geometry, coordinate
from shaderkit.sim.ir import Effect
from shaderkit.sim.values import Dtype, Value

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

Formula = Callable[[Geometry, Value, Value, int], Value]
"""Of the geometry, a column of workgroup numbers, a row of local indices, and the component."""


def _global_id(geometry: Geometry, group: Value, local: Value, axis: int) -> Value:
    start = coordinate(group, geometry.groups, axis) * geometry.workgroup[axis]
    return start + coordinate(local, geometry.workgroup, axis)


def _mask(test: np.ufunc) -> Formula:
    def formula(geometry: Geometry, group: Value, local: Value, axis: int) -> Value:
        size, bit = geometry.subgroup_size, np.arange(32)
        other = bit + 32 * axis
        return (test(other, local[:, None] % size) & (other < size)) @ (1 << bit)

    return formula


BUILTINS: dict[str, Formula] = {
    "NumWorkgroups": lambda g, group, local, axis: g.groups[axis],
    "WorkgroupSize": lambda g, group, local, axis: g.workgroup[axis],
    "WorkgroupId": lambda g, group, local, axis: coordinate(group, g.groups, axis),
    "LocalInvocationId": lambda g, group, local, axis: coordinate(local, g.workgroup, axis),
    "GlobalInvocationId": _global_id,
    "LocalInvocationIndex": lambda g, group, local, axis: local,
    "SubgroupSize": lambda g, group, local, axis: g.subgroup_size,
    "NumSubgroups": lambda g, group, local, axis: g.subgroups_per_group,
    "SubgroupId": lambda g, group, local, axis: local // g.subgroup_size,
    "SubgroupLocalInvocationId": lambda g, group, local, axis: local % g.subgroup_size,
    "SubgroupEqMask": _mask(np.equal),
    "SubgroupGeMask": _mask(np.greater_equal),
    "SubgroupGtMask": _mask(np.greater),
    "SubgroupLeMask": _mask(np.less_equal),
    "SubgroupLtMask": _mask(np.less),
    "DeviceIndex": lambda g, group, local, axis: 0,
}


@dataclass(eq=False)
class Builtin(Effect):
    """Runs at the start, when the cohort is the whole batch."""

    name: str
    axis: int
    dtype: Dtype
    removable = True
    weight = 4.0

    def link(self, machine: Machine) -> Callable[..., Any]:
        geometry = machine.geometry
        local = np.arange(geometry.group_size)

        def read(cohort: Cohort) -> tuple[Value]:
            group = machine.first_group + np.arange(machine.groups)[:, None]
            values = np.asarray(BUILTINS[self.name](geometry, group, local, self.axis))
            first = values.flat[0]
            if (values == first).all():
                return (first.astype(self.dtype),)
            whole = np.empty((machine.groups, geometry.group_size), self.dtype)
            whole[:] = values
            return (whole.ravel(),)

        return read
