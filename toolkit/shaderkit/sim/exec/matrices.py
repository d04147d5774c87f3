"""Runs cooperative matrices, as whole arrays over all the active subgroups.

A register holds a matrix with a row for each of an invocation's elements and a column for each
invocation. So arithmetic, and any scalar that it meets, broadcast over it as they stand.

To memory and its observers, an access to a matrix is one access by repeated lanes, a lane for each
element.
"""

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.codegen import Handler
from shaderkit.sim.exec.distribution import Distribution, by_lane, distribution
from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.subgroups import subgroups_of
from shaderkit.sim.exec.values import (
    Indices,
    LaneData,
    Undefined,
    bits_of,
    known,
    origins_of,
    rearranged,
    spread,
    tainted,
)
from shaderkit.sim.ir.dtypes import F64, Dtype
from shaderkit.sim.ir.matrices import MatrixAccess, MatrixProduct, Redistribute

_EXACT_IN_F64 = 2
"""The bytes of the widest integers whose products, and sums of those, float64 holds exactly."""


def redistribute(
    op: Redistribute, geometry: Geometry, active: ActiveLanes, value: LaneData
) -> tuple[LaneData]:
    if value.ndim < 2:
        return (value,)
    subgroups = subgroups_of(geometry, active)
    whole = rearranged(partial(distribution(op.source, geometry).assemble, subgroups), value)
    return (rearranged(partial(distribution(op.result, geometry).deal, subgroups), whole),)


def multiply(
    op: MatrixProduct,
    dtype: Dtype,
    geometry: Geometry,
    active: ActiveLanes,
    x: LaneData,
    y: LaneData,
) -> tuple[LaneData]:
    subgroups = subgroups_of(geometry, active)
    left = rearranged(partial(distribution(op.left, geometry).assemble, subgroups), x)
    right = rearranged(partial(distribution(op.right, geometry).assemble, subgroups), y)
    narrow = max(x.dtype.itemsize, y.dtype.itemsize) <= _EXACT_IN_F64
    working = F64 if narrow else dtype  # numpy multiplies floats far faster
    product = (known(left).astype(working) @ known(right).astype(working)).astype(dtype, copy=False)
    if Undefined in (type(left), type(right)):
        product = tainted(product, _product_origins(left, right))
    return (rearranged(partial(distribution(op.result, geometry).deal, subgroups), product),)


def _product_origins(left: LaneData, right: LaneData) -> LaneData:
    """An element depends on its row and its column. Only an integer zero cancels a factor."""
    rows, columns = (
        np.bitwise_or.reduce(origins_of(x), axis=axis, keepdims=True) if type(x) is Undefined else 0
        for x, axis in ((left, 2), (right, 1))
    )
    if left.dtype.kind == "f":
        return rows | columns
    unset = [np.broadcast_to(bits_of(x) != 0, known(x).shape) for x in (left, right)]
    counts = [(known(x) != 0) | flags for x, flags in zip((left, right), unset, strict=True)]
    from_left, from_right = unset[0] @ counts[1], counts[0] @ unset[1]
    return np.uint64(rows) * from_left | np.uint64(columns) * from_right


def _element_lanes(active: ActiveLanes, length: int) -> ActiveLanes:
    if (key := ("elements", length)) not in active.memo:
        # With no parent, so that the two do not keep each other alive.
        indices = active.indices.repeat(length)
        active.memo[key] = ActiveLanes(indices, None, indices)
    lanes: ActiveLanes = active.memo[key]
    return lanes


def _flattened(value: LaneData, length: int, count: int) -> LaneData:
    """For the lanes of `_element_lanes`."""
    return rearranged(lambda x: by_lane(x, length, count).ravel(), value) if value.ndim else value


def _folded(value: LaneData, length: int) -> LaneData:
    return rearranged(lambda x: x.reshape(-1, length).T, value) if value.ndim else value


def _transfer(
    bound: BoundAccess, lanes: ActiveLanes, at: Indices, values: Sequence[LaneData]
) -> Sequence[LaneData]:
    if bound.op.writes:
        bound.write(lanes, at, values)
        return ()
    for notify in bound.on_access:
        notify(bound, lanes, at, ())
    return bound.read(lanes, at)


