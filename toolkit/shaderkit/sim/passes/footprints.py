"""Prepares code that is to be profiled, before any pass has changed it."""

from dataclasses import replace

from shaderkit.sim.ir.matrices import MatrixAccess
from shaderkit.sim.ir.nodes import COPY, Shader, Step, blocks_in, steps_in
from shaderkit.sim.ir.operations import MemoryOperation, UndefinedIf


def drop_undefined_checks(shader: Shader) -> None:
    """A device computes none of their conditions."""
    for step in steps_in(shader.body):
        if isinstance(step.op, UndefinedIf):
            step.op, step.operands = COPY, step.operands[:1]


def mark_footprints(shader: Shader) -> None:
    """Gives the first step of each access in the source all the scalars of that access."""
    for block in blocks_in(shader.body):
        first: Step | None = None
        for step in block.steps:
            op = step.op
            if not isinstance(op, MemoryOperation):
                continue
            if op.access.variable.space not in ("buffer", "workgroup"):
                continue
            if not (first and _continues(first, step, shader)):
                first = step
            whole = _operation(first)
            footprint = whole.access.footprint + _scalars(op)
            whole.access = replace(whole.access, footprint=footprint)


def _operation(step: Step) -> MemoryOperation:
    assert isinstance(step.op, MemoryOperation)
    return step.op


def _scalars(op: MemoryOperation) -> tuple[tuple[int, int], ...]:
    part = op.part if isinstance(op, MatrixAccess) else 0
    return tuple((offset + part, op.access.dtype.itemsize) for offset in op.access.offsets)


def _continues(first: Step, step: Step, shader: Shader) -> bool:
    """The decoder splits an access by dtype, and glslang splits a store by member."""
    head, op = _operation(first), _operation(step)
    if isinstance(op, MatrixAccess):
        return op.part > 0
    axes = len(op.access.axes)
    is_alike = (
        type(op) is type(head)
        and not op.atomic
        and step.line == first.line
        and op.access.variable is head.access.variable
        and len(head.access.axes) == axes
        and all(a is b for a, b in zip(first.operands[:axes], step.operands, strict=False))
        and set(head.access.footprint).isdisjoint(_scalars(op))
    )
    # glslang loads an index anew for each access that the source spells out.
    shares_index = shader.language == "glsl" and any(x.key for x in step.operands[:axes])
    return is_alike and (op.access.path == head.access.path or shares_index)
