"""The core instructions on numbers and booleans.

Functions of values use only ufuncs, `astype`, `view` and `select`, which `Undefined` follows.
Where SPIR-V leaves a result open, they do what GPUs commonly do.
"""

import operator
from collections.abc import Callable
from functools import cache, reduce

import numpy as np

from shaderkit.sim.builder import Builder, Lowering, Tree, each, flatten, shaped
from shaderkit.sim.ir import Scalar
from shaderkit.sim.types import Type
from shaderkit.sim.values import BOOL, Dtype, Value, all_bits, select, signed, unsigned

Reading = Callable[[Dtype], Dtype]
"""How an instruction reads its integer operands: `signed` or `unsigned`."""
_DOUBLE = np.dtype(np.float64)


def componentwise(function: Callable[..., Value], reading: Reading | None = None) -> Lowering:
    """Without a `reading`, the operands are read as the result is, or as the first of them."""

    def lower(b: Builder, result: Type, *operands: Tree) -> Tree:
        def one(*scalars: Scalar) -> Scalar:
            dtype = scalars[0].dtype if result.dtype == BOOL else result.dtype
            dtype = reading(dtype) if reading else dtype
            viewed = [b.view(x, dtype) for x in scalars]
            answer = b.apply(function, BOOL if result.dtype == BOOL else dtype, *viewed)
            return b.view(answer, result.dtype)

        return each(one, *operands)

    return lower


def _divide_signed(a: Value, b: Value) -> Value:
    return (a - np.fmod(a, b)) // b


def _modulo_unsigned(a: Value, b: Value) -> Value:
    # numpy divides by a scalar with SIMD, but takes remainders one by one.
    if type(a) is np.ndarray and isinstance(b, np.generic) and b and len(a) > 256:
        return a - a // b * b
    return a % b


def _modulo_float(a: Value, b: Value) -> Value:
    return a - b * np.floor(a / b)


def fused_multiply_add(a: Value, b: Value, c: Value) -> Value:
    wide = a.astype(_DOUBLE)  # a fresh copy, in which a product of two f32 is exact
    if type(a) is type(b) is type(c) is np.ndarray:
        wide *= b
        wide += c
        return wide.astype(a.dtype)
    return (wide * b + c).astype(a.dtype)


def _quantize_to_half(x: Value) -> Value:
    rounded = x.astype(np.float16).astype(x.dtype)
    return select(np.abs(rounded) < 2.0**-14, rounded * 0, rounded)


@cache
def _saturating(dtype: Dtype) -> Callable[[Value], Value]:
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max

    def convert(x: Value) -> Value:
        wide = x.astype(np.float64)
        inside = select(wide > low, wide, (wide == wide) * np.float64(low))
        return select(wide >= high, dtype.type(high), inside.astype(dtype))

    return convert


def _float_to_integer(reading: Reading) -> Lowering:
    def lower(b: Builder, result: Type, value: Tree) -> Tree:
        dtype = reading(result.dtype)
        return each(lambda x: b.view(b.apply(_saturating(dtype), dtype, x), result.dtype), value)

    return lower


def _conversion(reading: Reading) -> Lowering:
    return lambda b, result, value: each(
        lambda x: b.convert(b.view(x, reading(x.dtype)), result.dtype), value
    )


def bitcast(b: Builder, result: Type, value: Tree) -> Tree:
    if not isinstance(value, Scalar | tuple):
        raise b.unsupported("OpBitcast of a pointer")
    sources, dtype = flatten(value), result.dtype
    group = dtype.itemsize // sources[0].dtype.itemsize
    if group == 1:
        leaves = [b.view(x, dtype) for x in sources]
    elif group:
        leaves = [b.join_bits(sources[i : i + group], dtype) for i in range(0, len(sources), group)]
    else:
        leaves = [part for x in sources for part in b.split_bits(x, dtype)]
    return shaped(result, iter(leaves))


def _shift(function: Callable[..., Value], reading: Reading | None) -> Lowering:
    def lower(b: Builder, result: Type, base: Tree, count: Tree) -> Tree:
        mask = 8 * result.dtype.itemsize - 1
        count = each(lambda x: b.binary(operator.and_, b.convert(x, result.dtype), mask), count)
        return componentwise(function, reading)(b, result, base, count)

    return lower


def _insert_bits(base: Value, insert: Value, offset: Value, count: Value) -> Value:
    mask = ~(all_bits(base.dtype) << count) << offset
    return base & ~mask | insert << offset & mask


def _extract_unsigned(base: Value, offset: Value, count: Value) -> Value:
    return base >> offset & ~(all_bits(base.dtype) << count)


def _extract_signed(base: Value, offset: Value, count: Value) -> Value:
    spare = 8 * base.dtype.itemsize - count
    return base >> offset << spare >> spare


def _bit_field(function: Callable[..., Value], reading: Reading) -> Lowering:
    def lower(b: Builder, result: Type, *operands: Tree) -> Tree:
        span = [b.convert(x, result.dtype) for x in operands[-2:]]
        return componentwise(function, reading)(b, result, *operands[:-2], *span)

    return lower


def _reverse_bits(x: Value) -> Value:
    width = 4 * x.dtype.itemsize
    while width:
        mask = all_bits(x.dtype) // x.dtype.type((1 << width) + 1)
        x = (x & mask) << width | x >> width & mask
        width //= 2
    return x


def _count_bits(b: Builder, result: Type, value: Tree) -> Tree:
    def one(x: Scalar) -> Scalar:
        counted = b.apply(np.bitwise_count, np.dtype(np.uint8), b.view(x, unsigned(x.dtype)))
        return b.convert(counted, result.dtype)

    return each(one, value)


