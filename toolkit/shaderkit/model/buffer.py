"""Device memory as a spec sees it: a buffer, a view of one, or a snapshot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.errors import SpecError
from shaderkit.model.job import Role


@dataclass(frozen=True, eq=False, repr=False)
class Buffer:
    """Stands for device memory in `bind`, `expect` and `check`. A `Case` makes these.

    Indexing one with integers and slices gives a view, as in numpy.
    """

    role: Role
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    initial: NDArray[Any] | None = None
    snapshot_of: "Buffer | None" = None
    base: "Buffer | None" = None
    """For a view: the whole buffer or snapshot."""
    start: int = 0
    """In elements of the base, as are `steps`."""
    steps: tuple[int, ...] = ()
    subscript: str = ""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __getitem__(self, index: Any) -> "Buffer":
        parts = index if isinstance(index, tuple) else (index,)
        subscript = f"[{', '.join(map(_written, parts))}]"
        try:
            if not all(map(_is_basic, parts)):
                raise IndexError("a view takes only integers, slices, `...` and `None`")
            shape = np.broadcast_to(0, self.shape)[parts].shape
        except (IndexError, TypeError, ValueError) as error:
            raise SpecError(f"{self!r}{subscript}: {error}") from None
        axes = list(zip(self.shape, self.steps if self.base else _dense(self.shape), strict=True))
        unindexed = len(axes) - sum(part is not None and part is not ... for part in parts)
        start, steps = self.start, []
        for part in parts:
            if part is None:
                steps.append(0)
            elif part is ...:
                steps += [axes.pop(0)[1] for _ in range(unindexed)]
            else:
                length, step = axes.pop(0)
                chosen = range(length)[part]
                start += step * (max(chosen.start, 0) if isinstance(chosen, range) else chosen)
                steps += [step * chosen.step] if isinstance(chosen, range) else []
        steps += [step for _, step in axes]
        return Buffer(
            self.role,
            shape,
            self.dtype,
            base=whole(self),
            start=min(start, whole(self).size),
            steps=tuple(steps),
            subscript=self.subscript + subscript,
        )

    __iter__ = None  # or Python would take `__getitem__` for a sequence's

    def __repr__(self) -> str:
        if self.base:
            return f"{self.base!r}{self.subscript}"
        return f"<{'snapshot' if self.snapshot_of else self.role} {self.dtype} {list(self.shape)}>"


def whole(buffer: Buffer) -> Buffer:
    return buffer.base or buffer


def on_device(buffer: Buffer) -> Buffer:
    """The whole buffer that a view or snapshot is of."""
    return whole(buffer).snapshot_of or whole(buffer)


def same_part(view: Buffer, of: Buffer) -> Buffer:
    return replace(view, base=of) if view.base else of


def byte_offset(buffer: Buffer) -> int:
    return buffer.start * buffer.dtype.itemsize


def is_contiguous(buffer: Buffer) -> bool:
    axes = zip(buffer.shape, buffer.steps, _dense(buffer.shape), strict=False)
    return not buffer.size or all(length == 1 or step == dense for length, step, dense in axes)


def part_of(array: NDArray[Any], buffer: Buffer) -> NDArray[Any]:
    """What a view shows of an array, in C order, that is as large as its whole buffer."""
    if not buffer.base:
        return array
    width, strides = array.itemsize, [step * array.itemsize for step in buffer.steps]
    data = array.reshape(-1).view(np.uint8).data
    return np.ndarray(buffer.shape, array.dtype, data, buffer.start * width, strides)


def buffers_in(value: Any) -> list[Buffer]:
    found: list[Buffer] = []
    map_buffers(found.append, value)
    return found


def map_buffers(change: Callable[[Buffer], Any], value: Any) -> Any:
    """Applies `change` to each buffer in a nest of plain lists, tuples and dicts."""
    if type(value) in (list, tuple):
        return type(value)(map_buffers(change, each) for each in value)
    if type(value) is dict:
        return {key: map_buffers(change, each) for key, each in value.items()}
    return change(value) if isinstance(value, Buffer) else value


def _dense(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _is_basic(part: Any) -> bool:
    is_integer = isinstance(part, Integral) and not isinstance(part, bool)
    return is_integer or isinstance(part, slice) or part is None or part is ...


def _written(part: Any) -> str:
    if isinstance(part, slice):
        bounds = ("" if x is None else str(x) for x in (part.start, part.stop, part.step))
        return ":".join(bounds).removesuffix(":")
    return "..." if part is ... else str(part)
