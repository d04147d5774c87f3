"""The arrays that a reference is given, where they lie in the kernel's buffers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.buffer import Buffer
from shaderkit.model.floats import is_float
from shaderkit.validate.check.elements import element
from shaderkit.validate.check.readback import Readback

Elements = NDArray[np.intp]
"""Flat indices into one input."""

_LARGE = 16


@dataclass(frozen=True, eq=False)
class Input:
    """An argument of the reference that is also, byte for byte, a buffer or a part of one."""

    argument: int
    values: NDArray[Any]
    buffer: Buffer
    offset: int
    """In bytes."""
    memory: int
    """-1 if no shader uses the buffer."""
    name: str

    def spell(self, flat: int) -> str:
        shape = self.values.shape
        if self.offset:
            flat = (self.offset + flat * self.values.itemsize) // self.buffer.dtype.itemsize
            shape = self.buffer.shape
        return element(self.name, tuple(map(int, np.unravel_index(flat, shape))))

    def within(self, starts: Elements, width: int) -> Elements:
        """Of the buffer's scalars that start there, those that hold some of it."""
        return starts[(starts + width > self.offset) & (starts < self.offset + self.values.nbytes)]

    def elements_of(self, starts: Elements, width: int) -> Elements:
        places = (starts[:, None] + np.arange(width) - self.offset) // self.values.itemsize
        return np.unique(places[(places >= 0) & (places < self.values.size)])

    def changed(self, elements: Elements) -> Iterator[NDArray[Any]]:
        """Far up and far down, so that a maximum notices; integers in all bits and in one."""
        old = self.values.reshape(-1)[elements]
        if is_float(old.dtype):
            finite = np.nan_to_num(old.astype(np.float64), nan=0, posinf=0, neginf=0)
            reach = np.abs(self.values[np.isfinite(self.values)].astype(np.float64)).max(initial=0)
            step = (2 * float(reach) + 1) * (1 + np.arange(len(old)) * 0.618 % 1)
            news = [finite + step, finite - step]
        else:
            news = [~old, old ^ old.dtype.type(1)]
        for new in news:
            copy = np.array(self.values, order="C")
            with np.errstate(all="ignore"):
                copy.reshape(-1)[elements] = new
            yield copy

    def tamed(self) -> "Input":
        """With magnitudes of up to 2, in the same order, if it has large ones."""
        if not is_float(self.values.dtype):
            return self
        values = self.values.astype(np.float64)
        finite = np.isfinite(values)
        sizes, ranks = np.unique(np.abs(values[finite]), return_inverse=True)
        if sizes.max(initial=0) <= _LARGE:
            return self
        values[finite] = np.sign(values[finite]) * 2 * (ranks + 1) / len(sizes)
        return replace(self, values=values.astype(self.values.dtype))

    def put(self, values: NDArray[Any], contents: NDArray[Any]) -> None:
        """Into a copy of the buffer's."""
        place = slice(self.offset, self.offset + values.nbytes)
        contents.reshape(-1).view(np.uint8)[place] = values.reshape(-1).view(np.uint8)


def matched(arguments: Sequence[NDArray[Any]], run: Readback) -> Iterator[Input]:
    """Equal contents are all that ties the two, so what fits twice is left out."""
    prepared = run.prepared
    names = {b: str(key) for step in run.plan.passes for b, key in step.buffers().items()}
    names |= {b: prepared.name(b) for b in prepared.memory_of}
    contents = {b: b.initial.tobytes() for b in names if b.initial is not None}
    given = [array.tobytes() for array in arguments]
    for number, (array, data) in enumerate(zip(arguments, given, strict=True)):
        if not data or given.count(data) > 1:
            continue
        holders = [buffer for buffer, held in contents.items() if held == data]
        if not holders and is_float(array.dtype) and array.any():  # padded, or packed with others
            alike = (buffer for buffer in contents if buffer.dtype == array.dtype)
            holders = [b for b in alike for _ in range(contents[b].count(data))]
        holders = [b for b in holders if b in prepared.memory_of] or holders
        if len(holders) == 1 and (array.dtype.kind in "biu" or is_float(array.dtype)):
            (buffer,) = holders
            offset, memory = contents[buffer].find(data), prepared.memory_of.get(buffer, -1)
            yield Input(number, array, buffer, offset, memory, names[buffer])
