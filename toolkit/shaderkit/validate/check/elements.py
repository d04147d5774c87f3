"""Saying which elements of a buffer are wrong."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.result import ErrorMap

Mask = NDArray[np.bool_]
_MAP_CELLS = 64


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


def pattern(wrong: Mask) -> str | None:
    """Such as "the odd columns", if exactly those are wrong and it is unlikely to be chance."""
    count = int(wrong.sum())
    if count < 2 or count == wrong.size:
        return None
    nouns = {-1: "column", -2: "row"} if wrong.ndim > 1 else {-1: "element"}
    for axis, noun in nouns.items():
        lines = np.moveaxis(wrong, axis, 0).reshape(wrong.shape[axis], -1)
        hit = np.flatnonzero(lines.any(axis=1)).tolist()
        if lines[hit].all() and (words := _in_words(hit, len(lines), noun)):
            return words
    return None


def _in_words(hit: list[int], length: int, noun: str) -> str | None:
    if len(hit) == 1:
        return {0: f"the first {noun}", length - 1: f"the last {noun}"}.get(hit[0])
    every = list(range(length))
    known = {
        f"the odd {noun}s": every[1::2],
        f"the even {noun}s": every[::2],
        f"every {noun} from {hit[0]} on": every[hit[0] :],
        f"the first {len(hit)} {noun}s": every[: len(hit)],
    }
    return next((words for words, indices in known.items() if indices == hit), None)


def _as_slice(indices: NDArray[np.intp], length: int) -> str:
    start, stop = int(indices[0]), int(indices[-1]) + 1
    step = int(np.gcd.reduce(indices - start))
    if step == 0:
        return str(start)
    if step > 1 and len(indices) > 2:
        return f"{start}:{stop}:{step}"
    return ":" if (start, stop) == (0, length) else f"{start}:{stop}"


def error_map(name: str, wrong: Mask) -> ErrorMap:
    shares = wrong.reshape(-1, wrong.shape[-1] if wrong.ndim else 1).astype(np.float32)
    for axis, length in enumerate(shares.shape):
        edges = np.unique(np.arange(_MAP_CELLS) * length // _MAP_CELLS)
        widths = np.diff(edges, append=length)
        shares = np.add.reduceat(shares, edges, axis) / np.expand_dims(widths, 1 - axis)
    # Rounded up, so that one wrong element in a large cell still shows.
    cells = (np.ceil(shares.astype(np.float64) * 100 - 1e-9) / 100).tolist()
    return ErrorMap(name, wrong.shape, tuple(map(tuple, cells)))
