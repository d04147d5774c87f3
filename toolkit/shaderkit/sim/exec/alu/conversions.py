"""The operations that depend on the type of their result."""

from collections.abc import Callable
from functools import cache

import numpy as np

from shaderkit.sim.exec.alu.extended import clamp
from shaderkit.sim.exec.values import LaneData, select
from shaderkit.sim.ir.dtypes import F32, U32, Dtype

Conversion = Callable[[LaneData], LaneData]


@cache
def _by_value(source: Dtype, dtype: Dtype) -> Conversion:
    """Integers wrap."""
    scalar = dtype.type
    return lambda value: scalar(value) if isinstance(value, np.generic) else value.astype(dtype)


@cache
def _by_bits(source: Dtype, dtype: Dtype) -> Conversion:
    if "f" in (source.kind, dtype.kind):
        return lambda value: value.view(dtype)
    scalar = dtype.type  # quicker than a scalar's `view`
    return lambda value: scalar(value) if isinstance(value, np.generic) else value.view(dtype)


@cache
def _saturating(source: Dtype, dtype: Dtype) -> Conversion:
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max

    def convert(x: LaneData) -> LaneData:
        wide = x.astype(np.float64)
        inside = select(wide > low, wide, (wide == wide) * np.float64(low))
        return select(wide >= high, dtype.type(high), inside.astype(dtype))

    return convert


@cache
def _to_normalized(source: Dtype, dtype: Dtype) -> Conversion:
    low, scale = -(dtype.kind == "i"), np.iinfo(dtype).max
    return lambda x: np.rint(clamp(x, low, 1) * scale).astype(dtype)


@cache
def _from_normalized(source: Dtype, dtype: Dtype) -> Conversion:
    scale = np.iinfo(source).max
    return lambda x: np.fmax(x.astype(dtype) / scale, -1)


def _to_bfloat16(x: LaneData) -> LaneData:
    """To the nearest even. A NaN stays one."""
    bits = x.view(U32)
    rounded = select(np.isnan(x), bits | 1 << 22, bits + (bits >> 16 & 1) + 0x7FFF)
    return (rounded >> 16).astype(np.uint16)


def _from_bfloat16(bits: LaneData) -> LaneData:
    return (bits.astype(U32) << 16).view(F32)


CONVERSIONS: dict[str, Callable[[Dtype, Dtype], Conversion]] = {
    "Convert": _by_value,
    "Reinterpret": _by_bits,
    "FloatToInteger": _saturating,
    "ToNormalized": _to_normalized,
    "FromNormalized": _from_normalized,
    "ToBFloat16": lambda source, dtype: _to_bfloat16,
    "FromBFloat16": lambda source, dtype: _from_bfloat16,
}
