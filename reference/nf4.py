"""NF4: blocks of 64 values, each stored as its largest magnitude and a 4-bit code a value."""

import numpy as np
from numpy.typing import NDArray

from reference.arrays import Floats, Integers, pad_columns

BLOCK = 64
LEVELS = np.array(
    [
        -1.0,
        -0.6961928009986877,
        -0.5250730514526367,
        -0.39491748809814453,
        -0.28444138169288635,
        -0.18477343022823334,
        -0.09105003625154495,
        0.0,
        0.07958029955625534,
        0.16093020141124725,
        0.24611230194568634,
        0.33791524171829224,
        0.44070982933044434,
        0.5626170039176941,
        0.7229568362236023,
        1.0,
    ]
)
MIDPOINTS = (LEVELS[:-1] + LEVELS[1:]) / 2
WORST_ERROR = float(np.diff(LEVELS).max()) / 2
"""Of a round trip, as a share of the block's absmax."""
BOUNDARY = 1e-6
"""A value this near a midpoint, as a share of absmax, may take either code: a few f32 roundings."""

_SHIFTS = np.arange(0, 32, 4, dtype=np.uint32)


def absmax(x: Floats) -> Floats:
    """Of each block of the flattened values. The last block may be short."""
    peaks: Floats = np.abs(pad_columns(x.ravel(), BLOCK)).reshape(-1, BLOCK).max(axis=1)
    return peaks


def pack(codes: Integers) -> NDArray[np.uint32]:
    """Eight codes to a word, element i in bits 4i to 4i + 3. Spare places hold 7, the zero."""
    nibbles = pad_columns(codes, 8, 7).astype(np.uint32).reshape(-1, 8)
    words: NDArray[np.uint32] = np.bitwise_or.reduce(nibbles << _SHIFTS, axis=1)
    return words


def unpack(words: Integers) -> NDArray[np.uint8]:
    return (words[:, None] >> _SHIFTS & 15).astype(np.uint8).ravel()


def quantize(x: Floats) -> tuple[NDArray[np.uint32], NDArray[np.float16]]:
    """The packed codes and each block's absmax, for f16 values."""
    return pack(np.searchsorted(MIDPOINTS, _normalized(x))), absmax(x).astype(np.float16)


def dequantize(words: Integers, peaks: Floats, count: int, levels: Floats = LEVELS) -> Floats:
    values: Floats = levels[unpack(words)[:count]] * np.repeat(peaks, BLOCK)[:count]
    return values


def matvec(words: Integers, peaks: Floats, x: Floats, rows: int, levels: Floats = LEVELS) -> Floats:
    """The matrix [rows, len(x)], quantized as one flat run, times `x`."""
    return dequantize(words, peaks, rows * len(x), levels).reshape(rows, len(x)) @ x


def check_codes(x: Floats, words: Integers) -> None:
    """Raises unless every code is the nearest one, up to `BOUNDARY`, and spare places hold 7."""
    codes = unpack(words)
    wanted = pad_columns(_normalized(x), 8)
    edges = np.concatenate([[-np.inf], MIDPOINTS, [np.inf]])
    wrong = (wanted < edges[codes] - BOUNDARY) | (wanted > edges[codes + 1] + BOUNDARY)
    if wrong.any():
        i = int(wrong.argmax())
        raise AssertionError(
            f"{wrong.sum()} of {wrong.size} codes are not the nearest; element {i} is "
            f"{wanted[i]:.7g} of its absmax and has code {codes[i]}, {LEVELS[codes[i]]:.7g}"
        )


def _normalized(x: Floats) -> Floats:
    peaks = absmax(x).astype(np.float64)
    shares: Floats = x.ravel() / np.repeat(np.where(peaks > 0, peaks, 1.0), BLOCK)[: x.size]
    return shares
