"""The GLSL.std.450 instructions."""

import operator
from collections.abc import Callable
from functools import cache

import numpy as np

from shaderkit.sim.arithmetic import bitcast, choose, componentwise, fused_multiply_add
from shaderkit.sim.builder import Builder, Lowering, Tree, each
from shaderkit.sim.ir import Scalar, constant
from shaderkit.sim.pointers import Pointer, store
from shaderkit.sim.types import Type
from shaderkit.sim.values import Dtype, Value, select, signed, unsigned

_HALF: Dtype = np.dtype(np.float16)
_FLOAT: Dtype = np.dtype(np.float32)
_INT: Dtype = np.dtype(np.int32)


def _clamp(x: Value, low: Value, high: Value) -> Value:
    return np.fmin(np.fmax(x, low), high)


def _power(x: Value, y: Value) -> Value:
    """Undefined for a negative base, though compilers turn a square into a product."""
    result = np.power(x, y)
    return select((x < 0) & (y != 2), result * np.nan, result)


def _smooth_step(low: Value, high: Value, x: Value) -> Value:
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _highest_bit(x: Value) -> Value:
    shift = 1
    while shift < 8 * x.dtype.itemsize:
        x = x | x >> shift
        shift *= 2
    return np.bitwise_count(x).astype(x.dtype) - 1


def _highest_bit_signed(x: Value) -> Value:
    return _highest_bit(select(x < 0, ~x, x))


def _ldexp(b: Builder, result: Type, value: Tree, exponent: Tree) -> Tree:
    return each(lambda x, e: b.binary(np.ldexp, x, b.convert(e, _INT)), value, exponent)


def _split_whole(b: Builder, result: Type, value: Tree) -> Tree:
    whole = each(lambda x: b.apply(np.trunc, x.dtype, x), value)
    return b.subtract(value, whole), whole


def _mantissa(x: Value) -> Value:
    return np.frexp(x)[0]


def _exponent(x: Value) -> Value:
    return np.frexp(x)[1]


def _split_exponent(b: Builder, value: Tree, dtype: Dtype) -> Tree:
    exponent = each(lambda x: b.convert(b.apply(_exponent, _INT, x), dtype), value)
    return each(lambda x: b.apply(_mantissa, x.dtype, x), value), exponent


def _second_through(b: Builder, pointer: Pointer, pair: Tree) -> Tree:
    store(b, pointer, pair[1])
    return pair[0]


@cache
def _to_normalized(dtype: Dtype) -> Callable[[Value], Value]:
    low, scale = -(dtype.kind == "i"), np.iinfo(dtype).max
    return lambda x: np.rint(_clamp(x, low, 1) * scale).astype(dtype)


def _from_normalized(x: Value) -> Value:
    return np.fmax(x.astype(np.float32) / np.iinfo(x.dtype).max, -1)


def _pack(dtype: Dtype) -> Lowering:
    def lower(b: Builder, result: Type, vector: Tree) -> Tree:
        if dtype == _HALF:
            return b.join_bits([b.convert(x, dtype) for x in vector], result.dtype)
        return b.join_bits([b.apply(_to_normalized(dtype), dtype, x) for x in vector], result.dtype)

    return lower


def _unpack(dtype: Dtype) -> Lowering:
    def lower(b: Builder, result: Type, word: Scalar) -> Tree:
        if dtype == _HALF:
            return tuple(b.convert(x, _FLOAT) for x in b.split_bits(word, dtype))
        return tuple(b.apply(_from_normalized, _FLOAT, x) for x in b.split_bits(word, dtype))

    return lower


def _length(b: Builder, result: Type, x: Tree) -> Scalar:
    if isinstance(x, Scalar):
        return b.apply(np.abs, x.dtype, x)
    return b.apply(np.sqrt, result.dtype, b.dot(x, x))


def _cross(b: Builder, result: Type, x: Tree, y: Tree) -> Tree:
    turns = ((1, 2), (2, 0), (0, 1))
    return tuple(b.subtract(b.multiply(x[i], y[j]), b.multiply(y[i], x[j])) for i, j in turns)


def _face_forward(b: Builder, result: Type, normal: Tree, incident: Tree, other: Tree) -> Tree:
    facing = b.compare(operator.lt, b.dot(other, incident), 0)
    return choose(b, facing, normal, b.multiply(normal, -1))


