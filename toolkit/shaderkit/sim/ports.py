"""An access joined to the memory of one launch: addresses, bounds, and the record for races.

A workgroup variable lies once for each workgroup of the batch, one after another. An invocation's
own variable lies scalar by scalar, each for all lanes, so that a uniform index is a slice.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim import cost
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.faults import fault_at
from shaderkit.sim.memory import Position, Window
from shaderkit.sim.values import (
    Undefined,
    Value,
    bits_of,
    known,
    merge,
    origins_of,
    spread,
    tainted,
    take,
    unsigned,
)

if TYPE_CHECKING:
    from shaderkit.sim.access import MemoryEffect
    from shaderkit.sim.machine import Machine, View

Operation = Callable[..., Sequence[Value]]
"""Takes a port, a cohort, the indices and any further operands."""


def connect(effect: MemoryEffect, machine: Machine, operation: Operation) -> Callable[..., Any]:
    views = machine.views(effect.access.variable)
    if not effect.access.variable.arrayed:
        return partial(operation, Port(effect, machine, views[0], None))
    ports: dict[int, Port] = {}

    def on(buffer: int, cohort: Cohort, *operands: Value) -> Sequence[Value]:
        if buffer >= len(views):
            _report_buffer(effect, machine, cohort, buffer, len(views))
            return _zeros(effect)
        if buffer not in ports:
            ports[buffer] = Port(effect, machine, views[buffer], buffer)
        return operation(ports[buffer], cohort, *operands)

    def dispatch(cohort: Cohort, buffer: Value, *operands: Value) -> Sequence[Value]:
        if type(buffer) is Undefined:
            machine.faults.depends(buffer.origins, "is used as an index")
            buffer = buffer.value
        if not buffer.ndim:
            return on(int(buffer), cohort, *operands)
        parts = [cohort.subset((buffer == number).nonzero()[0]) for number in np.unique(buffer)]
        results = [
            on(int(buffer[part.pick[0]]), part, *(take(x, part.selector) for x in operands))
            for part in parts
        ]
        places = [part.pick for part in parts]
        return [merge(values, places, cohort.count) for values in zip(*results, strict=True)]

    return dispatch


def _zeros(effect: MemoryEffect) -> list[Value]:
    return [effect.access.dtype.type(0)] * (len(effect.access.offsets) if effect.reads else 0)


def _report_buffer(
    effect: MemoryEffect, machine: Machine, cohort: Cohort, buffer: int, count: int
) -> None:
    machine.faults.overruns += 1
    machine.faults.add(
        "out-of-bounds",
        effect.access.site,
        lambda: (
            f"{machine.name(cohort, True)} {effect.verb} buffer {buffer} of "
            f"`{effect.access.name}`, which has {count}"
        ),
    )


class Port:
    def __init__(
        self, effect: MemoryEffect, machine: Machine, view: View, buffer: int | None
    ) -> None:
        self.effect, self.machine, self.view, self.buffer = effect, machine, view, buffer
        self.access = access = effect.access
        self.region = view.region
        size, space = access.dtype.itemsize, access.variable.space
        self.private = space == "private"
        scale = machine.width if self.private else 1
        self.windows = [
            machine.window(self.region, access.dtype, o * scale) for o in access.offsets
        ]
        self.axes = access.axes[buffer is not None :]
        self.steps: list[tuple[int, int]] = []
        """For each axis, its stride in scalars and its number of elements."""
        reach = 0
        for axis in self.axes:
            bound = axis.count
            if bound is None:
                bound = max(0, view.size - axis.start) // axis.stride
            self.steps.append((axis.stride // size * scale, bound))
            reach += axis.stride // size * (bound - 1)
        self.group_stride = view.size // size if space == "workgroup" and machine.batched else 0
        # A binding may be shorter than the fixed part of its block.
        self.room = (view.size - max(access.offsets)) // size
        self.cramped = reach >= self.room
        self.log = None if effect.is_discarded else machine.log_of(self.region)
        self.is_input = self.region.role == "input"

    def locate(self, cohort: Cohort, indices: Sequence[Value]) -> Position | None:
        """`None` if any invocation's index is out of bounds or undefined."""
        fixed, varying = 0, None
        for index, (stride, bound) in zip(indices, self.steps):  # noqa: B905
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
            base = self.machine.group_offsets(cohort, self.group_stride)
        elif not self.private:
            base = 0
            if self.cramped and fixed + (0 if varying is None else varying.max()) >= self.room:
                return None
        elif varying is None and cohort.lanes[-1] == cohort.count - 1 > 0:
            return slice(fixed, fixed + cohort.count)
        else:
            base = cohort.lanes if cohort.count > 1 else int(cohort.lanes[0])
        if type(base) is int:
            fixed += base
        else:
            varying = base if varying is None else varying + base
        if varying is None:
            return fixed
        return varying + fixed if fixed else varying

    def load(self, cohort: Cohort, *indices: Value) -> Sequence[Value]:
        at = self.locate(cohort, indices)
        if at is None:
            if not self._surely_within_bounds(indices):
                return self.within_bounds(Port.load, cohort, indices)
            origins = reduce(operator.or_, map(origins_of, indices))
            return [tainted(x, origins) for x in self.load(cohort, *map(known, indices))]
        if self.log is not None:
            self.log.record(self, cohort, at, ())
        if not self.region.clean:
            return self.read(cohort, at)
        if type(at) is np.ndarray:
            return [window.data.take(at) for window in self.windows]
        if type(at) is slice:
            return [window.data[at].copy() for window in self.windows]
        return [window.data[at] for window in self.windows]

    def _surely_within_bounds(self, indices: Sequence[Value]) -> bool:
        """Whether it is, whatever the indices' undefined bits are."""
        return not self.cramped and all(
            np.max(known(index) | bits_of(index)) < bound
            for index, (_, bound) in zip(indices, self.steps, strict=True)
        )

    def read(self, cohort: Cohort, at: Position) -> list[Value]:
        self.region.refresh_clean(cohort.count)
        blame = partial(self._blame, cohort)
        values = [window.read(at, blame) for window in self.windows]
        fixed, each = cost.UNDEFINED if Undefined in map(type, values) else cost.SHADOW
        self.machine.work += len(values) * (fixed + each * cohort.count)
        return values

    def store(self, cohort: Cohort, *operands: Value) -> Sequence[Value]:
        at = self.locate(cohort, operands)
        if at is None:
            return self.within_bounds(Port.store, cohort, operands)
        values = operands[len(self.steps) :]
        if self.is_input:
            self.note_change(cohort, at, values)
        if self.log is not None:
            self.log.record(self, cohort, at, values)
        for window, value in zip(self.windows, values, strict=True):
            window.write(at, take(value, -1) if type(at) is int else value)
        return ()

    def note_change(self, cohort: Cohort, at: Position, values: Sequence[Value]) -> None:
        site = self.access.site
        if site in self.region.changes:
            return
        bits = unsigned(self.access.dtype)
        for window, value in zip(self.windows, values, strict=True):
            changed = window.data[at].view(bits) != known(value).view(bits)
            if changed.any():
                message = (
                    f"{self.machine.name(cohort, changed)} {self.effect.verb} "
                    f"`{self._element(window, at, changed)}`, which is bound to an input"
                )
                self.region.changes[site] = fault_at("input-modified", message, site)
                return

    def _blame(self, cohort: Cohort, window: Window, at: Position, fresh: Value) -> np.uint64:
        return self.machine.faults.origin(
            self.access.site,
            lambda: (
                f"{self.machine.name(cohort, fresh)} reads `{self._element(window, at, fresh)}`, "
                "which nothing has written"
            ),
        )

    def _element(self, window: Window, at: Position, flags: Value) -> str:
        first = at.start if type(at) is slice else at if type(at) is int else at[np.argmax(flags)]
        size = self.access.dtype.itemsize
        scalar = window.span.start // size + int(first)
        return self.spell((scalar // self.machine.width if self.private else scalar) * size)

    def spell(self, address: int) -> str:
        """How the source names the scalar at a byte of the region."""
        variable = self.access.variable
        offset = address % self.view.size if variable.space == "workgroup" else address
        path = variable.type.path_to(offset, self.access.dtype.itemsize)
        return variable.spell(path if self.buffer is None else f"[{self.buffer}]{path}")

    def within_bounds(
        self, operation: Operation, cohort: Cohort, operands: Sequence[Value]
    ) -> Sequence[Value]:
        """Reports the bad indices and carries out the rest. A bad read gives zero."""
        self.machine.work += cost.BAD_INDEX[0] + cost.BAD_INDEX[1] * cohort.count
        good = self._judge(cohort, operands[: len(self.axes)])
        zeros = _zeros(self.effect)
        if not good.any():
            return zeros
        part = cohort.subset(good.nonzero()[0])
        results = operation(self, part, *(take(x, part.selector) for x in operands))
        places = (slice(None), part.pick)
        return [merge(pair, places, cohort.count) for pair in zip(zeros, results, strict=True)]

    def _judge(self, cohort: Cohort, indices: Sequence[Value]) -> Value:
        """Which invocations have good indices."""
        good = np.ones(cohort.count, np.bool_)
        for index in indices:
            if type(index) is Undefined:
                self.machine.faults.depends(index.origins, "is used as an index")
                good &= index.bits == 0
        indices = [spread(known(index), cohort.count) for index in indices]
        position = np.zeros(cohort.count, np.intp)
        for number, (index, (stride, bound)) in enumerate(zip(indices, self.steps, strict=True)):
            self._report(cohort, good & (index >= bound), indices, number)
            good &= index < bound
            position += index.astype(np.intp) * stride
        if self.cramped:
            self._report(cohort, good & (position >= self.room), indices, None)
            good &= position < self.room
        return good

    def _report(self, cohort: Cohort, bad: Value, indices: list[Value], axis: int | None) -> None:
        if not bad.any():
            return

        def describe() -> str:
            numbers = [] if self.buffer is None else [self.buffer]
            for index, along in zip(indices, self.axes, strict=True):
                numbers.append(int(index[bad.argmax()].astype(along.dtype)))
            spell = self.access.variable.spell
            if axis is None:
                limit = f"only {self.view.size} bytes are bound"
            else:
                count = self.steps[axis][1]
                array = spell(self.axes[axis].path.format(*numbers))
                limit = f"`{array}` has {count} element{'s' * (count != 1)}"
            element = spell(self.access.path.format(*numbers))
            return f"{self.machine.name(cohort, bad)} {self.effect.verb} `{element}`, but {limit}"

        self.machine.faults.overruns += 1
        self.machine.faults.add("out-of-bounds", self.access.site, describe)
