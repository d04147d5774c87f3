"""Arrays that round like a device: a reference run on them shows how far its result may move."""

import cmath
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TABLE_LENGTH = 65521
_GLANCE = 4096
_EXACT_STEP = 1 / 64
"""A device gets its multiples exactly, and they may be indices, or the edge of a mask."""

_ROUNDED = {
    *("add", "subtract", "multiply", "divide", "matmul", "square", "reciprocal", "sqrt", "power"),
    *("exp", "exp2", "cosh", "hypot"),
}
_SUMS = {"sum", "mean", "cumsum", "var", "std"}
# Devices bound the absolute error of these, or have to build them from ones that they do.
_ABSOLUTE = {
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
    *("log", "log2", "log10", "log1p", "logaddexp", "expm1"),
    *("tanh", "sinh", "arcsinh", "arccosh", "arctanh"),
}
_ULP_4096 = 2**-11
_ALLOWED: dict[str, Callable[[NDArray[Any]], Any]] = {
    **dict.fromkeys(("sin", "cos"), lambda size: 2**-11),
    **dict.fromkeys(("arcsin", "arccos"), lambda size: np.maximum(6.81e-5, _ULP_4096 * size)),
    **dict.fromkeys(("arctan", "arctan2"), lambda size: _ULP_4096 * size),
    "tan": lambda size: 2**-11 * (1 + size) * np.hypot(1, size),
    "tanh": lambda size: 1e-5,
}
"""The error that Vulkan or WGSL allows a float32 function, given the size of its result, where that
is more than a few units in the last place."""
_RANGES = ("arange", "linspace", "logspace", "geomspace")
_UFUNCS = {"sin": np.sin, "cos": np.cos, "exp": np.exp}
_INTERCEPTED = [
    *((np, name) for name in (*_RANGES, *_UFUNCS)),
    (math, "sin"),
    (math, "cos"),
    (cmath, "exp"),
]


