"""Comparing one buffer with what is expected, and saying where and how it differs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.result import ErrorMap
from shaderkit.validate.tolerance import Bound

Mask = NDArray[np.bool_]
_MAP_CELLS = 64


@dataclass(frozen=True)
class Difference:
    wrong: Mask
    worst: tuple[int, ...]
    allowed: float | None = None


def difference(
    got: NDArray[Any], expected: NDArray[Any], bounds: Iterable[Bound]
) -> Difference | None:
    """`bounds` rise, and are read only as far as needed. Integers ignore them."""
    if got.dtype.kind not in "fc":
        wrong = np.asarray(got != expected)
        return Difference(wrong, first(wrong)) if wrong.any() else None
    with np.errstate(all="ignore"):
        error = np.asarray(np.abs(got - expected.astype(np.result_type(expected, np.float64))))
        excused: Mask | None = None
        for bound in bounds:
            wrong = np.asarray(~(error <= bound))
            if not wrong.any():
                return None
            if excused is None:
                flushed = (got == 0) & (np.abs(expected) < np.finfo(got.dtype).tiny)
                excused = flushed | (got == expected) | (np.isnan(got) & np.isnan(expected))
            wrong &= ~excused
            if not wrong.any():
                return None
            if not np.isfinite(error[wrong]).any():
                break  # no wider bound would help
        worst = first(np.where(wrong, np.nan_to_num(error / bound, nan=np.inf), -1))
    return Difference(wrong, worst, float(np.asarray(bound)[worst]))


def first(values: NDArray[Any]) -> tuple[int, ...]:
    """The index of the first largest."""
    return tuple(map(int, np.unravel_index(np.argmax(values), values.shape)))


def element(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def whereabouts(name: str, wrong: Mask) -> str:
    """Such as "3 of 514 elements of y, all in y[:, 256:257]"."""
    count = int(wrong.sum())
    if count == 1:
        return element(name, first(wrong))
    if count == wrong.size:
        return f"all {count:,} elements of {name}"
    axes = []
    for axis in range(wrong.ndim):
        others = tuple(other for other in range(wrong.ndim) if other != axis)
        axes.append(_as_slice(np.flatnonzero(wrong.any(axis=others)), wrong.shape[axis]))
    place = "" if set(axes) == {":"} else f" (within {name}[{', '.join(axes)}])"
    return f"{count:,} of {wrong.size:,} elements of {name}{place}"


def _as_slice(indices: NDArray[np.intp], length: int) -> str:
    start, stop = int(indices[0]), int(indices[-1]) + 1
    step = int(np.gcd.reduce(indices - start))
    if step == 0:
        return str(start)
    if step > 1 and len(indices) > 2:
        return f"{start}:{stop}:{step}"
    return ":" if (start, stop) == (0, length) else f"{start}:{stop}"


def mismatch_text(name: str, got: NDArray[Any], expected: NDArray[Any], found: Difference) -> str:
    def number(value: Any) -> str:
        return f"{value:.9g}" if isinstance(value, np.floating) else str(value)

    with np.errstate(all="ignore"):
        values = f"got {number(got[found.worst])}, expected {number(expected[found.worst])}"
    if found.allowed is not None and np.isfinite(got[found.worst]):
        values += f" ± {found.allowed:.2g}"
    if found.wrong.sum() == 1:
        return f"{element(name, found.worst)} is wrong: {values}"
    which = "first" if found.allowed is None else "worst"
    example = f"{which} {element(name, found.worst)}: {values}"
    return f"{whereabouts(name, found.wrong)} are wrong; {example}"


def error_map(name: str, wrong: Mask) -> ErrorMap:
    shares = wrong.reshape(-1, wrong.shape[-1] if wrong.ndim else 1).astype(np.float32)
    for axis, length in enumerate(shares.shape):
        edges = np.unique(np.arange(_MAP_CELLS) * length // _MAP_CELLS)
        widths = np.diff(edges, append=length)
        shares = np.add.reduceat(shares, edges, axis) / np.expand_dims(widths, 1 - axis)
    # Rounded up, so that one wrong element in a large cell still shows.
    cells = (np.ceil(shares.astype(np.float64) * 100 - 1e-9) / 100).tolist()
    return ErrorMap(name, wrong.shape, tuple(map(tuple, cells)))
