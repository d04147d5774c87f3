"""Which branches decide whether each step runs, and what each branch could keep from changing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from shaderkit.sim.ir.nodes import (
    BasicBlock,
    If,
    Jump,
    LabeledBlock,
    Loop,
    Node,
    Shader,
    Step,
    assigned_in,
    assigned_once,
    bodies,
    steps_in,
)
from shaderkit.sim.ir.operations import MemoryOperation
from shaderkit.sim.ir.types import Variable

_Exit = tuple[If | None, LabeledBlock | None]
"""The innermost branch around a jump, and the jump's target."""


@dataclass
class Influence:
    registers: set[int] = field(default_factory=set)
    variables: set[Variable] = field(default_factory=set)


class ControlDependence:
    def __init__(self, shader: Shader) -> None:
        self.guards: dict[Step | If, tuple[If, ...]] = {}
        """The nearest only; they have guards of their own."""
        self.influence: dict[If, Influence] = {}
        self._shader, self._single = shader, assigned_once(shader.body)
        self._exits: dict[Node, list[_Exit]] = {}
        self._changes: dict[Node | None, Influence] = {}
        for node in shader.body:
            self._find_exits(node)
        self._mark(shader.body, ())

    def _find_exits(self, node: Node) -> list[_Exit]:
        """The jumps that leave it."""
        exits: list[_Exit] = [(None, node.target)] if isinstance(node, Jump) else []
        for inner in (each for body in bodies(node) for each in body):
            exits += [each for each in self._find_exits(inner) if each[1] is not node]
        if isinstance(node, If):
            skipped = [node, *(target for branch, target in exits if branch is None)]
            parts = list(map(self._changed_in, skipped))
            self.influence[node] = Influence(
                set().union(*(part.registers for part in parts)),
                set().union(*(part.variables for part in parts)),
            )
            exits = [(branch or node, target) for branch, target in exits]
        self._exits[node] = exits
        return exits

    def _changed_in(self, node: Node | None) -> Influence:
        """`None` stands for the whole shader, whose registers do not outlive it."""
        if node not in self._changes:
            body = [node] if node else self._shader.body
            operations = (step.op for step in steps_in(body))
            self._changes[node] = Influence(
                assigned_in(body) - self._single if node else set(),
                {
                    o.access.variable
                    for o in operations
                    if isinstance(o, MemoryOperation) and o.writes
                },
            )
        return self._changes[node]

    def _mark(self, body: Sequence[Node], guards: tuple[If, ...]) -> None:
        for node in body:
            leaving = tuple(dict.fromkeys(branch for branch, _ in self._exits[node] if branch))
            if isinstance(node, BasicBlock):
                self.guards.update(dict.fromkeys(node.steps, guards))
            elif isinstance(node, If):
                self.guards[node] = guards
            for inner in bodies(node):
                around = (*leaving, *guards) if isinstance(node, Loop) else guards
                self._mark(inner, (node,) if isinstance(node, If) else around)
            guards = leaving or guards
