"""The scalar functions of GLSL.std.450."""

from collections.abc import Callable

import numpy as np

from shaderkit.sim.exec.alu.core import fused_multiply_add
from shaderkit.sim.exec.alu.entries import table
from shaderkit.sim.exec.values import LaneData
from shaderkit.sim.ir.dtypes import signed, unsigned


def clamp(x: LaneData, low: LaneData, high: LaneData) -> LaneData:
    return np.fmin(np.fmax(x, low), high)


def _smooth_step(low: LaneData, high: LaneData, x: LaneData) -> LaneData:
    t = clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


_FLOAT: dict[str, Callable[..., LaneData]] = {
    **dict.fromkeys(("Round", "RoundEven"), np.rint),
    **dict.fromkeys(("FMin", "NMin"), np.fmin),
    **dict.fromkeys(("FMax", "NMax"), np.fmax),
    **dict.fromkeys(("FClamp", "NClamp"), clamp),
    "Trunc": np.trunc,
    "FAbs": np.abs,
    "FSign": np.sign,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Fract": lambda x: x - np.floor(x),
    "Radians": np.radians,
    "Degrees": np.degrees,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tan": np.tan,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Sinh": np.sinh,
    "Cosh": np.cosh,
    "Tanh": np.tanh,
    "Asinh": np.arcsinh,
    "Acosh": np.arccosh,
    "Atanh": np.arctanh,
    "Atan2": np.arctan2,
    "Pow": np.power,
    "Exp": np.exp,
    "Log": np.log,
    "Exp2": np.exp2,
    "Log2": np.log2,
    "Sqrt": np.sqrt,
    "InverseSqrt": lambda x: 1 / np.sqrt(x),
    "FMix": lambda x, y, a: x * (1 - a) + y * a,
    "Step": lambda edge, x: (~(x < edge)).astype(x.dtype),
    "SmoothStep": _smooth_step,
    "Fma": fused_multiply_add,
    "Ldexp": np.ldexp,
    "Mantissa": lambda x: np.frexp(x)[0],
    "Exponent": lambda x: np.frexp(x)[1],
    "RefractionSquare": lambda cosine, eta: 1 - eta * eta * (1 - cosine * cosine),
}
_UNSIGNED: dict[str, Callable[..., LaneData]] = {
    "UMin": np.minimum,
    "UMax": np.maximum,
    "UClamp": clamp,
}
_SIGNED: dict[str, Callable[..., LaneData]] = {
    "SMin": np.minimum,
    "SMax": np.maximum,
    "SClamp": clamp,
    "SAbs": np.abs,
    "SSign": np.sign,
}

FUNCTIONS = table(_FLOAT) | table(_UNSIGNED, unsigned) | table(_SIGNED, signed)
