"""The bytes of a made-up launch's buffers and blocks."""

import zlib
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.launches.parameters import Parameter, Values
from shaderkit.model.artifact import Layout
from shaderkit.model.job import Bytes
from shaderkit.run import layouts

BUFFER_BYTES = 1 << 18
"""Of a runtime-sized array whose length the shader never asks for."""
_SHIFTS = 1021
_EDGES = (0, 0, 1, 1, 2, 3, 7, 8, 31, 32, 33, 255, 256, 65535, 65536, -1, -2, -7, -128, -32768)
_FLOAT_EDGES = (0, 0, 0.5, -0.5, 1, 1, -1, 1.5, -1.5, 2, 2.5, -2.5, 3, -3, 6, 0.001, 40, -40, 300)
_CONSTANT = {"zeros": 0, "ones": 1, "eights": 8}


def size_of(layout: Layout, parameters: Sequence[Parameter], values: Values) -> int:
    for each in (each for each in parameters if each.is_length):
        return each.input.offset + each.input.stride * min(int(values[each.name]), BUFFER_BYTES)
    last = layout
    while last.members:
        last = last.members[-1].layout
    is_open = last.kind == "array" and last.count is None
    return layouts.padded_size(layout, layout.size + BUFFER_BYTES) if is_open else layout.size


def filled(
    name: str, size: int, parameters: Sequence[Parameter], values: Values, seed: int
) -> Bytes:
    """`parameters` are those that lie in this memory. Of two aliases, one that decides wins."""
    shift = zlib.crc32(name.encode()) % _SHIFTS
    data = _pattern("bits", np.dtype("u1"), size, seed, shift * 8).copy()
    for each in sorted(parameters, key=lambda p: (p.use.decides, p.input.kind == "field")):
        start, stride, dtype = each.input.offset, each.input.stride, each.input.dtype
        value = values[each.name]
        if each.is_length or value == "bits" or start + dtype.itemsize > size:
            continue
        count = (size - start - dtype.itemsize) // stride + 1 if stride else 1
        place: NDArray[Any] = np.ndarray(count, dtype, data.data, start, (stride,))
        if isinstance(value, str):
            place[:] = _pattern(value, dtype, count, seed, (shift + 97 * start) % _SHIFTS)
        else:
            place[:] = np.asarray(value).astype(dtype)
    return data


def _pattern(name: str, dtype: np.dtype[Any], count: int, seed: int, shift: int) -> NDArray[Any]:
    if name in _CONSTANT:
        return np.full(1, _CONSTANT[name], dtype)
    if name in ("ascending", "swapped"):
        numbers = np.arange(count, dtype=np.int32) ^ (name == "swapped")
        return numbers / 8 if dtype.kind == "f" else numbers  # within the range of float16
    drawn = _drawn(name, dtype, seed)[shift:]
    return drawn[:count] if count <= len(drawn) else np.resize(drawn, count)


@lru_cache(16)
def _drawn(name: str, dtype: np.dtype[Any], seed: int) -> NDArray[Any]:
    rng, count = np.random.default_rng(seed), (BUFFER_BYTES + 16 * _SHIFTS) // dtype.itemsize
    if name == "normal":
        return rng.standard_normal(count).astype(dtype)
    if name == "positive":
        return rng.uniform(0.5, 2, count).astype(dtype)
    if name == "edges":
        top = 1 << 8 * dtype.itemsize - 1
        integers = np.array([*_EDGES, top - 1, -top], np.int64)
        return rng.choice(np.array(_FLOAT_EDGES) if dtype.kind == "f" else integers, count).astype(
            dtype
        )
    if name == "small":
        return rng.integers(0, 4, count).astype(dtype)
    # Whatever is packed in them, as float16, bfloat16 or float32 they are moderate numbers.
    halves = rng.integers(0, 1 << 16, count // 2, dtype=np.uint16)
    return (halves & 0x83FF | 0x3C00).view(np.uint8)