def access_variable(
    bound: BoundAccess, active: ActiveLanes, *operands: LaneData
) -> Sequence[LaneData]:
    """A plain load or store of the matrices in an invocation's own variable."""
    first, length = bound.locate(active, operands), bound.access.length
    if first is None:
        return bound.within_bounds(access_variable, active, operands)
    first = np.arange(first.start, first.stop) if type(first) is slice else first
    steps = np.arange(length) * (bound.batch.width if bound.private else 1)
    at = (spread(first, active.count)[:, None] + steps).ravel()
    values = [_flattened(x, length, active.count) for x in operands[len(bound.axes) :]]
    found = _transfer(bound, _element_lanes(active, length), at, values)
    return [_folded(x, length) for x in found]


def _runs(op: MatrixAccess, held: LaneData) -> tuple[LaneData, LaneData]:
    """For each of those elements: which row or column it is in, and how far along."""
    row, column = divmod(held, op.matrix.columns)
    return (row, column) if op.row_major else (column, row)


def _offsets(op: MatrixAccess, run: LaneData, along: LaneData, stride: LaneData) -> LaneData:
    """In bytes from the start of the matrix."""
    return run * (stride * op.stride_unit) + (along * op.component_size + op.part)


@lru_cache(256)
def _pattern(op: MatrixAccess, shares: Distribution, stride: int) -> tuple[Indices, int]:
    """Each lane's scalars, counted back from the matrix's last; and that one's offset in bytes."""
    offsets = _offsets(op, *_runs(op, shares.held), stride)
    last = int(offsets.max())
    return (offsets - last) // op.access.dtype.itemsize, last


def _to_store(
    op: MatrixAccess, geometry: Geometry, active: ActiveLanes, value: LaneData
) -> LaneData:
    shares = distribution(op.matrix, geometry)
    if shares.held.size > op.matrix.rows * op.matrix.columns:
        # An element that is repeated to fill the last index must be stored with its one value.
        (value,) = redistribute(Redistribute(op.matrix, op.matrix), geometry, active, value)
    return _flattened(value, shares.length, active.count)


def access_memory(
    bound: BoundAccess, active: ActiveLanes, *operands: LaneData
) -> Sequence[LaneData]:
    """A cooperative load or store. If its last element is within bounds, all are."""
    op, geometry = bound.op, bound.batch.geometry
    assert isinstance(op, MatrixAccess)
    *outer, start, stride = operands[: len(bound.axes)]
    shares, end = distribution(op.matrix, geometry), None
    if type(stride) is np.ndarray and (stride == stride[0]).all():
        stride = stride[0]
    if isinstance(stride, np.generic):
        pattern, last = _pattern(op, shares, int(stride))
        elements, within = divmod(last, op.access.axes[-2].stride)
        start = start.astype(np.uint64) + elements
        end = bound.locate(active, (*outer, start, within // op.access.dtype.itemsize))
    if end is None:
        one_by_one = bound.store if op.writes else bound.load
        return access_elements(op, geometry, one_by_one, active, *operands)
    at = pattern.take(subgroups_of(geometry, active).lane, axis=0)
    at += end if type(end) is int else end[:, None]
    values = [_to_store(op, geometry, active, operands[-1])] if op.writes else []
    found = _transfer(bound, _element_lanes(active, shares.length), at.ravel(), values)
    return [_folded(x, shares.length) for x in found]


def access_elements(
    op: MatrixAccess, geometry: Geometry, access: Handler, active: ActiveLanes, *operands: LaneData
) -> Sequence[LaneData]:
    """The same through a plain access, which checks each element. Each invocation goes by its own
    pointer and stride."""
    shares, lane = distribution(op.matrix, geometry), subgroups_of(geometry, active).lane
    where = operands[: len(operands) - op.writes]
    *outer, start, stride = (_flattened(x, shares.length, active.count) for x in where)
    run, along = _runs(op, shares.held[lane].ravel().astype(np.uint64))
    offsets = _offsets(op, run, along, stride.astype(np.uint64))
    element, size = op.access.axes[-2].stride, op.access.dtype.itemsize
    indices = *outer, start + offsets // element, offsets % element // size
    values = [_to_store(op, geometry, active, operands[-1])] if op.writes else []
    found = access(_element_lanes(active, shares.length), *indices, *values)
    return [_folded(x, shares.length) for x in found]
