"""The numbers that `Case.random` gives."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.errors import SpecError
from shaderkit.model.floats import float_info, is_float
from shaderkit.spec.arguments import reject

Floats = NDArray[np.floating[Any]]
Generator = np.random.Generator

_BLOCK = 1 << 15
"""Elements at a time, so that temporaries stay in the cache."""


def _ties(normal: Floats, rng: Generator) -> Floats:
    return normal[:3][rng.integers(0, min(3, normal.size), normal.size)]


def _zero_runs(normal: Floats, rng: Generator) -> Floats:
    # Runs from a few elements to many blocks, so that whole rows and tiles come out zero too.
    length = max(1, round(normal.size ** rng.uniform(0.3, 0.9)))
    zeroed = rng.random(-(-normal.size // length)) < 0.5
    zeroed[rng.integers(zeroed.size)] = True
    return np.where(np.repeat(zeroed, length)[: normal.size], 0, normal)


def _outliers(normal: Floats, rng: Generator) -> Floats:
    normal[rng.integers(0, normal.size, 1 + normal.size.bit_length() // 3)] *= 1000
    return normal


_HARD: dict[str, Callable[[Floats, Generator], Floats]] = {
    "large": lambda normal, _: normal * 300,
    "tiny": lambda normal, _: normal * 1e-4,
    "negative": lambda normal, _: -np.abs(normal),
    "ties": _ties,
    "zeros": _zero_runs,
    "outliers": _outliers,
}

ROUND = 2 * len(_HARD)
"""So many seeds in a row, from a multiple of it, give each `random` call every class."""
_CLASSES = _HARD | {"far negative": lambda normal, _: -110 - 300 * np.abs(normal)}
"""Below -104, `exp` is 0 in float32."""
HUGE_CLASSES = frozenset({"large", "outliers", "far negative"})


FAR_NEGATIVE = 10**10
"""Seeds from here on give that class, and integers at their edges. Those below keep the values
that they have always had."""


def nth_seed(number: int) -> int:
    """One of each round's ordinary seeds gives way to a far negative one."""
    return number + FAR_NEGATIVE * (number % ROUND == 6)


def is_ordinary(seed: int) -> bool:
    return seed % 2 == 0 and seed < FAR_NEGATIVE


def value_class(seed: int, position: int) -> str:
    if is_ordinary(seed):
        return "normal"
    if seed >= FAR_NEGATIVE:
        # Every other round, only the first array: the product of two would be positive.
        return "far negative" if position == 1 or seed // ROUND % 2 else "normal"
    round_number, turn = divmod(seed, ROUND)
    return _order(round_number, position)[turn // 2]


@lru_cache(maxsize=256)
def _order(round_number: int, position: int) -> list[str]:
    return list(np.random.default_rng([round_number, position, 2]).permutation(list(_HARD)))


@contextmanager
def seeded_globally(seed: int) -> Iterator[None]:
    """So that a case replays even if its spec uses `random` or `np.random` directly."""
    python, numpy = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def draw(
    seed: int, position: int, count: int, dtype: np.dtype[Any], low: Any, high: Any
) -> NDArray[Any]:
    """The flat values of a case's `position`th `random` call."""
    for name, bound in (("low", low), ("high", high)):
        if bound is not None and (not isinstance(bound, Real) or bound != bound):
            reject(name, bound, "a number")
    rng = np.random.default_rng([seed, position, 1])
    if dtype.kind in "biu":
        return _integers(rng, count, dtype, low, high, has_edges=seed >= FAR_NEGATIVE)
    if not is_float(dtype):
        reject("dtype", str(dtype), "a float or integer type")
    if low is not None and high is not None and low > high:
        raise SpecError(f"low={low} is above high={high}")
    values: Floats = rng.standard_normal(count, np.float64 if dtype.itemsize > 4 else np.float32)
    if count and (name := value_class(seed, position)) != "normal":
        values = _CLASSES[name](values, rng)
    values = values.astype(dtype, copy=False)
    tiny = float_info(dtype).tiny
    for start in range(0, count, _BLOCK):
        block = values[start : start + _BLOCK]
        sizes = np.abs(block.astype(np.result_type(dtype, np.float32), copy=False))
        subnormal = (sizes < tiny) & (sizes != 0)
        block[subnormal] = np.copysign(tiny, block[subnormal])
    if low is not None or high is not None:
        values[:] = np.clip(values, _inside(low, dtype, 1), _inside(high, dtype, -1))
    return values


def has_specials(seed: int) -> bool:
    """A third of the cases, ordinary and hard alike."""
    return seed % 3 == 2


def add_specials(seed: int, position: int, array: Floats, specials: Sequence[float]) -> None:
    """Replaces a few elements, a run in each of some rows, or whole rows."""
    rng = np.random.default_rng([seed, position, 3])
    rows = array.reshape(-1, array.shape[-1] if array.ndim else 1)
    turn, (count, length) = seed // 3 % 4, rows.shape
    for special in specials if turn else [specials[seed // ROUND % len(specials)]]:
        chosen = rng.integers(0, count, 1 + count // 4)
        if turn < 2:
            rows[chosen[:, None], rng.integers(0, length, (len(chosen), 1 + 2 * turn))] = special
        elif turn == 2:
            for row, cut in zip(chosen, rng.integers(1, max(2, length), len(chosen)), strict=True):
                rows[row, slice(cut) if rng.random() < 0.5 else slice(cut, None)] = special
        else:
            rows[chosen] = special


def _inside(bound: float | None, dtype: np.dtype[Any], inward: int) -> Any:
    """A bound in `dtype`, rounded so that it stays within the range."""
    if bound is None:
        return None
    largest = float(float_info(dtype).max)
    rounded = dtype.type(min(max(bound, -largest), largest))
    if (float(rounded) - bound) * inward < 0:
        return np.nextafter(rounded, dtype.type(inward * largest))
    return rounded


def _integers(
    rng: Generator, count: int, dtype: np.dtype[Any], low: Any, high: Any, *, has_edges: bool
) -> NDArray[Any]:
    first, last = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    start = first if low is None else low
    stop = last + 1 if high is None else high
    if not count:
        return np.empty(0, dtype)
    if not first <= start < stop <= last + 1:
        raise SpecError(f"low={start}, high={stop} is no range [low, high) of {dtype} values")
    values = rng.integers(int(start), int(stop), count, dtype)
    if has_edges:
        # Each once at most, since a spec may count on random keys to differ.
        edges = dict.fromkeys((0, int(start), int(stop) - 1, -1))
        absent = [each for each in edges if start <= each < stop and each not in values][:count]
        values[rng.choice(count, len(absent), replace=False)] = absent
    return values
