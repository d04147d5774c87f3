"""bfloat16 is held as its bits, and computed with as float32."""

from collections.abc import Sequence
from dataclasses import replace

from shaderkit.sim.decode import arithmetic
from shaderkit.sim.decode.builder import Builder, Decoder, Tree, each
from shaderkit.sim.ir.dtypes import F32
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.types import Type

_COMPUTING = {*arithmetic.DECODERS, "Dot"} - {"Bitcast", "Select"}


def widened(b: Builder, value: Tree, type_: Type | None) -> Tree:
    if type_ is None or not type_.bfloat:
        return value
    return each(lambda x: b.apply("FromBFloat16", F32, x), value)


def narrowed(b: Builder, x: Operand, type_: Type) -> Operand:
    if type_.bfloat:
        return b.apply("ToBFloat16", type_.dtype, b.convert(x, F32))
    return b.convert(x, type_.dtype)


def adapted(name: str, decoder: Decoder, types: Sequence[Type | None]) -> Decoder:
    """`types` are those of the instruction's operands."""

    def decode(b: Builder, result: Type, *operands: Tree) -> Tree:
        wide = [widened(b, x, type_) for x, type_ in zip(operands, types, strict=True)]
        if not result.bfloat:
            return decoder(b, result, *wide)
        value = decoder(b, replace(result, dtype=F32), *wide)
        return each(lambda x: narrowed(b, x, result), value)

    return decode if name in _COMPUTING else decoder
