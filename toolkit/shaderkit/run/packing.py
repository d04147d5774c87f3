"""Python values to the bytes of a uniform or push-constant block."""

import reprlib
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from shaderkit.errors import SpecError
from shaderkit.model.artifact import Layout
from shaderkit.model.plan import Buffer
from shaderkit.model.source import Number
from shaderkit.run.layouts import describe

_FORMATS = {
    name: struct.Struct(f"<{code}")
    for name, code in zip(
        ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"],
        "IbBhHiIqQ",
        strict=True,
    )
} | {"float16": struct.Struct("<e"), "float32": struct.Struct("<f"), "float64": struct.Struct("<d")}


def pack(layout: Layout, value: Any, name: str) -> bytes:
    """Gaps are zero. A runtime-sized array is as long as its value."""
    data = bytearray(layout.size)
    _write(data, 0, layout, value, name)
    return bytes(data)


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


def _write(data: bytearray, offset: int, layout: Layout, value: Any, name: str) -> None:
    if isinstance(value, Buffer) and value.role == "input":
        value = value.initial
    if layout.dtype:
        packed = _FORMATS[layout.dtype].pack(as_scalar(layout.dtype, value, name))
        data.extend(bytes(max(0, offset + len(packed) - len(data))))
        data[offset : offset + len(packed)] = packed
    elif layout.element:
        for index, item in enumerate(_items(layout, value, name)):
            _write(data, offset + index * layout.stride, layout.element, item, f"{name}[{index}]")
    else:
        for member, item in zip(layout.members, _fields(layout, value, name), strict=True):
            _write(data, offset + member.offset, member.layout, item, f"{name}.{member.name}")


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


def _fields(layout: Layout, value: Any, name: str) -> list[Any]:
    declared = [member.name for member in layout.members]
    if not isinstance(value, Mapping):
        if len(declared) == 1:
            return [value]
        if isinstance(value, list | tuple) and len(value) == len(declared):
            return list(value)
        raise _misfit(layout, value, name)
    if len(value) == len(declared) and all(field in value for field in declared):
        return [value[field] for field in declared]
    problems = [f"has no field {key!r}" for key in value if key not in declared]
    problems += [f"needs a value for {field!r}" for field in declared if field not in value]
    raise SpecError(f"{name} {' and '.join(problems)}; the shader declares {describe(layout)}")


def _misfit(layout: Layout, value: Any, name: str) -> SpecError:
    return SpecError(f"{name} is {reprlib.repr(value)}, but the shader declares {describe(layout)}")
