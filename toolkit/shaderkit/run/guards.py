"""Guard bands round every buffer, and poison in those that start unwritten."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.buffer import Buffer, on_device, part_of, whole
from shaderkit.model.floats import BFLOAT16, is_float
from shaderkit.model.job import GUARD, Bytes, Memory, Role
from shaderkit.model.plan import Plan

_TRAILING_GUARD = 1024
_SIGNALLING_NANS = {2: 0x7D5A, 4: 0x7FA57D5A, 8: 0x7FF47D5A7FA57D5A}
_SIGNALLING_BFLOAT16 = 0x7F9A


@cache
def poison(dtype: np.dtype[Any], second: bool) -> bytes:
    """One element. The first is a signalling NaN, so that any arithmetic on it changes its bits.

    The second is an ordinary value, which tells a result that happens to equal the first from an
    element that was never written.
    """
    if is_float(dtype) and second:
        return np.array(-0.7313, dtype).tobytes()
    if dtype == BFLOAT16:
        return _SIGNALLING_BFLOAT16.to_bytes(2, "little")
    if is_float(dtype):
        return _SIGNALLING_NANS[dtype.itemsize].to_bytes(dtype.itemsize, "little")
    return (b"\x4b" if second else b"\xa5") * dtype.itemsize


def initial_bytes(buffer: Buffer, second_poison: bool) -> Bytes:
    if buffer.initial is not None:
        return np.ascontiguousarray(buffer.initial).reshape(-1).view(np.uint8)
    return np.frombuffer(poison(buffer.dtype, second_poison) * buffer.size, np.uint8)


def guarded(name: str, role: Role, index: int, contents: Bytes, padded: int, least: int) -> Memory:
    """`contents`, zeros up to `padded` bytes, and guard bands that leave room for `least`."""
    words = np.empty((GUARD + max(padded, least) + _TRAILING_GUARD + 3) // 4, np.uint32)
    # NaN as f32 and as f16, and unlike any other buffer's, so that copying one to another shows.
    pattern = 0x7F917D11 + index % 128
    words[: GUARD // 4] = words[(GUARD + contents.size) // 4 :] = pattern
    data = words.view(np.uint8)
    data[GUARD : GUARD + contents.size] = contents
    data[GUARD + contents.size : GUARD + padded] = 0
    return Memory(name, role, data, contents.size)


def contents_of(data: Bytes, buffer: Buffer) -> NDArray[Any]:
    base = whole(buffer)
    array = data[GUARD : GUARD + base.nbytes].view(base.dtype).reshape(base.shape)
    return np.asarray(part_of(array, buffer), order="C")


def compared_parts(plan: Plan) -> dict[Buffer, NDArray[np.bool_]]:
    """For each output that is compared only through views, the elements that they show."""
    compared = [each for each in plan.compared if each.role == "output"]
    wholly = {on_device(each) for each in compared if not each.base}
    parts: dict[Buffer, NDArray[np.bool_]] = {}
    for view in compared:
        if (output := on_device(view)) not in wholly:
            if output not in parts:
                parts[output] = np.zeros(output.shape, np.bool_)
            part_of(parts[output], view)[...] = True
    return parts


def still_poisoned(array: NDArray[Any], second: bool) -> NDArray[np.bool_]:
    width = array.dtype.itemsize
    bits = np.dtype(f"u{width}" if width in (1, 2, 4, 8) else f"V{width}")
    return np.asarray(array.view(bits) == np.frombuffer(poison(array.dtype, second), bits)[0])
