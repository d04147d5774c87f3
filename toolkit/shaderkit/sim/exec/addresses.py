"""The simulator's address space, and accesses through it.

Each view lies alone in a window of a terabyte, so an address tells which view it came from however
far it has strayed. A view starts just below a multiple of 2³², so that a lost carry strays too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shaderkit.model.job import View
from shaderkit.sim.exec.access import BadIndex, BoundAccess, Method, Overrun, refuse
from shaderkit.sim.exec.codegen import Handler
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.values import LaneData, Undefined, bits_of, known, merge, spread, take
from shaderkit.sim.ir.dtypes import signed
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.operations import MemoryOperation, MemoryPath

_WINDOW_BITS = 40
_ALIGNMENT = 256
"""Of every buffer, as on `vulkan`."""


def address_of(view: View, reachable: Sequence[View]) -> int:
    for other in () if view.size else reachable:  # so that it can mark the end of a range
        if other.size and (other.memory, other.end) == (view.memory, view.start):
            return address_of(other, reachable) + other.size
    return (reachable.index(view) + 1 << _WINDOW_BITS) - _ALIGNMENT + view.offset % _ALIGNMENT


class AddressTarget(NamedTuple):
    """Where each invocation's access leads."""

    view: LaneData
    """The number of the view that its address came from; one past the last for none."""
    address: LaneData
    """With the indices added, but not the offsets."""


def target_of(access: MemoryPath, indices: Sequence[LaneData], views: int) -> AddressTarget:
    base, *rest = map(known, indices)
    window = (base + np.uint64(1 << _WINDOW_BITS - 1)) >> np.uint64(_WINDOW_BITS)
    address = base.view(np.int64)
    for axis, index in zip(access.axes[1:], rest, strict=True):
        address = address + index.view(signed(index.dtype)).astype(np.int64) * axis.stride
    return AddressTarget(np.minimum(window - np.uint64(1), views).astype(np.intp), address)


class AddressedAccess(BoundAccess):
    """Its one index is the place of its first scalar in the whole buffer, and is checked."""

    def __init__(
        self, op: MemoryOperation, line: Line | None, machine: Machine, number: int
    ) -> None:
        access, view = op.access, machine.launch.reachable[number]
        bound = machine.memory.ranges[access.variable][number]
        super().__init__(op, line, machine.batch, bound, None, machine.events.bad_index)
        self.starts = [offset - min(access.offsets) for offset in access.offsets]
        self.windows = [self.region.window(access.dtype, start) for start in self.starts]
        self.axes, self._truncated = [(1, len(self.windows[0]))], False
        self._name = view.name

    def spell(self, address: int) -> str:
        return f"{self._name}[{(address - self.offset) // self.access.dtype.itemsize}]"


def through_address(
    method: Method, op: MemoryOperation, line: Line | None, machine: Machine
) -> Handler:
    access, views = op.access, machine.launch.reachable
    width, first, axes = access.dtype.itemsize, min(access.offsets), len(access.axes)
    span, anchor = max(access.offsets) + width - first, access.alignment[1]
    # Past the last view stands one in which nothing fits.
    starts = np.array([address_of(view, views) for view in views] + [0], np.int64)
    lasts = np.array([view.size - span for view in views] + [-1], np.int64)
    bound: dict[int, AddressedAccess] = {}

    def on(
        number: int, active: ActiveLanes, byte: LaneData, *values: LaneData
    ) -> Sequence[LaneData]:
        if number not in bound:
            bound[number] = AddressedAccess(op, line, machine, number)
            for notify in machine.events.bound:
                notify(bound[number])
        return method(bound[number], active, (byte + views[number].offset) // width, *values)

    def dispatch(active: ActiveLanes, *operands: LaneData) -> Sequence[LaneData]:
        indices, values, count = operands[:axes], operands[axes:], active.count
        number, address = target_of(access, indices, len(views))
        byte = address + first - starts[number]
        good, overruns = np.ones(count, np.bool_), []
        undefined = [index for index in indices if type(index) is Undefined]
        for index in undefined:
            good &= bits_of(index) == 0
        for place, axis in enumerate(access.axes):
            if axis.count is not None:
                overruns.append(
                    Overrun(good & (known(indices[place]) >= axis.count), place, axis.count)
                )
                good &= ~overruns[-1].flags
        inside = (byte >= 0) & (byte <= lasts[number])
        inside &= (address + first) % width == 0
        is_aligned = (address + anchor) % access.alignment[0] == 0
        overruns.append(Overrun(good & ~(inside & is_aligned), None, 0))
        # An access that is merely less aligned than declared is made, as most devices would.
        good &= inside
        results: list[Sequence[LaneData]] = []
        places: list[LaneData] = []
        if (overruns := [each for each in overruns if each.flags.any()]) or undefined:
            bad = BadIndex(op, line, active, [spread(x, count) for x in indices], overruns)
            results, places = [refuse(bad, machine.events.bad_index)], [slice(None)]
        elif not number.ndim or (number == number[0]).all():
            return on(int(take(number, 0)), active, byte, *values)
        for each in np.unique(spread(number, count)[good]):
            part = active.subset((good & (number == each)).nonzero()[0])
            results.append(on(int(each), part, *(take(x, part.selector) for x in (byte, *values))))
            places.append(part.pick)
        return [merge(parts, places, count) for parts in zip(*results, strict=True)]

    return dispatch
