"""The built-in inputs of a compute shader."""

from collections.abc import Callable

import numpy as np

from shaderkit.sim.exec.batch import Batch
from shaderkit.sim.exec.geometry import Geometry, coordinate
from shaderkit.sim.exec.values import LaneData
from shaderkit.sim.ir.dtypes import Dtype

Formula = Callable[[Geometry, LaneData, LaneData, int], LaneData]
"""Of the geometry, a column of workgroup numbers, a row of places in one, and the component."""


def _global_id(geometry: Geometry, group: LaneData, place: LaneData, axis: int) -> LaneData:
    start = coordinate(group, geometry.groups, axis) * geometry.workgroup[axis]
    return start + coordinate(geometry.local_index(place), geometry.workgroup, axis)


def _mask(test: np.ufunc) -> Formula:
    def formula(geometry: Geometry, group: LaneData, place: LaneData, axis: int) -> LaneData:
        size, bit = geometry.subgroup_size, np.arange(32)
        other = bit + 32 * axis
        return (test(other, place[:, None] % size) & (other < size)) @ (1 << bit)

    return formula


BUILTINS: dict[str, Formula] = {
    "NumWorkgroups": lambda g, group, place, axis: g.groups[axis],
    "WorkgroupSize": lambda g, group, place, axis: g.workgroup[axis],
    "WorkgroupId": lambda g, group, place, axis: coordinate(group, g.groups, axis),
    "LocalInvocationId": lambda g, group, place, axis: coordinate(
        g.local_index(place), g.workgroup, axis
    ),
    "GlobalInvocationId": _global_id,
    "LocalInvocationIndex": lambda g, group, place, axis: g.local_index(place),
    "SubgroupSize": lambda g, group, place, axis: g.reported_size,
    "NumSubgroups": lambda g, group, place, axis: g.subgroups_per_group,
    "SubgroupId": lambda g, group, place, axis: place // g.subgroup_size,
    "SubgroupLocalInvocationId": lambda g, group, place, axis: place % g.subgroup_size,
    "SubgroupEqMask": _mask(np.equal),
    "SubgroupGeMask": _mask(np.greater_equal),
    "SubgroupGtMask": _mask(np.greater),
    "SubgroupLeMask": _mask(np.less_equal),
    "SubgroupLtMask": _mask(np.less),
    "DeviceIndex": lambda g, group, place, axis: 0,
}


def read_builtin(name: str, axis: int, dtype: Dtype, batch: Batch) -> LaneData:
    """For every invocation of the batch."""
    geometry = batch.geometry
    group = batch.group_numbers()[:, None]
    values = np.asarray(BUILTINS[name](geometry, group, np.arange(geometry.group_size), axis))
    first = values.flat[0]
    if not np.count_nonzero(values != first):
        return first.astype(dtype)
    whole = np.empty((batch.groups, geometry.group_size), dtype)
    whole[:] = values
    return whole.ravel()
