"""Arithmetic that is inexact in the ways that Vulkan and WGSL allow, and that GPUs use."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from shaderkit.model.behaviour import Freedom
from shaderkit.sim.exec.alu import function_of
from shaderkit.sim.exec.alu.core import fused_multiply_add
from shaderkit.sim.exec.values import LaneData, known, select
from shaderkit.sim.ir.dtypes import F16, F32, Dtype
from shaderkit.sim.ir.nodes import Step

ScalarCode = Callable[..., LaneData]
_TINY = {F16: np.finfo(F16).tiny, F32: np.finfo(F32).tiny}


class Use(NamedTuple):
    """All of a step that decides which function it runs."""

    name: str
    source: Dtype
    result: Dtype
    precise: bool
    subnormal_constant: bool


def use_of(step: Step) -> Use:
    assert isinstance(step.op, str)
    source = step.operands[0].dtype
    subnormal = source in _TINY and any(
        x.value is not None and 0 < abs(x.value) < _TINY[source] for x in step.operands
    )
    return Use(step.op, source, step.results[0].dtype, step.precise, subnormal)


def _divide(a: LaneData, b: LaneData) -> LaneData:
    if a.dtype == F16:  # GPUs have one reciprocal unit, of 32 bits
        return _divide(a.astype(F32), b.astype(F32)).astype(F16)
    return a * (1 / b)


def _overflowing(exact: ScalarCode, term: ScalarCode, result: ScalarCode) -> ScalarCode:
    """Only the overflow of the formula: its other errors are within every tolerance."""
    return lambda x: select(np.isinf(term(np.abs(x))), result(x), exact(x))


def _power(x: LaneData, y: LaneData) -> LaneData:
    if x.dtype == F16:
        return _power(x.astype(F32), y.astype(F32)).astype(F16)
    return select(x > 0, np.exp2(y * np.log2(x)), np.power(x, y))


def _infinite(x: LaneData) -> LaneData:
    return x * np.inf


_VARIANTS: dict[Freedom, dict[str, ScalarCode]] = {
    "reciprocal-division": {
        "FDiv": _divide,
        "FMod": lambda a, b: a - b * np.floor(_divide(a, b)),
        "FRem": lambda a, b: a - b * np.trunc(_divide(a, b)),
    },
    "reciprocal-sqrt": {"Sqrt": lambda x: (1 / (1 / np.sqrt(x.astype(F32)))).astype(x.dtype)},
    "from-exponentials": {
        "Tanh": _overflowing(np.tanh, np.exp, lambda x: x * np.nan),
        "Sinh": _overflowing(np.sinh, np.exp, _infinite),
        "Cosh": _overflowing(np.cosh, np.exp, lambda x: _infinite(np.abs(x))),
        "Asinh": _overflowing(np.arcsinh, np.square, _infinite),
        "Acosh": _overflowing(np.arccosh, np.square, _infinite),
        "Pow": _power,
    },
    "fused-products": {
        "MultiplyAdd": fused_multiply_add,
        "MultiplySubtract": lambda a, b, c: fused_multiply_add(a, b, -c),
        "SubtractProduct": lambda a, b, c: fused_multiply_add(-a, b, c),
    },
    "unfused-fma": {"Fma": lambda a, b, c: a * b + c},
    "nan-operand": {
        "FMin": np.minimum,
        "FMax": np.maximum,
        "FClamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    },
    "median-clamp": {
        "FClamp": lambda x, low, high: np.fmax(np.fmin(x, low), np.fmin(np.fmax(x, low), high)),
    },
}
_SHRINKING = {"FMul", "FDiv", "Exp", "Exp2", "Pow", "Ldexp"}
"""In float32, a subnormal comes from these or from a constant. In float16 any result may be one."""
_FLUSHING = {
    *_SHRINKING,
    *("FAdd", "FSub", "MultiplyAdd", "MultiplySubtract", "SubtractProduct", "Fma", "FmaKHR"),
    *("FMin", "FMax", "FClamp", "NMin", "NMax", "NClamp", "FMix"),
}


def _flushed(x: LaneData) -> LaneData:
    if x.dtype not in _TINY:
        return x
    magnitude = known(x).view("u2") & 0x7FFF if x.dtype == F16 else np.abs(known(x))
    small = magnitude < (0x400 if x.dtype == F16 else _TINY[F32])
    return x * ~small if np.count_nonzero(small) else x


@cache
def function_for(use: Use, freedoms: frozenset[Freedom]) -> ScalarCode:
    function = function_of(use.name, use.source, use.result)
    if use.source not in _TINY:
        return function
    for freedom, variants in reversed(_VARIANTS.items()):
        if freedom in freedoms and not (use.precise and freedom == "unfused-fma"):
            function = variants.get(use.name, function)
    if "flushed-subnormals" not in freedoms or use.name not in _FLUSHING:
        return function
    if use.subnormal_constant:
        return lambda *operands: _flushed(function(*map(_flushed, operands)))
    if use.source == F16 or use.name in _SHRINKING:
        return lambda *operands: _flushed(function(*operands))
    return function


@cache
def freedoms_of(use: Use) -> frozenset[Freedom]:
    """Those that change its function."""
    exact = function_for(use, frozenset())
    candidates: list[Freedom] = [*_VARIANTS, "flushed-subnormals"]
    return frozenset(f for f in candidates if function_for(use, frozenset([f])) is not exact)
