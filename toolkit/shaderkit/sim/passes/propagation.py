"""Folds constants, and replaces a register that is assigned once by what it equals."""

import numpy as np

from shaderkit.sim.exec.alu import folded
from shaderkit.sim.ir.nodes import (
    COPY,
    BasicBlock,
    If,
    Node,
    Operand,
    Shader,
    Step,
    assigned_once,
    bodies,
)
from shaderkit.sim.ir.operations import UndefinedIf


def propagate(shader: Shader) -> None:
    _Propagation(assigned_once(shader.body)).run(shader.body)


class _Propagation:
    def __init__(self, single: set[int]) -> None:
        self.single = single
        self.equal: dict[int, Operand] = {}

    def run(self, body: list[Node]) -> None:
        for node in body:
            if isinstance(node, BasicBlock):
                node.steps = [step for step in node.steps if self._keeps(step)]
            elif isinstance(node, If):
                node.condition = self.equal.get(node.condition.key, node.condition)
            for inner in bodies(node):
                self.run(inner)

    def _keeps(self, step: Step) -> bool:
        step.operands = [self.equal.get(x.key, x) for x in step.operands]
        if isinstance(step.op, UndefinedIf) and step.operands[1].value is np.False_:
            step.op, step.operands = COPY, step.operands[:1]
        if not isinstance(step.op, str):
            return True
        if same := folded(step.op, step.operands, step.results[0].dtype) or _trivial(step):
            step.op, step.operands = COPY, (same,)
        result, source = step.results[0], step.operands[0]
        lasting = source.key in self.single or not source.key
        if step.op == COPY and result.key in self.single and lasting:
            self.equal[result.key] = source
            return False
        return True


_NEUTRAL_ON_LEFT: dict[object, int] = {"IAdd": 0, "BitwiseOr": 0, "IMul": 1}
_NEUTRAL_ON_RIGHT = _NEUTRAL_ON_LEFT | {
    "ShiftRightLogical": 0,
    "ShiftRightArithmetic": 0,
    "ShiftLeftLogical": 0,
    "ISub": 0,
    "UDiv": 1,
}


def _trivial(step: Step) -> Operand | None:
    """The operand that a step's result equals."""
    first, last = step.operands[0], step.operands[-1]
    if step.op == "Select" and isinstance(first.value, np.bool_):
        return step.operands[1] if first.value else last
    if step.op == "LogicalAnd" and any(x.value is np.False_ for x in step.operands):
        return first if first.value is np.False_ else last
    if isinstance(last.value, np.integer) and _NEUTRAL_ON_RIGHT.get(step.op) == last.value:
        return first
    if isinstance(first.value, np.integer) and _NEUTRAL_ON_LEFT.get(step.op) == first.value:
        return last
    return None
