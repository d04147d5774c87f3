"""Cuts a loop down to the part that decides when it ends."""

from collections.abc import Mapping
from dataclasses import dataclass

from shaderkit.sim.access import Load, MemoryEffect
from shaderkit.sim.control import Runner, runner
from shaderkit.sim.ir import Block, Code, If, Jump, Loop, Node, Step, assigned_in, steps_in, walk
from shaderkit.sim.optimize import mark_live
from shaderkit.sim.types import Variable

Memories = Mapping[Variable, frozenset[int]]


@dataclass(frozen=True)
class Core:
    """What decides when a loop ends."""

    registers: list[int]
    """Those that are carried from trip to trip."""
    inputs: list[int]
    """Those and the registers that it only reads."""
    variables: list[Variable]
    counting: Runner | None
    """One trip, if it takes only arithmetic and reads."""


class _Slice:
    """A copy of a loop's body with only what leads to its exits, which become returns."""

    def __init__(self, loop: Loop, memories: Memories) -> None:
        self.needed: set[int | Variable | Loop] = set()
        """Registers, variables and inner loops."""
        self._memories = memories
        self._memories_read: set[int] = set()
        self._twins: dict[Block | None, tuple[Block, int]] = {}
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
        if isinstance(node, Code):
            steps = [step for step in reversed(node.steps) if self._wants(step)]
            return Code(steps[::-1]) if steps else None
        if isinstance(node, Jump):
            target, kept = self._twins.get(node.target, (None, -1))
            return Jump(target) if self._kept > kept else None
        if isinstance(node, If):
            otherwise, then = self._cut(node.otherwise), self._cut(node.then)
            if not then and not otherwise:
                return None
            self.needed.add(node.condition.key)
            return If(node.condition, then, otherwise)
        if isinstance(node, Block):
            self._twins[node] = (block := Block()), self._kept
            block.body = self._cut(node.body)
            return block if block.body else None
        self._kept += node in self.needed  # a jump out of it skips its later trips
        if body := self._cut(node.body):
            self.needed.add(node)
            return Loop(body, node.location)
        return None

    def _wants(self, step: Step) -> bool:
        action = step.action
        wanted = any(result.key in self.needed for result in step.results)
        if isinstance(action, MemoryEffect) and not step.pure:
            memories = self._memories[action.access.variable]
            wanted |= action.writes and not memories.isdisjoint(self._memories_read)
            if wanted:
                self.needed.add(action.access.variable)
                self._memories_read |= memories
        if wanted:
            self.needed.update(operand.key for operand in step.operands)
        return wanted


def _leaves_no_trace(step: Step) -> bool:
    is_load = isinstance(step.action, Load) and step.action.access.variable.space != "private"
    return step.pure or is_load


def core_of(loop: Loop, memories: Memories) -> Core:
    cut = _Slice(loop, memories)
    inputs = sorted(loop.live & cut.needed)
    registers = sorted(assigned_in(cut.body).intersection(inputs))
    variables = [variable for variable in memories if variable in cut.needed]
    nested = any(isinstance(node, Loop) for node in walk(cut.body))
    if nested or not all(map(_leaves_no_trace, steps_in(cut.body))):
        return Core(registers, inputs, variables, None)
    mark_live([Loop(cut.body, None, frozenset(registers))])
    return Core(registers, inputs, variables, runner(cut.body))