def _reflect(b: Builder, result: Type, incident: Tree, normal: Tree) -> Tree:
    return b.subtract(incident, b.multiply(normal, b.multiply(b.dot(normal, incident), 2)))


def _refraction_square(cosine: Value, eta: Value) -> Value:
    return 1 - eta * eta * (1 - cosine * cosine)


def _refract(b: Builder, result: Type, incident: Tree, normal: Tree, eta: Scalar) -> Tree:
    eta, cosine = b.convert(eta, result.dtype), b.dot(normal, incident)
    square = b.binary(_refraction_square, cosine, eta)
    along = b.add(b.multiply(eta, cosine), b.apply(np.sqrt, result.dtype, square))
    bent = b.subtract(b.multiply(incident, eta), b.multiply(normal, along))
    return choose(b, b.compare(operator.lt, square, 0), constant(result.dtype, 0), bent)


def _cofactor(b: Builder, matrix: Tree, column: int, row: int) -> Tree:
    minor = tuple(c[:row] + c[row + 1 :] for c in matrix[:column] + matrix[column + 1 :])
    determinant = _determinant(b, minor)
    return b.multiply(determinant, -1) if (column + row) % 2 else determinant


def _determinant(b: Builder, matrix: Tree) -> Tree:
    if len(matrix) == 1:
        return matrix[0][0]
    return b.dot(matrix[0], tuple(_cofactor(b, matrix, 0, row) for row in range(len(matrix))))


def _inverse(b: Builder, result: Type, matrix: Tree) -> Tree:
    span = range(len(matrix))
    adjugate = tuple(tuple(_cofactor(b, matrix, row, column) for row in span) for column in span)
    return b.divide(adjugate, _determinant(b, matrix))


_PLAIN: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("Round", "RoundEven"), np.rint),
    **dict.fromkeys(("FMin", "NMin"), np.fmin),
    **dict.fromkeys(("FMax", "NMax"), np.fmax),
    **dict.fromkeys(("FClamp", "NClamp"), _clamp),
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
    "Pow": _power,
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
}
_INTEGER: dict[str, Callable[..., Value]] = {
    "Min": np.minimum,
    "Max": np.maximum,
    "Clamp": _clamp,
}
_PACKED = {
    "Snorm4x8": "int8",
    "Unorm4x8": "uint8",
    "Snorm2x16": "int16",
    "Unorm2x16": "uint16",
    "Half2x16": "float16",
}

LOWERINGS: dict[str, Lowering] = {
    **{name: componentwise(function) for name, function in _PLAIN.items()},
    **{f"U{name}": componentwise(function, unsigned) for name, function in _INTEGER.items()},
    **{f"S{name}": componentwise(function, signed) for name, function in _INTEGER.items()},
    **{f"Pack{name}": _pack(np.dtype(dtype)) for name, dtype in _PACKED.items()},
    **{f"Unpack{name}": _unpack(np.dtype(dtype)) for name, dtype in _PACKED.items()},
    **dict.fromkeys(("PackDouble2x32", "UnpackDouble2x32"), bitcast),
    "SAbs": componentwise(np.abs, signed),
    "SSign": componentwise(np.sign, signed),
    "FindILsb": componentwise(lambda x: _highest_bit(x & -x), unsigned),
    "FindUMsb": componentwise(_highest_bit, unsigned),
    "FindSMsb": componentwise(_highest_bit_signed, signed),
    "Ldexp": _ldexp,
    "ModfStruct": _split_whole,
    "Modf": lambda b, result, x, to: _second_through(b, to, _split_whole(b, result, x)),
    "FrexpStruct": lambda b, result, x: _split_exponent(b, x, result.fields[1].type.dtype),
    "Frexp": lambda b, result, x, to: _second_through(b, to, _split_exponent(b, x, to.type.dtype)),
    "Length": _length,
    "Distance": lambda b, result, x, y: _length(b, result, b.subtract(x, y)),
    "Normalize": lambda b, result, x: b.divide(x, _length(b, result, x)),
    "Cross": _cross,
    "FaceForward": _face_forward,
    "Reflect": _reflect,
    "Refract": _refract,
    "Determinant": lambda b, result, matrix: _determinant(b, matrix),
    "MatrixInverse": _inverse,
}
