"""The core instructions on numbers and booleans."""

from shaderkit.sim.decode.builder import Builder, Decoder, Tree, each, flatten, shaped
from shaderkit.sim.exec.alu import FUNCTIONS
from shaderkit.sim.ir.dtypes import BOOL, U8, Signedness, signed, unsigned
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.types import Type


def componentwise(name: str, signedness: Signedness | None = None) -> Decoder:
    signedness = signedness or FUNCTIONS[name].signedness

    def decode(b: Builder, result: Type, *operands: Tree) -> Tree:
        def one(*scalars: Operand) -> Operand:
            dtype = scalars[0].dtype if result.dtype == BOOL else result.dtype
            dtype = signedness(dtype) if signedness else dtype
            viewed = [b.view(x, dtype) for x in scalars]
            answer = b.apply(name, BOOL if result.dtype == BOOL else dtype, *viewed)
            return b.view(answer, result.dtype)

        return each(one, *operands)

    return decode


def _float_to_integer(signedness: Signedness) -> Decoder:
    def decode(b: Builder, result: Type, value: Tree) -> Tree:
        dtype = signedness(result.dtype)
        return each(lambda x: b.view(b.apply("FloatToInteger", dtype, x), result.dtype), value)

    return decode


def _conversion(signedness: Signedness) -> Decoder:
    return lambda b, result, value: each(
        lambda x: b.convert(b.view(x, signedness(x.dtype)), result.dtype), value
    )


def bitcast(b: Builder, result: Type, value: Tree) -> Tree:
    if not isinstance(value, Operand | tuple):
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


def _shift(name: str) -> Decoder:
    def decode(b: Builder, result: Type, base: Tree, count: Tree) -> Tree:
        mask = 8 * result.dtype.itemsize - 1
        count = each(lambda x: b.binary("BitwiseAnd", b.convert(x, result.dtype), mask), count)
        return componentwise(name)(b, result, base, count)

    return decode


def _bit_field(name: str) -> Decoder:
    def decode(b: Builder, result: Type, *operands: Tree) -> Tree:
        span = [b.convert(x, result.dtype) for x in operands[-2:]]
        return componentwise(name)(b, result, *operands[:-2], *span)

    return decode


def _count_bits(b: Builder, result: Type, value: Tree) -> Tree:
    def one(x: Operand) -> Operand:
        return b.convert(b.apply("BitCount", U8, b.view(x, unsigned(x.dtype))), result.dtype)

    return each(one, value)


def _with_overflow(low: str, high: str) -> Decoder:
    return lambda b, result, x, y: tuple(
        componentwise(name, unsigned)(b, part.type, x, y)
        for name, part in zip((low, high), result.fields, strict=True)
    )


def _integer_dot(left: Signedness, right: Signedness, accumulates: bool) -> Decoder:
    def decode(b: Builder, result: Type, x: Tree, y: Tree, *rest: Tree) -> Tree:
        dtype = left(result.dtype)

        def widened(vector: Tree, signedness: Signedness) -> Tree:
            if isinstance(vector, Operand):
                vector = b.split_bits(vector, U8)
            return tuple(b.convert(b.view(v, signedness(v.dtype)), dtype) for v in vector)

        total = b.dot(widened(x, left), widened(y, right))
        if accumulates:
            total = b.binary("AddSaturating", total, b.view(rest[0], dtype))
        return b.view(total, result.dtype)

    return decode


_DOTS = {"SDot": (signed, signed), "UDot": (unsigned, unsigned), "SUDot": (signed, unsigned)}

DECODERS: dict[str, Decoder] = {
    **{name: componentwise(name) for name in FUNCTIONS},
    **{name: _shift(name) for name in FUNCTIONS if name.startswith("Shift")},
    **{name: _bit_field(name) for name in FUNCTIONS if name.startswith("BitField")},
    **{name: _integer_dot(*kinds, False) for name, kinds in _DOTS.items()},
    **{f"{name}AccSat": _integer_dot(*kinds, True) for name, kinds in _DOTS.items()},
    **dict.fromkeys(("VectorTimesScalar", "MatrixTimesScalar"), componentwise("FMul")),
    **dict.fromkeys(("SConvert", "ConvertSToF"), _conversion(signed)),
    **dict.fromkeys(("UConvert", "ConvertUToF"), _conversion(unsigned)),
    "FConvert": _conversion(lambda dtype: dtype),
    "ConvertFToS": _float_to_integer(signed),
    "ConvertFToU": _float_to_integer(unsigned),
    "Bitcast": bitcast,
    "BitCount": _count_bits,
    "IAddCarry": _with_overflow("IAdd", "Carry"),
    "ISubBorrow": _with_overflow("ISub", "Borrow"),
    "UMulExtended": _with_overflow("IMul", "UMulHigh"),
    "SMulExtended": _with_overflow("IMul", "SMulHigh"),
    "Any": lambda b, result, vector: b.reduce("LogicalOr", vector),
    "All": lambda b, result, vector: b.reduce("LogicalAnd", vector),
    "Select": lambda b, result, *operands: b.select(*operands),
}
