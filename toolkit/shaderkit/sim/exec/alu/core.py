"""Arithmetic, comparisons and logic. Where SPIR-V leaves a result open, it is what GPUs give."""

import operator
from collections.abc import Callable

import numpy as np

from shaderkit.sim.exec.alu.entries import table
from shaderkit.sim.exec.values import LaneData, select
from shaderkit.sim.ir.dtypes import F64, signed, unsigned
from shaderkit.sim.ir.nodes import COPY


def _divide_signed(a: LaneData, b: LaneData) -> LaneData:
    return (a - np.fmod(a, b)) // b


def _modulo_unsigned(a: LaneData, b: LaneData) -> LaneData:
    # numpy divides by a scalar with SIMD, but takes remainders one by one.
    if type(a) is np.ndarray and isinstance(b, np.generic) and b and len(a) > 256:
        return a - a // b * b
    return a % b


def fused_multiply_add(a: LaneData, b: LaneData, c: LaneData) -> LaneData:
    wide = a.astype(F64)  # a fresh copy, in which a product of two f32 is exact
    if type(a) is type(b) is type(c) is np.ndarray and a.ndim == b.ndim == c.ndim:
        wide *= b
        wide += c
        return wide.astype(a.dtype)
    return (wide * b + c).astype(a.dtype)


def _quantize_to_half(x: LaneData) -> LaneData:
    rounded = x.astype(np.float16).astype(x.dtype)
    return select(np.abs(rounded) < 2.0**-14, rounded * 0, rounded)


def _high_unsigned(a: LaneData, b: LaneData) -> LaneData:
    half = 4 * a.dtype.itemsize
    low = (1 << half) - 1
    middle = (a >> half) * (b & low) + ((a & low) * (b & low) >> half)
    other = (a & low) * (b >> half) + (middle & low)
    return (a >> half) * (b >> half) + (middle >> half) + (other >> half)


def _high_signed(a: LaneData, b: LaneData) -> LaneData:
    top = 8 * a.dtype.itemsize - 1
    return _high_unsigned(a, b) - (a >> top) * b - (b >> top) * a


def _add_saturating(a: LaneData, b: LaneData) -> LaneData:
    total, limits = a + b, np.iinfo(a.dtype)
    bound = select(b < 0, a.dtype.type(limits.min), a.dtype.type(limits.max))
    return select((total < a) != (b < 0), bound, total)


def _ordered_unequal(a: LaneData, b: LaneData) -> LaneData:
    return (a < b) | (a > b)


def _negated(function: Callable[..., LaneData]) -> Callable[..., LaneData]:
    return lambda a, b: ~function(a, b)


_ORDERS = {
    "LessThan": (operator.lt, operator.ge),
    "LessThanEqual": (operator.le, operator.gt),
    "GreaterThan": (operator.gt, operator.le),
    "GreaterThanEqual": (operator.ge, operator.lt),
}
_AS_TYPED: dict[str, Callable[..., LaneData]] = {
    **dict.fromkeys(("IAdd", "FAdd"), operator.add),
    **dict.fromkeys(("ISub", "FSub"), operator.sub),
    **dict.fromkeys(("IMul", "FMul"), operator.mul),
    **dict.fromkeys(("SNegate", "FNegate"), operator.neg),
    **dict.fromkeys(("BitwiseAnd", "LogicalAnd"), operator.and_),
    **dict.fromkeys(("BitwiseOr", "LogicalOr"), operator.or_),
    **dict.fromkeys(("BitwiseXor", "LogicalNotEqual"), operator.xor),
    **dict.fromkeys(("Not", "LogicalNot"), operator.invert),
    **dict.fromkeys(("IEqual", "LogicalEqual", "FOrdEqual"), operator.eq),
    **dict.fromkeys(("INotEqual", "FUnordNotEqual"), operator.ne),
    **{f"FOrd{name}": test for name, (test, _) in _ORDERS.items()},
    **{f"FUnord{name}": _negated(opposite) for name, (_, opposite) in _ORDERS.items()},
    "FOrdNotEqual": _ordered_unequal,
    "FUnordEqual": _negated(_ordered_unequal),
    "FDiv": operator.truediv,
    "FRem": np.fmod,
    "FMod": lambda a, b: a - b * np.floor(a / b),
    "FmaKHR": fused_multiply_add,
    "IsNan": np.isnan,
    "IsInf": np.isinf,
    "QuantizeToF16": _quantize_to_half,
    "Select": select,
    "MultiplyAdd": lambda a, b, c: a * b + c,
    "MultiplySubtract": lambda a, b, c: a * b - c,
    "SubtractProduct": lambda a, b, c: c - a * b,
    "AddSaturating": _add_saturating,
    COPY: lambda x: x,
}
_UNSIGNED: dict[str, Callable[..., LaneData]] = {
    **{f"U{name}": test for name, (test, _) in _ORDERS.items()},
    "UDiv": operator.floordiv,
    "UMod": _modulo_unsigned,
    "Carry": lambda a, b: (a + b < a).astype(a.dtype),
    "Borrow": lambda a, b: (a < b).astype(a.dtype),
    "UMulHigh": _high_unsigned,
    "SMulHigh": _high_signed,
}
_SIGNED: dict[str, Callable[..., LaneData]] = {
    **{f"S{name}": test for name, (test, _) in _ORDERS.items()},
    "SDiv": _divide_signed,
    "SRem": np.fmod,
    "SMod": operator.mod,
}

FUNCTIONS = table(_AS_TYPED) | table(_UNSIGNED, unsigned) | table(_SIGNED, signed)