def _high_unsigned(a: Value, b: Value) -> Value:
    half = 4 * a.dtype.itemsize
    low = (1 << half) - 1
    middle = (a >> half) * (b & low) + ((a & low) * (b & low) >> half)
    other = (a & low) * (b >> half) + (middle & low)
    return (a >> half) * (b >> half) + (middle >> half) + (other >> half)


def _high_signed(a: Value, b: Value) -> Value:
    top = 8 * a.dtype.itemsize - 1
    return _high_unsigned(a, b) - (a >> top) * b - (b >> top) * a


def _with_overflow(low: Callable[..., Value], high: Callable[..., Value]) -> Lowering:
    return lambda b, result, x, y: tuple(
        componentwise(function, unsigned)(b, part.type, x, y)
        for function, part in zip((low, high), result.fields, strict=True)
    )


def _add_saturating(a: Value, b: Value) -> Value:
    total, limits = a + b, np.iinfo(a.dtype)
    bound = select(b < 0, a.dtype.type(limits.min), a.dtype.type(limits.max))
    return select((total < a) != (b < 0), bound, total)


def _integer_dot(left: Reading, right: Reading, accumulates: bool) -> Lowering:
    def lower(b: Builder, result: Type, x: Tree, y: Tree, *rest: Tree) -> Tree:
        dtype = left(result.dtype)

        def widened(vector: Tree, reading: Reading) -> Tree:
            if isinstance(vector, Scalar):
                vector = b.split_bits(vector, np.dtype(np.uint8))
            return tuple(b.convert(b.view(v, reading(v.dtype)), dtype) for v in vector)

        total = b.dot(widened(x, left), widened(y, right))
        if accumulates:
            total = b.binary(_add_saturating, total, b.view(rest[0], dtype))
        return b.view(total, result.dtype)

    return lower


def _across(function: Callable[..., Value]) -> Lowering:
    return lambda b, result, vector: reduce(lambda x, y: b.binary(function, x, y), flatten(vector))


def choose(b: Builder, condition: Tree, x: Tree, y: Tree) -> Tree:
    return each(lambda c, p, q: b.apply(select, p.dtype, c, p, q), condition, x, y)


def _ordered_unequal(a: Value, b: Value) -> Value:
    return (a < b) | (a > b)


def _negated(function: Callable[..., Value]) -> Callable[..., Value]:
    return lambda a, b: ~function(a, b)


_ORDERS = {
    "LessThan": (operator.lt, operator.ge),
    "LessThanEqual": (operator.le, operator.gt),
    "GreaterThan": (operator.gt, operator.le),
    "GreaterThanEqual": (operator.ge, operator.lt),
}
_PLAIN: dict[str, Callable[..., Value]] = {
    **dict.fromkeys(("IAdd", "FAdd"), operator.add),
    **dict.fromkeys(("ISub", "FSub"), operator.sub),
    **dict.fromkeys(("IMul", "FMul", "VectorTimesScalar", "MatrixTimesScalar"), operator.mul),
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
    "FMod": _modulo_float,
    "FmaKHR": fused_multiply_add,
    "IsNan": np.isnan,
    "IsInf": np.isinf,
    "QuantizeToF16": _quantize_to_half,
}
_DOTS = {"SDot": (signed, signed), "UDot": (unsigned, unsigned), "SUDot": (signed, unsigned)}

LOWERINGS: dict[str, Lowering] = {
    **{name: componentwise(function) for name, function in _PLAIN.items()},
    **{f"U{name}": componentwise(test, unsigned) for name, (test, _) in _ORDERS.items()},
    **{f"S{name}": componentwise(test, signed) for name, (test, _) in _ORDERS.items()},
    **{name: _integer_dot(*readings, False) for name, readings in _DOTS.items()},
    **{f"{name}AccSat": _integer_dot(*readings, True) for name, readings in _DOTS.items()},
    **dict.fromkeys(("SConvert", "ConvertSToF"), _conversion(signed)),
    **dict.fromkeys(("UConvert", "ConvertUToF"), _conversion(unsigned)),
    "FConvert": _conversion(lambda dtype: dtype),
    "ConvertFToS": _float_to_integer(signed),
    "ConvertFToU": _float_to_integer(unsigned),
    "Bitcast": bitcast,
    "UDiv": componentwise(operator.floordiv, unsigned),
    "UMod": componentwise(_modulo_unsigned, unsigned),
    "SDiv": componentwise(_divide_signed, signed),
    "SRem": componentwise(np.fmod, signed),
    "SMod": componentwise(operator.mod, signed),
    "ShiftLeftLogical": _shift(operator.lshift, None),
    "ShiftRightLogical": _shift(operator.rshift, unsigned),
    "ShiftRightArithmetic": _shift(operator.rshift, signed),
    "BitFieldInsert": _bit_field(_insert_bits, unsigned),
    "BitFieldUExtract": _bit_field(_extract_unsigned, unsigned),
    "BitFieldSExtract": _bit_field(_extract_signed, signed),
    "BitReverse": componentwise(_reverse_bits, unsigned),
    "BitCount": _count_bits,
    "IAddCarry": _with_overflow(operator.add, lambda a, b: (a + b < a).astype(a.dtype)),
    "ISubBorrow": _with_overflow(operator.sub, lambda a, b: (a < b).astype(a.dtype)),
    "UMulExtended": _with_overflow(operator.mul, _high_unsigned),
    "SMulExtended": _with_overflow(operator.mul, _high_signed),
    "Any": _across(operator.or_),
    "All": _across(operator.and_),
    "Select": lambda b, result, *operands: choose(b, *operands),
}
