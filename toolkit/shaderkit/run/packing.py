"""Python values to the bytes of a uniform or push-constant block."""

import reprlib
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shaderkit.errors import SpecError
from shaderkit.model.artifact import Layout, Member
from shaderkit.model.floats import BFLOAT16
from shaderkit.model.plan import Buffer
from shaderkit.model.source import Number
from shaderkit.run.layouts import can_hold_address, describe

_FORMATS = {
    name: struct.Struct(f"<{code}")
    for name, code in zip(
        ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"],
        "IbBhHiIqQ",
        strict=True,
    )
} | {"float16": struct.Struct("<e"), "float32": struct.Struct("<f"), "float64": struct.Struct("<d")}


Spans = Sequence[tuple[int, int]]
"""Of a block's bytes, each with its end."""


@dataclass
class PackedBlock:
    """Gaps are zero. A runtime-sized array is as long as its value."""

    reads: Spans
    """What the entry point may use."""
    followed: Spans
    """What it may take for a device address."""
    data: bytearray = field(default_factory=bytearray)
    addresses: list[tuple[int, Buffer, str]] = field(default_factory=list)
    """Where each belongs, what it is the address of, and its field's name."""
    numbers: list[tuple[int, str, Any]] = field(default_factory=list)
    """Those that were given for a field which could hold an address."""

    def write(self, offset: int, layout: Layout, value: Any, name: str) -> None:
        if isinstance(value, Buffer) and self.takes_address(offset, layout, value):
            self._put(offset, bytes(8))
            self.addresses.append((offset, value, name))
            return
        if can_hold_address(layout):
            value = 2 * [0] if layout.element and isinstance(value, int) and not value else value
            self.numbers.append((offset, name, value))
            if overlaps(self.followed, offset, 8) and layout.element and np.ndim(value) == 0:
                raise no_address(name, value)
        if isinstance(value, Buffer) and not layout.members:
            if value.role != "input":
                raise SpecError(
                    f"{name} is given a buffer's address, but the shader declares "
                    f"{describe(layout)}; that takes a pointer, a 64-bit integer or a uvec2"
                )
            value = value.initial
        if layout.dtype == "bfloat16":
            self._put(offset, np.array(as_scalar("float32", value, name), BFLOAT16).tobytes())
        elif layout.dtype:
            self._put(offset, _FORMATS[layout.dtype].pack(as_scalar(layout.dtype, value, name)))
        elif layout.element:
            for index, item in enumerate(_items(layout, value, name)):
                self.write(offset + index * layout.stride, layout.element, item, f"{name}[{index}]")
        else:
            for member, item in self._fields(offset, layout, value, name):
                self.write(offset + member.offset, member.layout, item, f"{name}.{member.name}")

    def takes_address(self, offset: int, layout: Layout, value: Buffer) -> bool:
        """Two integers in an array are a `uvec2`'s value, unless the shader follows that."""
        is_pair = value.role == "input" and value.shape == (2,) and layout.kind == "vector"
        return can_hold_address(layout) and (not is_pair or overlaps(self.followed, offset, 8))

    def _put(self, offset: int, packed: bytes) -> None:
        self.data.extend(bytes(max(0, offset + len(packed) - len(self.data))))
        self.data[offset : offset + len(packed)] = packed

    def _fields(
        self, offset: int, layout: Layout, value: Any, name: str
    ) -> Iterator[tuple[Member, Any]]:
        members = layout.members
        if not isinstance(value, Mapping):
            if len(members) == 1:
                return zip(members, [value], strict=True)
            if isinstance(value, list | tuple) and len(value) == len(members):
                return zip(members, value, strict=True)
            raise _misfit(layout, value, name)
        declared = {member.name for member in members}
        problems = [f"has no field {key!r}" for key in value if key not in declared]
        problems += [
            f"needs a value for {each.name!r}"
            for each in members
            if each.name not in value
            and overlaps(self.reads, offset + each.offset, each.layout.size or 1 << 32)
        ]
        if problems:
            declaration = describe(layout)
            raise SpecError(f"{name} {' and '.join(problems)}; the shader declares {declaration}")
        return ((each, value[each.name]) for each in members if each.name in value)


def overlaps(spans: Spans, offset: int, size: int) -> bool:
    return any(start < offset + size and offset < end for start, end in spans)


def no_address(name: str, value: Any) -> SpecError:
    return SpecError(
        f"{name} is {reprlib.repr(value)}, but the shader takes it for a device address; "
        "give the array, buffer or view itself as its value"
    )


def as_scalar(dtype: str, value: Any, name: str) -> Number:
    """`value`, if a scalar of this type can hold it."""
    number = (
        value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
    )
    if isinstance(number, float) and not dtype.startswith("float") and number.is_integer():
        number = int(number)
    try:
        if not isinstance(number, int | float) or (dtype == "bool" and number not in (0, 1)):
            raise OverflowError
        _FORMATS[dtype].pack(number)
    except (struct.error, OverflowError):
        shown = reprlib.repr(number)
        raise SpecError(f"{name} is {shown}, which the shader's {dtype} cannot hold") from None
    return number


def _items(layout: Layout, value: Any, name: str) -> Any:
    assert layout.element
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.size == flat_count(layout):
        return value.reshape(layout.count or 0, -1) if layout.element.element else value
    is_sequence = isinstance(value, list | tuple | range) or np.ndim(value) > 0
    if not is_sequence or layout.count not in (None, len(value)):
        raise _misfit(layout, value, name)
    return value


def flat_count(layout: Layout) -> int | None:
    """How many numbers fill a scalar, or a fixed nest of vectors and arrays."""
    if layout.element is None:
        return 1 if layout.dtype else None
    inner = flat_count(layout.element)
    return layout.count * inner if layout.count and inner else None


def _misfit(layout: Layout, value: Any, name: str) -> SpecError:
    return SpecError(f"{name} is {reprlib.repr(value)}, but the shader declares {describe(layout)}")
