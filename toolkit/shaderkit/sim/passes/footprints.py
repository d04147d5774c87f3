"""Prepares code that is to be profiled, before any pass has changed it."""

from dataclasses import replace
from itertools import zip_longest
from operator import is_

from shaderkit.sim.ir.matrices import MatrixAccess
from shaderkit.sim.ir.nodes import COPY, Shader, Step, blocks_in, steps_in
from shaderkit.sim.ir.operations import MemoryOperation, UndefinedIf
from shaderkit.sim.ir.types import Variable


def drop_undefined_checks(shader: Shader) -> None:
    """A device computes none of their conditions."""
    for step in steps_in(shader.body):
        if isinstance(step.op, UndefinedIf):
            step.op, step.operands = COPY, step.operands[:1]


def mark_footprints(shader: Shader) -> None:
    """Gives the first step of each access in the source all the scalars of that access."""
    for block in blocks_in(shader.body):
        firsts: dict[tuple[Variable, type], Step] = {}
        for step in block.steps:
            op = step.op
            if not isinstance(op, MemoryOperation):
                continue
            scalars, key = _scalars(step, shader), (op.access.variable, type(op))
            if not scalars or op.access.variable.space not in ("buffer", "workgroup"):
                continue
            if key not in firsts or not _continues(firsts[key], step, shader):
                firsts[key] = step
            whole = _operation(firsts[key])
            whole.access = replace(whole.access, footprint=whole.access.footprint + scalars)


def _operation(step: Step) -> MemoryOperation:
    assert isinstance(step.op, MemoryOperation)
    return step.op


def _scalars(step: Step, shader: Shader) -> tuple[tuple[int, int], ...]:
    op = _operation(step)
    part = op.part if isinstance(op, MatrixAccess) else 0
    return tuple(
        (offset + part, op.access.dtype.itemsize)
        for offset, result in zip_longest(op.access.offsets, step.results)
        if result not in shader.swizzled_away
    )


def _continues(first: Step, step: Step, shader: Shader) -> bool:
    """The decoder splits an access by dtype, and compilers split one by member."""
    op = _operation(step)
    if isinstance(op, MatrixAccess):
        return op.part > 0
    head, access = _operation(first).access, op.access
    indices = step.operands[: len(access.axes)]
    is_alike = (
        not op.atomic
        and step.line == first.line
        and len(head.axes) == len(indices)
        and all(map(is_, first.operands, indices))
        and set(head.footprint).isdisjoint(_scalars(step, shader))
    )
    if not is_alike or access.path == head.path:
        return is_alike
    # For each access that the source spells out, glslang loads the index anew and Slang applies it.
    if shader.language == "glsl":
        return any(index.key for index in indices)
    return shader.language != "wgsl" and bool(indices) and access.axes[-1] is head.axes[-1]
