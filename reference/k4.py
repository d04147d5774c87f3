"""k4: each bucket of a row has its own table of 16 values, and each value a 4-bit index into it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from reference.arrays import Floats, Integers, pad_columns

BUCKET = 512
ROW_ALIGNMENT = 64
_F32_STEP = 2.0**-23


def pack(codes: Integers) -> NDArray[np.uint8]:
    """32 columns to 16 bytes: byte j has column j high and column j + 16 low. Padding is 0."""
    halves = pad_columns(codes, ROW_ALIGNMENT).astype(np.uint8).reshape(len(codes), -1, 2, 16)
    return (halves[:, :, 0] << 4 | halves[:, :, 1]).astype(np.uint8).reshape(len(codes), -1)


def unpack(packed: Integers) -> Integers:
    """Every code of each row, those of the padding too."""
    runs = packed.reshape(len(packed), -1, 16)
    return np.concatenate([runs >> 4, runs & 15], axis=2).reshape(len(packed), -1)


def tables(x: Floats, bucket: int = BUCKET) -> Floats:
    """[rows, buckets, 16], not yet rounded to f16."""
    return np.stack([_table(_slices(values)) for values in _buckets(x, bucket)], axis=1)


def quantize(x: Floats, bucket: int = BUCKET) -> tuple[NDArray[np.uint8], NDArray[np.float16]]:
    """The packed codes and the stored tables. Of two entries equally near, the lower wins."""
    entries = tables(x, bucket).astype(np.float32)
    codes = [
        _distances(values, entries[:, i]).argmin(axis=2)
        for i, values in enumerate(_buckets(x, bucket))
    ]
    return pack(np.concatenate(codes, axis=1)), entries.astype(np.float16)


def dequantize(packed: Integers, entries: Floats, cols: int, bucket: int = BUCKET) -> Floats:
    index = np.arange(cols) // bucket * 16 + unpack(packed)[:, :cols]
    return np.take_along_axis(entries.reshape(len(entries), -1), index, axis=1)


def matmul(packed: Integers, entries: Floats, x: Floats, bucket: int = BUCKET) -> Floats:
    """W·xᵀ for the quantized W [rows, cols]; `x` is [cols] or [vectors, cols]."""
    return dequantize(packed, entries, x.shape[-1], bucket) @ x.T


def check_quantized(x: Floats, packed: Integers, stored: Floats, bucket: int = BUCKET) -> None:
    """Raises unless this is a quantization of `x` that f32 arithmetic could have given.

    The f32 table is not stored, so each mean is known only to the rounding of its sum. A code must
    be the nearest within that doubt, and the lowest of those that are equally near beyond doubt.
    """
    codes = unpack(packed)
    if codes[:, x.shape[1] :].any():
        raise AssertionError("the padding of a row holds a code other than 0")
    for i, (values, chosen) in enumerate(
        zip(_buckets(x, bucket), _buckets(codes[:, : x.shape[1]], bucket), strict=True)
    ):
        slices = _slices(values)
        table, doubt = _table(slices), _doubt(slices)
        # Either f16 neighbour will do, and a subnormal may be flushed.
        rounding = np.where(np.abs(table) < 2.0**-14, 2.0**-14, np.abs(table) * 2.0**-10)
        _require(np.abs(stored[:, i] - table) <= rounding + doubt, i, "table entry", "is wrong")
        _require(np.diff(stored[:, i]) >= 0, i, "table entry", "exceeds the next")
        _check_codes(values, chosen.astype(np.intp)[..., None], table, doubt, i)


def _check_codes(values: Floats, codes: Integers, table: Floats, doubt: Floats, index: int) -> None:
    distance = _distances(values, table)
    slack = doubt[:, None, :] + _F32_STEP * distance
    at_least = np.take_along_axis(distance - slack, codes, axis=2)[..., 0]
    _require(at_least <= (distance + slack).min(axis=2), index, "value", "has a nearer entry")
    exact = np.broadcast_to(doubt[:, None, :] == 0, distance.shape)
    tied = exact & np.take_along_axis(exact, codes, axis=2)
    tied &= distance == np.take_along_axis(distance, codes, axis=2)
    lowest = ~(tied & (np.arange(16) < codes)).any(axis=2)
    _require(lowest, index, "value", "ties with a lower entry")


def _require(holds: NDArray[np.bool_] | np.bool_, bucket: int, what: str, fault: str) -> None:
    if not holds.all():
        row, place = np.argwhere(~holds)[0]
        raise AssertionError(f"row {row}, bucket {bucket}: {what} {place} {fault}")


def _buckets(x: Floats | Integers, bucket: int) -> Iterator[Floats]:
    for start in range(0, x.shape[1], bucket):
        yield x[:, start : start + bucket].astype(np.float64)


def _slices(values: Floats) -> list[Floats]:
    """The values that each entry is the mean of. An empty slice borrows the next value."""
    ordered = np.sort(values, axis=1)
    edges = np.arange(17) * values.shape[1] // 16
    inner = [ordered[:, start : max(end, start + 1)] for start, end in pairwise(edges[1:-1])]
    return [ordered[:, :1], *inner, ordered[:, -1:]]


def _table(slices: list[Floats]) -> Floats:
    return np.sort(np.stack([part.mean(axis=1) for part in slices], axis=1), axis=1)


def _doubt(slices: list[Floats]) -> Floats:
    """How far an f32 mean may lie from the true one. The mean of equal values is that value."""
    bounds = [
        (part.shape[1] + 3) * _F32_STEP * np.abs(part).mean(axis=1) * (part[:, 0] != part[:, -1])
        for part in slices
    ]
    return np.stack(bounds, axis=1)


def _distances(values: Floats, table: Floats) -> Floats:
    distances: Floats = np.abs(values[:, :, None] - table[:, None, :])
    return distances
