"""Cuts a loop down to the part that decides when it ends."""

from collections.abc import Mapping
from dataclasses import dataclass

from shaderkit.sim.ir.nodes import (
    BasicBlock,
    If,
    Jump,
    LabeledBlock,
    Loop,
    Node,
    Step,
    assigned_in,
    steps_in,
    walk,
)
from shaderkit.sim.ir.operations import Load, MemoryOperation
from shaderkit.sim.ir.types import Variable
from shaderkit.sim.passes.liveness import mark_live

Memories = Mapping[Variable, frozenset[int]]
"""Numbers for the memories behind each variable, which tell the variables that alias."""


@dataclass(frozen=True)
class ExitSlice:
    """What decides when a loop ends."""

    registers: list[int]
    """Those that are carried from trip to trip."""
    inputs: list[int]
    """Those and the registers that it only reads."""
    variables: list[Variable]
    trip: list[Node] | None
    """One trip, if it takes only arithmetic and reads."""


class _StaticSlice:
    """A copy of a loop's body with only what leads to its exits, which become returns."""

    def __init__(self, loop: Loop, memories: Memories) -> None:
        self.needed: set[int | Variable | Loop] = set()
        """Registers, variables and inner loops."""
        self._memories = memories
        self._memories_read: set[int] = set()
        self._twins: dict[LabeledBlock | None, tuple[LabeledBlock, int]] = {}
        """With how much had been kept when the walk, going backward, passed the block's end."""
        self._kept = 0
        size = -1
        while size < len(self.needed):
            size = len(self.needed)
            self.body = self._cut(loop.body)

    def _cut(self, body: list[Node]) -> list[Node]:
        kept: list[Node] = []
        for node in reversed(body):
            if twin := self._twin(node):
                kept.append(twin)
                self._kept += 1
        return kept[::-1]

    def _twin(self, node: Node) -> Node | None:
        if isinstance(node, BasicBlock):
            steps = [step for step in reversed(node.steps) if self._wants(step)]
            return BasicBlock(steps[::-1]) if steps else None
        if isinstance(node, Jump):
            target, kept = self._twins.get(node.target, (None, -1))
            return Jump(target, node.line) if self._kept > kept else None
        if isinstance(node, If):
            otherwise, then = self._cut(node.otherwise), self._cut(node.then)
            if not then and not otherwise:
                return None
            self.needed.add(node.condition.key)
            return If(node.condition, then, otherwise, node.line)
        if isinstance(node, LabeledBlock):
            self._twins[node] = (block := LabeledBlock(node.line)), self._kept
            block.body = self._cut(node.body)
            return block if block.body else None
        self._kept += node in self.needed  # a jump out of it skips its later trips
        if body := self._cut(node.body):
            self.needed.add(node)
            return Loop(body, node.line)
        return None

    def _wants(self, step: Step) -> bool:
        op = step.op
        wanted = any(result.key in self.needed for result in step.results)
        if isinstance(op, MemoryOperation) and not step.pure:
            memories = self._memories[op.access.variable]
            wanted |= op.writes and not memories.isdisjoint(self._memories_read)
            if wanted:
                self.needed.add(op.access.variable)
                self._memories_read |= memories
        if wanted:
            self.needed.update(operand.key for operand in step.operands)
        return wanted


def _leaves_no_trace(step: Step) -> bool:
    is_load = isinstance(step.op, Load) and step.op.access.variable.space != "private"
    return step.pure or is_load


def exit_slice(loop: Loop, memories: Memories) -> ExitSlice:
    cut = _StaticSlice(loop, memories)
    inputs = sorted(loop.live & cut.needed)
    registers = sorted(assigned_in(cut.body).intersection(inputs))
    variables = [variable for variable in memories if variable in cut.needed]
    nested = any(isinstance(node, Loop) for node in walk(cut.body))
    if nested or not all(map(_leaves_no_trace, steps_in(cut.body))):
        return ExitSlice(registers, inputs, variables, None)
    mark_live([Loop(cut.body, None, frozenset(registers))])
    return ExitSlice(registers, inputs, variables, cut.body)
