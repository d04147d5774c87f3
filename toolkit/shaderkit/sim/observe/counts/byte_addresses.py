"""Joins the scalars into which Slang splits a `ByteAddressBuffer`'s `Load4` and its kin."""

from shaderkit.sim.ir.nodes import Operand, Shader, Step, assigned_once, blocks_in, steps_in
from shaderkit.sim.ir.operations import MemoryOperation

Footprint = tuple[tuple[int, int], ...]
"""As `MemoryPath.footprint`."""


def joined_words(shader: Shader) -> dict[MemoryOperation, Footprint]:
    """The first of a line's accesses at constant offsets from one address stands for them all."""
    if shader.language not in ("slang", "hlsl"):
        return {}
    single = assigned_once(shader.body)
    makers = {x: step for step in steps_in(shader.body) for x in step.results if x.key in single}
    joined: dict[MemoryOperation, Footprint] = {}
    for block in blocks_in(shader.body):
        firsts: dict[object, tuple[MemoryOperation, int]] = {}
        for step in block.steps:
            op = step.op
            if not isinstance(op, MemoryOperation) or op.atomic or not op.access.footprint:
                continue
            if address := _byte_address(step, op, makers):
                key = step.line, op.access.variable.binding, op.writes, address[0]
                first, start = firsts.setdefault(key, (op, address[1]))
                own = tuple((at + address[1] - start, size) for at, size in op.access.footprint)
                if set(own).isdisjoint(joined.get(first, ())):
                    joined[op] = ()
                    joined[first] += own
    return joined


def _byte_address(
    step: Step, op: MemoryOperation, makers: dict[Operand, Step]
) -> tuple[Operand, int] | None:
    """A base and an offset, if its index is their sum over the size of an element."""
    access = op.access
    if len(access.axes) != 1 or not access.variable.binding:
        return None
    division = makers.get(step.operands[0])
    if not division or division.op != "UDiv" or division.operands[1].value != access.axes[0].stride:
        return None
    base, offset = division.operands[0], 0
    while (sum_ := makers.get(base)) and sum_.op == "IAdd" and sum_.operands[1].value is not None:
        base, offset = sum_.operands[0], offset + int(sum_.operands[1].value)
    return base, offset
