"""What a register holds while a kernel runs, and how undefined bits spread through arithmetic.

A value is a numpy scalar where all running invocations agree, an array with one element for each
of them, or an `Undefined` around either. No value is ever changed in place. A cooperative matrix
may have several rows of such arrays.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from shaderkit.sim.ir.dtypes import Dtype, all_bits, unsigned

LaneData = Any
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

NO_ORIGIN = np.uint64(0)
EXCHANGED = np.uint64(1 << 63)
"""Marks, among the origins, what a compare-and-exchange found. See `identical`."""


class Undefined(NDArrayOperatorsMixin):
    """A value with undefined bits. It acts as an array, so defined values pay nothing.

    `origins` is a set of bits that an observer hands out, to tell where the value stems from.
    """

    __slots__ = ("bits", "origins", "value", "whole")

    def __init__(
        self, value: LaneData, bits: LaneData, origins: LaneData, whole: bool = False
    ) -> None:
        self.value = value
        self.bits = bits
        self.origins = origins
        self.whole = whole
        """Set where each element is known to be undefined in all its bits or in none."""

    @property
    def dtype(self) -> Dtype:
        dtype: Dtype = self.value.dtype
        return dtype

    @property
    def ndim(self) -> int:
        return int(self.value.ndim)

    def __getitem__(self, index: Any) -> LaneData:
        if not self.value.ndim:
            return self
        return with_undefined(self.value[index], self.bits[index], self.origins[index])

    def view(self, dtype: Dtype) -> "Undefined":
        return Undefined(self.value.view(dtype), self.bits, self.origins)

    def astype(self, dtype: Any) -> LaneData:
        value = self.value.astype(dtype)
        if self.dtype.kind in "iu" and value.dtype.kind in "iu":
            bits = self.bits.view(self.dtype).astype(unsigned(value.dtype))
        else:
            bits = smear(self.bits, value.dtype)
        return with_undefined(value, bits, self.origins)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> LaneData:
        result = ufunc(*map(known, inputs), **options)
        carriers = [x for x in inputs if type(x) is Undefined]
        origins = reduce(operator.or_, [x.origins for x in carriers])
        if (
            type(result) is np.ndarray
            and result.dtype.kind == "f"
            and origins.shape == result.shape
        ):
            return Undefined(result, _any_bit(carriers, result.dtype), origins, whole=True)
        if ufunc in (np.equal, np.not_equal) and np.count_nonzero(origins & EXCHANGED):
            return identical(*inputs) == (ufunc is np.equal)
        if isinstance(result, tuple):
            return tuple(with_undefined(r, _any_bit(carriers, r.dtype), origins) for r in result)
        rule = _EXACT_RULES.get(ufunc) if result.dtype.kind != "f" else None
        if rule is None:
            return with_undefined(result, _any_bit(carriers, result.dtype), origins)
        operands = [x if isinstance(x, Undefined) else result.dtype.type(x) for x in inputs]
        return with_undefined(result, rule(*operands), origins)


def unwritten(dtype: Dtype) -> Undefined:
    """What a variable holds before its first store."""
    return Undefined(dtype.type(0), all_bits(dtype), NO_ORIGIN)


def with_undefined(value: LaneData, bits: LaneData, origins: LaneData) -> LaneData:
    if not np.count_nonzero(bits):
        return value
    origins = origins * (bits != 0)
    if value.shape != origins.shape or bits.shape != origins.shape:
        value, bits, origins = map(np.array, np.broadcast_arrays(value, bits, origins))
    return Undefined(value, bits, origins)


def tainted(value: LaneData, origins: LaneData) -> LaneData:
    """The value, made undefined wherever there are `origins`."""
    bits = bits_of(value) | smear(origins, value.dtype)
    return with_undefined(known(value), bits, origins_of(value) | origins)


def rearranged(move: Callable[[LaneData], LaneData], value: LaneData) -> LaneData:
    """Applies a function that only moves elements, such that undefined bits go with them."""
    if type(value) is not Undefined:
        return move(value)
    return Undefined(move(value.value), move(value.bits), move(value.origins))


def known(value: LaneData) -> LaneData:
    return value.value if isinstance(value, Undefined) else value


def bits_of(value: LaneData) -> LaneData:
    return value.bits if isinstance(value, Undefined) else unsigned(value.dtype).type(0)


def origins_of(value: LaneData) -> LaneData:
    return value.origins if isinstance(value, Undefined) else NO_ORIGIN


def identical(a: LaneData, b: LaneData) -> LaneData:
    """A retry loop that fills part of a fresh word compares its unwritten rest with itself."""
    return (known(a) == known(b)) & (bits_of(a) == bits_of(b))


def smear(bits: LaneData, dtype: Dtype) -> LaneData:
    """Every bit of `dtype` where any of `bits` is set."""
    return (bits != 0) * all_bits(dtype)


def _any_bit(carriers: Sequence[Undefined], dtype: Dtype) -> LaneData:
    bits = [x.bits if x.whole and x.dtype == dtype else smear(x.bits, dtype) for x in carriers]
    return reduce(operator.or_, bits)


def _raw(value: LaneData) -> LaneData:
    return known(value).view(unsigned(value.dtype))


def _and_rule(a: LaneData, b: LaneData) -> LaneData:
    return (bits_of(a) | bits_of(b)) & (bits_of(a) | _raw(a)) & (bits_of(b) | _raw(b))


def _or_rule(a: LaneData, b: LaneData) -> LaneData:
    return (bits_of(a) | bits_of(b)) & (bits_of(a) | ~_raw(a)) & (bits_of(b) | ~_raw(b))


def _carry_rule(a: LaneData, b: LaneData) -> LaneData:
    bits = bits_of(a) | bits_of(b)
    return bits | -bits


def _product_rule(a: LaneData, b: LaneData) -> LaneData:
    return _carry_rule(a, b) * ((bits_of(a) | _raw(a)) != 0) * ((bits_of(b) | _raw(b)) != 0)


def _shift_rule(shift: np.ufunc) -> Callable[[LaneData, LaneData], LaneData]:
    def rule(a: LaneData, count: LaneData) -> LaneData:
        moved = shift(bits_of(a).view(a.dtype), known(count)).view(unsigned(a.dtype))
        return moved | smear(bits_of(count), a.dtype)

    return rule


# Kernels fill packed words piece by piece, so these follow single bits.
_EXACT_RULES: dict[np.ufunc, Callable[..., LaneData]] = {
    np.bitwise_and: _and_rule,
    np.bitwise_or: _or_rule,
    np.bitwise_xor: lambda a, b: bits_of(a) | bits_of(b),
    np.invert: bits_of,
    np.add: _carry_rule,
    np.subtract: _carry_rule,
    np.multiply: _product_rule,
    np.left_shift: _shift_rule(np.left_shift),
    np.right_shift: _shift_rule(np.right_shift),
}


def select(condition: LaneData, a: LaneData, b: LaneData) -> LaneData:
    if type(condition) is np.bool_:
        return a if condition else b
    if Undefined not in (type(condition), type(a), type(b)):
        return np.where(condition, a, b)
    chosen = known(condition)
    value = select(chosen, known(a), known(b))
    bits = select(chosen, bits_of(a), bits_of(b)) | smear(bits_of(condition), value.dtype)
    origins = select(chosen, origins_of(a), origins_of(b)) | origins_of(condition)
    return with_undefined(value, bits, origins)


def take(value: LaneData, index: Any) -> LaneData:
    if isinstance(value, np.generic):
        return value
    return value[index] if value.ndim < 2 else value[:, np.atleast_1d(index)]


def spread(value: LaneData, count: int) -> LaneData:
    """The value as an array, also where all invocations agree."""
    if type(value) is np.ndarray:
        return value
    if isinstance(value, Undefined):
        return rearranged(lambda plane: spread(plane, count), value)
    array = np.empty(count, np.intp if type(value) is int else value.dtype)
    array.fill(value)  # a third of the time of `np.full`
    return array


def merge(parts: Sequence[LaneData], places: Sequence[Any], count: int) -> LaneData:
    """One value from parts that cover `count` places. A later part overrides an earlier one."""
    kinds = set(map(type, parts))
    if Undefined in kinds:
        planes = ([plane(part) for part in parts] for plane in (known, bits_of, origins_of))
        return with_undefined(*(merge(plane, places, count) for plane in planes))
    first = parts[0]
    if np.ndarray not in kinds and len({part.tobytes() for part in parts}) == 1:
        return first
    for part in parts:
        if part.ndim == 2:
            whole = np.empty((len(part), count), first.dtype)
            places = [(slice(None), place) for place in places]
            break
    else:
        whole = np.empty(count, first.dtype)
    for part, place in zip(parts, places, strict=True):
        whole[place] = part
    return whole
