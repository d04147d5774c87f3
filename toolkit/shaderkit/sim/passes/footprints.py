"""Prepares code that is to be profiled, before any pass has changed it."""

from dataclasses import replace
from itertools import zip_longest
from operator import is_

from shaderkit.sim.ir.matrices import MatrixAccess
from shaderkit.sim.ir.nodes import COPY, If, Operand, Shader, Step, blocks_in, steps_in, walk
from shaderkit.sim.ir.operations import Load, MemoryOperation, Store, UndefinedIf
from shaderkit.sim.ir.types import Variable


def drop_undefined_checks(shader: Shader) -> None:
    """A device computes none of their conditions."""
    for step in steps_in(shader.body):
        if isinstance(step.op, UndefinedIf):
            step.op, step.operands = COPY, step.operands[:1]


def mark_footprints(shader: Shader) -> None:
    """Gives the first step of each access in the source all the scalars of that access."""
    source = _SourceAccesses(shader)
    for block in blocks_in(shader.body):
        firsts: dict[tuple[Variable, type], Step] = {}
        for step in block.steps:
            op = step.op
            if not isinstance(op, MemoryOperation):
                continue
            scalars, key = source.scalars(step), (op.access.variable, type(op))
            if not scalars or op.access.variable.space not in ("buffer", "workgroup"):
                continue
            if key not in firsts or not source.continues(firsts[key], step):
                firsts[key] = step
            whole = _operation(firsts[key])
            whole.access = replace(whole.access, footprint=whole.access.footprint + scalars)


def _operation(step: Step) -> MemoryOperation:
    assert isinstance(step.op, MemoryOperation)
    return step.op


class _SourceAccesses:
    """Undoes what the compilers and the decoder made of them."""

    def __init__(self, shader: Shader) -> None:
        self._language = shader.language
        self._not_asked = set(shader.swizzled_away)
        self._copied: set[Operand] = set()
        """Slang copies a struct to a variable, member by member, even to take only one."""
        if shader.language in ("slang", "hlsl"):
            self._find_copies(shader)

    def _find_copies(self, shader: Shader) -> None:
        steps = list(steps_in(shader.body))
        read = {step.op.access.variable for step in steps if isinstance(step.op, Load)}
        used = {node.condition for node in walk(shader.body) if isinstance(node, If)}
        for step in steps:
            if isinstance(op := step.op, Store) and op.access.variable.space == "private":
                self._copied.update(step.operands)
                if op.access.variable not in read:
                    continue
            used.update(step.operands)
        self._not_asked |= self._copied - used

    def scalars(self, step: Step) -> tuple[tuple[int, int], ...]:
        op = _operation(step)
        part = op.part if isinstance(op, MatrixAccess) else 0
        return tuple(
            (offset + part, op.access.dtype.itemsize)
            for offset, result in zip_longest(op.access.offsets, step.results)
            if result not in self._not_asked
        )

    def continues(self, first: Step, step: Step) -> bool:
        op = _operation(step)
        if isinstance(op, MatrixAccess):
            return op.part > 0
        head, access = _operation(first).access, op.access
        indices = step.operands[: len(access.axes)]
        if not (
            not op.atomic
            and step.line == first.line
            and len(head.axes) == len(indices)
            and all(map(is_, first.operands, indices))
            and set(head.footprint).isdisjoint(self.scalars(step))
        ):
            return False
        if access.path == head.path and access.dtype != head.dtype:  # the decoder's own split
            return True
        if self._language == "glsl":  # it loads the index anew for each access in the source
            return any(index.key for index in indices)
        shares_pointer = bool(indices) and access.axes[-1] is head.axes[-1]
        is_copy = self._copied.issuperset(step.results)
        return self._language != "wgsl" and shares_pointer and is_copy
