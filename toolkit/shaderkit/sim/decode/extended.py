"""The GLSL.std.450 instructions that are more than one scalar function."""

import numpy as np

from shaderkit.sim.decode.arithmetic import bitcast
from shaderkit.sim.decode.builder import Builder, Decoder, Tree, each
from shaderkit.sim.decode.pointers import Pointer, store
from shaderkit.sim.ir.dtypes import F16, F32, I32, Dtype, signed
from shaderkit.sim.ir.nodes import Operand, constant
from shaderkit.sim.ir.types import Type


def _ldexp(b: Builder, result: Type, value: Tree, exponent: Tree) -> Tree:
    def one(x: Operand, e: Operand) -> Operand:
        if e.dtype.itemsize > 4:
            e = b.binary("SMin", b.binary("SMax", b.view(e, signed(e.dtype)), -4096), 4096)
        return b.binary("Ldexp", x, b.convert(e, I32))

    return each(one, value, exponent)


def _split_whole(b: Builder, result: Type, value: Tree) -> Tree:
    whole = each(lambda x: b.apply("Trunc", x.dtype, x), value)
    return b.subtract(value, whole), whole


def _split_exponent(b: Builder, value: Tree, dtype: Dtype) -> Tree:
    exponent = each(lambda x: b.convert(b.apply("Exponent", I32, x), dtype), value)
    return each(lambda x: b.apply("Mantissa", x.dtype, x), value), exponent


def _second_through(b: Builder, pointer: Pointer, pair: Tree) -> Tree:
    store(b, pointer, pair[1])
    return pair[0]


def _pack(dtype: Dtype) -> Decoder:
    def decode(b: Builder, result: Type, vector: Tree) -> Tree:
        if dtype == F16:
            return b.join_bits([b.convert(x, dtype) for x in vector], result.dtype)
        return b.join_bits([b.apply("ToNormalized", dtype, x) for x in vector], result.dtype)

    return decode


def _unpack(dtype: Dtype) -> Decoder:
    def decode(b: Builder, result: Type, word: Operand) -> Tree:
        if dtype == F16:
            return tuple(b.convert(x, F32) for x in b.split_bits(word, dtype))
        return tuple(b.apply("FromNormalized", F32, x) for x in b.split_bits(word, dtype))

    return decode


def _length(b: Builder, result: Type, x: Tree) -> Operand:
    if isinstance(x, Operand):
        return b.apply("FAbs", x.dtype, x)
    return b.apply("Sqrt", result.dtype, b.dot(x, x))


def _cross(b: Builder, result: Type, x: Tree, y: Tree) -> Tree:
    turns = ((1, 2), (2, 0), (0, 1))
    return tuple(b.subtract(b.multiply(x[i], y[j]), b.multiply(y[i], x[j])) for i, j in turns)


def _face_forward(b: Builder, result: Type, normal: Tree, incident: Tree, other: Tree) -> Tree:
    facing = b.compare("FOrdLessThan", b.dot(other, incident), 0)
    return b.select(facing, normal, b.multiply(normal, -1))


def _reflect(b: Builder, result: Type, incident: Tree, normal: Tree) -> Tree:
    return b.subtract(incident, b.multiply(normal, b.multiply(b.dot(normal, incident), 2)))


def _refract(b: Builder, result: Type, incident: Tree, normal: Tree, eta: Operand) -> Tree:
    eta, cosine = b.convert(eta, result.dtype), b.dot(normal, incident)
    square = b.binary("RefractionSquare", cosine, eta)
    along = b.add(b.multiply(eta, cosine), b.apply("Sqrt", result.dtype, square))
    bent = b.subtract(b.multiply(incident, eta), b.multiply(normal, along))
    return b.select(b.compare("FOrdLessThan", square, 0), constant(result.dtype, 0), bent)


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


_PACKED = {
    "Snorm4x8": "int8",
    "Unorm4x8": "uint8",
    "Snorm2x16": "int16",
    "Unorm2x16": "uint16",
    "Half2x16": "float16",
}

DECODERS: dict[str, Decoder] = {
    **{f"Pack{name}": _pack(np.dtype(dtype)) for name, dtype in _PACKED.items()},
    **{f"Unpack{name}": _unpack(np.dtype(dtype)) for name, dtype in _PACKED.items()},
    **dict.fromkeys(("PackDouble2x32", "UnpackDouble2x32"), bitcast),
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