@dataclass
class Noise:
    size: float
    """Relative to each value."""
    rng: np.random.Generator
    coherent: bool = False
    """Equal values move alike, so that ties stay ties."""
    keep_integers: bool = False
    share: float = 1.0
    """Of the input elements that move. Below 1, operations add no noise of their own."""
    allowances: bool = False
    """Functions err by what their specification allows."""
    exact_functions: bool = False
    """Those whose error is absolute have none."""

    def __post_init__(self) -> None:
        self._salt = np.uint64(int(self.rng.integers(1 << 63)) * 2 + 1)

    def on_input(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype.kind != "f":
            return array.view(NoisyArray) if self.share == 1 else array
        if self.share < 1:
            moves = self.rng.random(array.shape) < self.share
            return np.asarray(array * (1 + self.size * moves))
        return self._relative(array, exact=1.0 * self.keep_integers).view(NoisyArray)

    def on_scalar(self, value: Any) -> Any:
        """A device gets a scale or an epsilon rounded too."""
        is_inexact = isinstance(value, float) and not value.is_integer() and self.share == 1
        return float(self._relative(np.array(value), _EXACT_STEP)) if is_inexact else value

    def on_angle(self, angle: NDArray[Any]) -> NDArray[Any]:
        """A device rounds even a whole number, as it reduces it to one turn."""
        return self._relative(angle, exact=0) if self.share == 1 else angle

    @contextmanager
    def active(self) -> Iterator[None]:
        """Angles often grow from no argument, so the functions that make and take them are noisy
        meanwhile, whatever they are called with."""
        exact = [(module, name, getattr(module, name)) for module, name in _INTERCEPTED]
        token = _ACTIVE.set(self)
        for module, name, function in exact:
            setattr(module, name, partial(self._intercept, name, function))
        try:
            yield
        finally:
            for module, name, function in exact:
                setattr(module, name, function)
            _ACTIVE.reset(token)

    def _intercept(self, name: str, function: Any, /, *args: Any, **options: Any) -> Any:
        if _ACTIVE.get(None) is not self or self.share < 1:  # another thread may be calling
            return function(*args, **options)
        if name in _RANGES:
            return _noisy(function(*args, **options))
        if not isinstance(args[0], np.ndarray | np.number | int | float | complex):
            return function(*args, **options)
        return _UFUNCS[name](_noisy(np.asanyarray(args[0])), *args[1:], **options)

    def on_result(self, operation: str, result: Any, operands: Any) -> Any:
        is_complex_exp = operation == "exp" and result.dtype.kind == "c"
        if self.allowances and (allowed := _ALLOWED.get("sin" if is_complex_exp else operation)):
            return result + self._signs(result) * allowed(np.abs(result)) * (
                1 + 1j if is_complex_exp else 1
            )
        if (operation in _ABSOLUTE or is_complex_exp) and not self.exact_functions:
            return result + 2 * self.size * self._signs(result) * np.maximum(1, np.abs(result))
        if operation in ("multiply", "divide") and not all(map(_is_exact, operands)):
            # 1.5 / (2 / 41) only happens to be a multiple of a quarter.
            return self._relative(result, exact=0)
        return self._relative(result, _EXACT_STEP) if operation in _ROUNDED else result

    def on_sum(self, result: Any, terms: NDArray[Any], axis: Any) -> Any:
        """A sum is rounded at the size of its partial sums, however far they then cancel."""
        if not isinstance(axis, int):
            if np.size(result) != 1:
                return result
            terms, axis = terms.reshape(-1), 0
        if _are_whole(terms.flat[:_GLANCE]) and _are_whole(terms):
            return result
        peaks = np.abs(np.cumsum(terms, axis))
        if peaks.size == np.size(result):
            peaks = np.maximum.accumulate(peaks, axis)
        else:
            peaks = peaks.max(axis)
        peaks = np.reshape(peaks, np.shape(result))
        # Most partial sums are under the peak, and each errs by a fifth of a unit on average.
        return result + self.size / 3 * self._signs(peaks) * peaks

    def _relative(self, array: NDArray[Any], exact: float) -> NDArray[Any]:
        """Multiples of `exact` stay as they are."""
        if self.coherent or array.size <= _TABLE_LENGTH:
            return np.asarray(array * _factors(array, self._signs(array) * self.size, exact))
        # The signs repeat, so work on one period at a time, which stays in the cache.
        flat = array.reshape(-1)
        changes = self._signs(flat[:_TABLE_LENGTH]) * self.size
        moved = np.empty(flat.size, np.result_type(flat, changes))
        for start in range(0, flat.size, _TABLE_LENGTH):
            block = flat[start : start + _TABLE_LENGTH]
            factors = _factors(block, changes[: block.size], exact)
            np.multiply(block, factors, out=moved[start : start + _TABLE_LENGTH])
        return moved.reshape(array.shape)

    def _signs(self, array: NDArray[Any]) -> NDArray[np.float64]:
        """About ±1, one for each element."""
        if self.coherent:
            bits = np.array(array.real, np.float64, ndmin=1).view(np.uint64)
            mixed = (bits ^ bits >> np.uint64(29)) * self._salt >> np.uint64(40)
            return _table()[mixed % np.uint64(_TABLE_LENGTH)].reshape(array.shape)
        start = int(self.rng.integers(_TABLE_LENGTH))
        return np.resize(_table()[start : start + min(array.size, _TABLE_LENGTH)], array.shape)


def _factors(array: NDArray[Any], changes: NDArray[np.float64], exact: float) -> Any:
    if exact:
        steps = array * (1 / exact)  # a power of two
        changes = changes * (steps != np.rint(steps))
    return changes + 1


def _are_whole(array: NDArray[Any]) -> bool:
    return np.array_equal(array, np.rint(array))


def _is_exact(operand: Any) -> bool:
    """An array's inexact elements have their noise already, and pass it on."""
    return not isinstance(operand, float) or (operand / _EXACT_STEP).is_integer()


@cache
def _table() -> NDArray[np.float64]:
    rng = np.random.default_rng(0)
    return np.tile(rng.choice([-1, 1], _TABLE_LENGTH) * rng.uniform(0.7, 1.3, _TABLE_LENGTH), 2)


_ACTIVE: ContextVar[Noise] = ContextVar("noise")


class NoisyArray(np.ndarray[Any, np.dtype[Any]]):
    """Adds the active noise to the result of each inexact operation."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        noise = _ACTIVE.get(None)
        if noise and _takes_angle(ufunc, inputs[0]):
            inputs = (noise.on_angle(np.asarray(inputs[0])), *inputs[1:])
        result = getattr(ufunc, method)(*_plain(inputs), **_plain(options))
        if not _is_wide_float(result):
            return options["out"][0] if "out" in options else _noisy(result)
        noisy = noise.on_result(ufunc.__name__, np.asarray(result), inputs) if noise else result
        if noise and ufunc is np.add and method in ("reduce", "accumulate"):
            terms = np.asarray(inputs[0])
            noisy = noise.on_sum(noisy, terms, options.get("axis", 0))
        if "out" in options:
            result[...] = noisy
            return options["out"][0]
        return _noisy(noisy) if np.ndim(result) else np.asarray(noisy)[()]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function.__name__ in _SUMS:  # numpy writes these with ufuncs, which are to be seen
            return super().__array_function__(function, types, args, kwargs)
        return _noisy(function(*_plain(args), **_plain(kwargs)))


def _takes_angle(ufunc: np.ufunc, argument: Any) -> bool:
    name = ufunc.__name__
    return name in ("sin", "cos", "tan") or (name == "exp" and np.iscomplexobj(argument))


def _is_wide_float(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype in (np.float64, np.complex128)


def map_arrays(change: Callable[[NDArray[Any]], Any], value: Any) -> Any:
    """Applies `change` to each array in a nest of plain lists, tuples and dicts."""
    if isinstance(value, np.ndarray):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(map_arrays(change, each) for each in value)
    if type(value) is dict:
        return {key: map_arrays(change, each) for key, each in value.items()}
    return value


def _plain(value: Any) -> Any:
    return map_arrays(lambda a: a.view(np.ndarray) if isinstance(a, NoisyArray) else a, value)


def _noisy(value: Any) -> Any:
    return map_arrays(lambda a: a.view(NoisyArray) if type(a) is np.ndarray else a, value)
