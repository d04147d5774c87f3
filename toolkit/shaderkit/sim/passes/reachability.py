"""Finds the code that a shader's constants leave switched on.

This is conditional constant propagation, with ranges for unsigned integers so that the size of the
workgroup counts among the constants.
"""

from collections import defaultdict
from collections.abc import Callable
from math import prod

import numpy as np

from shaderkit.sim.exec.alu import folded
from shaderkit.sim.ir.dtypes import BOOL, Dtype
from shaderkit.sim.ir.nodes import (
    COPY,
    BasicBlock,
    If,
    Jump,
    LabeledBlock,
    Loop,
    Node,
    Operand,
    Shader,
    Step,
    steps_in,
    walk,
)
from shaderkit.sim.ir.operations import Builtin, ReadRegister, UndefinedIf

Range = tuple[float, float]
"""The least and the greatest value. Only an integer that is not negative may have two."""
Known = dict[int, Range]
"""By register. Where code cannot be reached, there is `None` in its place."""

_TRUE, _FALSE = (1, 1), (0, 0)


def reachable_blocks(shader: Shader) -> set[BasicBlock]:
    analysis = _Analysis(shader)
    with np.errstate(all="ignore"):
        analysis.follow(shader.body, {})
    return analysis.reached


def _deciding(shader: Shader) -> set[int]:
    """The registers that some branch depends on through arithmetic."""
    sources: dict[int, list[int]] = defaultdict(list)
    for step in steps_in(shader.body):
        if isinstance(step.op, str | ReadRegister | UndefinedIf):
            sources[step.results[0].key] += [x.key for x in step.operands]
    pending = [node.condition.key for node in walk(shader.body) if isinstance(node, If)]
    found: set[int] = set()
    while pending:
        if (key := pending.pop()) not in found:
            found.add(key)
            pending += sources[key]
    return found


def _join(one: Known | None, other: Known | None) -> Known | None:
    if one is None or other is None:
        return other if one is None else one
    joined = {}
    for key, (low, high) in one.items():
        if (theirs := other.get(key)) == (low, high):
            joined[key] = low, high
        elif theirs and type(low) is int and min(low, theirs[0]) >= 0:
            joined[key] = min(low, theirs[0]), max(high, theirs[1])
    return joined


class _Analysis:
    def __init__(self, shader: Shader) -> None:
        self.reached: set[BasicBlock] = set()
        self._size = shader.workgroup_size
        self._deciding = _deciding(shader)
        self._at_end: dict[LabeledBlock | None, Known | None] = {}
        self._varying: dict[Loop, set[int]] = defaultdict(set)
        """Kept between visits, so that nested loops do not multiply the rounds."""

    def follow(self, body: list[Node], known: Known | None) -> Known | None:
        for node in body:
            if known is None:
                break
            known = self._node(node, known)
        return known

    def _node(self, node: Node, known: Known) -> Known | None:
        if isinstance(node, BasicBlock):
            self.reached.add(node)
            for step in node.steps:
                self._step(step, known)
            return known
        if isinstance(node, If):
            condition = _range(node.condition, known)
            then = self.follow(node.then, None if condition == _FALSE else dict(known))
            return _join(then, self.follow(node.otherwise, None if condition == _TRUE else known))
        if isinstance(node, Jump):
            self._at_end[node.target] = _join(self._at_end.get(node.target), known)
            return None
        if isinstance(node, LabeledBlock):
            return _join(self.follow(node.body, known), self._at_end.pop(node, None))
        varying = self._varying[node]
        while True:
            known = {key: value for key, value in known.items() if key not in varying}
            again = self.follow(node.body, dict(known))
            changed = [key for key in known if again is not None and again.get(key) != known[key]]
            if not changed:
                return None
            varying.update(changed)

    def _step(self, step: Step, known: Known) -> None:
        for result in step.results:
            if result.key in self._deciding:
                if (found := self._result(step, known)) is None:
                    known.pop(result.key, None)
                else:
                    known[result.key] = found

    def _result(self, step: Step, known: Known) -> Range | None:
        op, dtype = step.op, step.results[0].dtype
        if isinstance(op, Builtin) and op.name.startswith("LocalInvocation"):
            return 0, (self._size[op.axis] if op.name.endswith("Id") else prod(self._size)) - 1
        if op == COPY or isinstance(op, ReadRegister | UndefinedIf):
            return _range(step.operands[0], known)
        if not isinstance(op, str):
            return None
        ranges = [_range(x, known) for x in step.operands]
        if op == "Select" and ranges[0] in (_TRUE, _FALSE):
            return ranges[1 if ranges[0] == _TRUE else 2]
        if all(r and r[0] == r[1] for r in ranges):
            pairs = zip(step.operands, ranges, strict=True)
            operands = [Operand(x.dtype, value=x.dtype.type(r[0])) for x, r in pairs if r]
            return _range(folded(op, operands, dtype) or step.results[0], {})
        if op not in _RULES or not all(r and r[0] >= 0 and type(r[0]) is int for r in ranges):
            return None
        low, high = _RULES[op](*ranges)
        return (
            (int(low), int(high))
            if dtype.kind != "f" and low >= 0 and high <= _top(dtype)
            else None
        )


def _top(dtype: Dtype) -> int:
    return 1 if dtype == BOOL else (1 << 8 * dtype.itemsize - (dtype.kind == "i")) - 1


def _range(x: Operand, known: Known) -> Range | None:
    if x.value is not None:
        number = float(x.value) if x.dtype.kind == "f" else int(x.value)
        return (number, number) if number == number else None
    return known.get(x.key) or ((0, _top(x.dtype)) if x.dtype.kind in "ub" else None)


def _less(a: Range, b: Range) -> Range:
    return a[1] < b[0], a[0] < b[1]


def _negated(test: Range) -> Range:
    return 1 - test[1], 1 - test[0]


def _unequal(a: Range, b: Range) -> Range:
    return a[1] < b[0] or b[1] < a[0], 1


_ORDERS: dict[str, Callable[[Range, Range], Range]] = {
    "LessThan": _less,
    "GreaterThan": lambda a, b: _less(b, a),
    "LessThanEqual": lambda a, b: _negated(_less(b, a)),
    "GreaterThanEqual": lambda a, b: _negated(_less(a, b)),
}
_RULES: dict[str, Callable[..., Range]] = {
    **{kind + name: rule for name, rule in _ORDERS.items() for kind in "US"},
    **dict.fromkeys(("Convert", "Reinterpret"), lambda a: a),
    **dict.fromkeys(("UDiv", "SDiv"), lambda a, b: (a[0] // max(b[1], 1), a[1] // max(b[0], 1))),
    **dict.fromkeys(("UMod", "SMod", "SRem"), lambda a, b: (0, min(a[1], max(b[1] - 1, 0)))),
    **dict.fromkeys(("UMin", "SMin", "LogicalAnd"), lambda a, b: tuple(map(min, a, b))),
    **dict.fromkeys(("UMax", "SMax", "LogicalOr"), lambda a, b: tuple(map(max, a, b))),
    "LogicalNot": _negated,
    "INotEqual": _unequal,
    "IEqual": lambda a, b: _negated(_unequal(a, b)),
    "IAdd": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "IMul": lambda a, b: (a[0] * b[0], a[1] * b[1]),
    "BitwiseAnd": lambda a, b: (0, min(a[1], b[1])),
    "ShiftRightLogical": lambda a, b: (a[0] >> min(b[1], 64), a[1] >> min(b[0], 64)),
}
"""For operands that are integers and not negative."""
