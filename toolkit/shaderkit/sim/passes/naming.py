"""Keeps the name of each variable on its values, which promotion to registers would lose."""

from collections.abc import Iterator

from shaderkit.sim.ir.nodes import Shader, Step, blocks_in
from shaderkit.sim.ir.operations import Named, Store
from shaderkit.sim.ir.types import ARGUMENT

_MOST_SCALARS = 16
"""A larger constant must stay one, to become a table."""


def name_stores(shader: Shader) -> None:
    for block in blocks_in(shader.body):
        block.steps = [new for step in block.steps for new in _named(shader, step)]


def _named(shader: Shader, step: Step) -> Iterator[Step]:
    if isinstance(step.op, Store) and len(step.operands) <= _MOST_SCALARS:
        access, values = step.op.access, []
        variable = access.variable
        is_authors = variable.name not in ("", ARGUMENT)
        if variable.space == "private" and is_authors and not access.axes:
            for offset, value in zip(access.offsets, step.operands, strict=True):
                path = variable.type.path_to(offset, access.dtype.itemsize * (access.length or 1))
                values.append(shader.register(value.dtype))
                yield Step(values[-1:], Named(variable.name, path), (value,), step.line)
            step.operands = values
    yield step
