"""An access joined to the memory of one launch: its addresses, and its loads and stores."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from shaderkit.sim.exec.batch import Batch
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.memory import BoundRange, Position
from shaderkit.sim.exec.values import (
    Flags,
    Indices,
    LaneData,
    Undefined,
    bits_of,
    known,
    merge,
    origins_of,
    spread,
    tainted,
    take,
)
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.operations import MemoryOperation

Method = Callable[..., Sequence[LaneData]]
"""Takes a bound access, the active lanes, the indices and any further operands."""


class Overrun(NamedTuple):
    flags: Flags
    axis: int | None
    """`None` where the indices are in range, but the binding is too short."""
    limit: int
    """In elements along the axis, or else in bytes."""


class BadIndex(NamedTuple):
    """Some invocations' indices are out of bounds or undefined, so they access nothing."""

    op: MemoryOperation
    line: Line | None
    active: ActiveLanes
    indices: Sequence[LaneData]
    """One for each axis, that of an array of buffers included."""
    overruns: Sequence[Overrun]


class AtomicResult(NamedTuple):
    at: Indices
    operands: Sequence[LaneData]
    found: LaneData
    """What each invocation found in memory; `None` for a store."""
    wrote: LaneData
    arrival: Indices
    """The order in which they took their turns."""


class BoundAccess:
    """Observers subscribe to the `on_` lists. Each is called with this and the active lanes."""

    def __init__(
        self,
        op: MemoryOperation,
        line: Line | None,
        batch: Batch,
        bound: BoundRange,
        buffer: int | None,
        on_bad_index: Sequence[Callable[[BadIndex], LaneData | None]],
    ) -> None:
        self.op, self.line, self.batch, self.buffer = op, line, batch, buffer
        self.access = access = op.access
        self.region, self.size, self.offset = bound
        size, space = access.dtype.itemsize, access.variable.space
        self.private = space == "private"
        scale = batch.width if self.private else 1
        self.starts = [self.offset + offset * scale for offset in access.offsets]
        """For each scalar, the byte of the region from which positions count."""
        self.windows = [self.region.window(access.dtype, start) for start in self.starts]
        self.axes: list[tuple[int, int]] = []
        """For each, its stride in scalars and its number of elements."""
        reach = 0
        for axis in access.axes[buffer is not None :]:
            count = axis.count
            if count is None:
                count = max(0, self.size - axis.start) // axis.stride
            self.axes.append((axis.stride // size * scale, count))
            reach += axis.stride // size * (count - 1)
        self.group_stride = self.size // size if space == "workgroup" and batch.capacity > 1 else 0
        # A binding may be shorter than the fixed part of its block.
        self._room = (self.size - max(access.offsets)) // size
        self._truncated = reach >= self._room
        self._on_bad_index = on_bad_index
        self.on_access: list[
            Callable[[BoundAccess, ActiveLanes, Position, Sequence[LaneData]], None]
        ]
        """Before a load, or before a write with its values."""
        self.on_read: list[Callable[[BoundAccess, ActiveLanes, Position, list[LaneData]], None]]
        """After a read, with values that it may replace."""
        self.on_atomic: list[Callable[[BoundAccess, ActiveLanes, AtomicResult], None]]
        self.on_access, self.on_read, self.on_atomic = [], [], []

    def locate(self, active: ActiveLanes, indices: Sequence[LaneData]) -> Position | None:
        """`None` if any invocation's index is out of bounds or undefined."""
        fixed, varying = 0, None
        for index, (stride, bound) in zip(indices, self.axes):  # noqa: B905
            if type(index) is np.ndarray:
                if index[index.argmax()] >= bound:
                    return None
                index = index.astype(np.intp)
                if stride != 1:
                    index *= stride
                if varying is not None:
                    index += varying
                varying = index
            elif type(index) is Undefined or (index := int(index)) >= bound:
                return None
            else:
                fixed += index * stride
        if self.group_stride:
            base = self.batch.group_offsets(active, self.group_stride)
        elif not self.private:
            base = 0
            if self._truncated and fixed + (0 if varying is None else varying.max()) >= self._room:
                return None
        elif varying is None and active.indices[-1] == active.count - 1 > 0:
            return slice(fixed, fixed + active.count)
        else:
            base = active.indices if active.count > 1 else int(active.indices[0])
        if type(base) is int:
            fixed += base
        else:
            varying = base if varying is None else varying + base
        if varying is None:
            return fixed
        return varying + fixed if fixed else varying

    def load(self, active: ActiveLanes, *indices: LaneData) -> Sequence[LaneData]:
        at = self.locate(active, indices)
        if at is None:
            if not self._surely_within_bounds(indices):
                return self.within_bounds(BoundAccess.load, active, indices)
            origins = reduce(operator.or_, map(origins_of, indices))
            return [tainted(x, origins) for x in self.load(active, *map(known, indices))]
        for notify in self.on_access:
            notify(self, active, at, ())
        return self.read(active, at)

    def _surely_within_bounds(self, indices: Sequence[LaneData]) -> bool:
        """Whether it is, whatever the indices' undefined bits are."""
        return not self._truncated and all(
            np.max(known(index) | bits_of(index)) < bound
            for index, (_, bound) in zip(indices, self.axes, strict=True)
        )

    def read(self, active: ActiveLanes, at: Position) -> list[LaneData]:
        values = []
        for window in self.windows:  # a comprehension costs a call
            if type(at) is np.ndarray:
                values.append(window.take(at))
            else:
                values.append(window[at].copy() if type(at) is slice else window[at])
        for notify in self.on_read:
            notify(self, active, at, values)
        return values

    def store(self, active: ActiveLanes, *operands: LaneData) -> Sequence[LaneData]:
        at = self.locate(active, operands)
        if at is None:
            return self.within_bounds(BoundAccess.store, active, operands)
        self.write(active, at, operands[len(self.axes) :])
        return ()

    def write(self, active: ActiveLanes, at: Position, values: Sequence[LaneData]) -> None:
        for notify in self.on_access:
            notify(self, active, at, values)
        for window, value in zip(self.windows, values, strict=True):
            if type(value) is Undefined:
                value = value.value
            window[at] = take(value, -1) if type(at) is int else value

    def within_bounds(
        self, method: Method, active: ActiveLanes, operands: Sequence[LaneData]
    ) -> Sequence[LaneData]:
        """Leaves out the invocations with a bad index, whose reads give zero."""
        indices = [spread(index, active.count) for index in operands[: len(self.axes)]]
        good, overruns = self._sorted_out(active.count, indices)
        buffer = [] if self.buffer is None else [np.full(active.count, self.buffer)]
        bad = BadIndex(self.op, self.line, active, buffer + indices, overruns)
        results = refuse(bad, self._on_bad_index)
        if not good.any():
            return results
        part = active.subset(good.nonzero()[0])
        found = method(self, part, *(take(x, part.selector) for x in operands))
        places = (slice(None), part.pick)
        return [merge(pair, places, active.count) for pair in zip(results, found, strict=True)]

    def _sorted_out(self, count: int, indices: Sequence[LaneData]) -> tuple[Flags, list[Overrun]]:
        good, position = np.ones(count, np.bool_), np.zeros(count, np.intp)
        for index in indices:
            good &= bits_of(index) == 0
        overruns = []
        for number, (stride, bound) in enumerate(self.axes):
            index = known(indices[number])
            overruns.append(
                Overrun(good & (index >= bound), number + (self.buffer is not None), bound)
            )
            good &= index < bound
            position += index.astype(np.intp) * stride
        if self._truncated:
            overruns.append(Overrun(good & (position >= self._room), None, self.size))
            good &= position < self._room
        return good, [overrun for overrun in overruns if overrun.flags.any()]

    def element(self, part: int, at: Position, flags: LaneData) -> str:
        """How the source names one of its scalars, for the first invocation whose flag is set."""
        first = at.start if type(at) is slice else at if type(at) is int else at[np.argmax(flags)]
        size = self.access.dtype.itemsize
        byte = self.starts[part] + int(first) * size
        return self.spell(byte // size // self.batch.width * size if self.private else byte)

    def spell(self, address: int) -> str:
        """How the source names the scalar at a byte of the region."""
        variable = self.access.variable
        offset = address % self.size if variable.space == "workgroup" else address - self.offset
        path = variable.type.path_to(offset, self.access.dtype.itemsize)
        return variable.spell(path if self.buffer is None else f"[{self.buffer}]{path}")


def refuse(
    bad: BadIndex, subscribers: Sequence[Callable[[BadIndex], LaneData | None]]
) -> list[LaneData]:
    """What the invocations with a bad index read."""
    zero = bad.op.access.dtype.type(0)
    for notify in subscribers:
        if (origins := notify(bad)) is not None:
            zero = tainted(zero, origins)
    return [zero] * (len(bad.op.access.offsets) if bad.op.reads else 0)
