"""Comparing one buffer with what is expected, and saying how it differs."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.floats import float_info, is_float
from shaderkit.validate.check.elements import Mask, element, first, pattern, whereabouts
from shaderkit.validate.oracle.tolerance import Bound

_MORE_VALUES = 2
_BLOCK = 1 << 15


@dataclass(frozen=True)
class Difference:
    wrong: Mask
    worst: tuple[int, ...]
    allowed: float | None = None


def difference(
    got: NDArray[Any], expected: NDArray[Any], bounds: Iterable[Bound]
) -> tuple[Difference | None, float]:
    """With the largest finite error, as a share of its bound.

    `bounds` rise, and are read only as far as needed. Integers ignore them.
    """
    if not is_float(got.dtype) and got.dtype.kind != "c":
        wrong = np.asarray(got != expected)
        return Difference(wrong, first(wrong)) if wrong.any() else None, 0
    bounds = iter(bounds)
    tightest = next(bounds)
    if got.size > _BLOCK and (share := _share_if_within(got, expected, tightest)) is not None:
        return None, share
    with np.errstate(all="ignore"):
        error = errors(got, expected)
        for bound in chain([tightest], bounds):
            wrong = np.asarray(~(error <= bound))
            if not np.isfinite(error[wrong]).any():
                break  # no wider bound would help, or none is needed
        shares = np.asarray(error / bound)
        share = float(shares.max(initial=0, where=np.isfinite(shares)))
        if not wrong.any():
            return None, share
        worst = first(np.where(wrong, np.nan_to_num(shares, nan=np.inf), -1))
    return Difference(wrong, worst, float(np.asarray(bound)[worst])), share


def _share_if_within(got: NDArray[Any], expected: NDArray[Any], bound: Bound) -> float | None:
    """Block by block, so that no temporary leaves the cache."""
    flat = [np.broadcast_to(each, got.shape).reshape(-1) for each in (got, expected, bound)]
    share = 0.0
    with np.errstate(all="ignore"):
        for start in range(0, got.size, _BLOCK):
            ours, theirs, allowed = (each[start : start + _BLOCK] for each in flat)
            if not ((error := errors(ours, theirs)) <= allowed).all():
                return None
            share = float(np.fmax.reduce(error / allowed, initial=share))
    return share


def errors(got: NDArray[Any], expected: NDArray[Any]) -> Bound:
    """None for equal infinities, for two NaNs, and for a subnormal that was flushed."""
    with np.errstate(all="ignore"):
        tiny, wide = float_info(got.dtype).tiny, np.result_type(expected, np.float64)
        got = got.astype(np.result_type(got, np.float32), copy=False)  # narrow floats are slow
        error = np.asarray(np.abs(got - expected.astype(wide, copy=False)))
        if not np.isfinite(error).all():
            error[(got == expected) | (np.isnan(got) & np.isnan(expected))] = 0
        if not got.all():
            error[(got == 0) & (np.abs(expected) < tiny)] = 0
    return error


def number(value: Any) -> str:
    return f"{float(value):.9g}" if is_float(value.dtype) else str(value)


def mismatch_text(name: str, got: NDArray[Any], expected: NDArray[Any], found: Difference) -> str:
    with np.errstate(all="ignore"):
        values = f"got {number(got[found.worst])}, expected {number(expected[found.worst])}"
    if found.allowed is not None and np.isfinite(got[found.worst]):
        values += f" ± {found.allowed:.2g}"
    if found.wrong.sum() == 1:
        return f"{element(name, found.worst)} is wrong: {values}"
    which = "first" if found.allowed is None else "worst"
    example = f"{which} {element(name, found.worst)}: {values}"
    indices = (tuple(map(int, each)) for each in np.argwhere(found.wrong)[: _MORE_VALUES + 1])
    others = [
        f"{element(name, index)}: {number(got[index])} for {number(expected[index])}"
        for index in indices
        if index != found.worst
    ]
    words = f", namely {named}" if (named := pattern(found.wrong)) else ""
    also = ", ".join(others[:_MORE_VALUES])
    return f"{whereabouts(name, found.wrong)} are wrong{words}; {example}; also {also}"
