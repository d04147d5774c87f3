"""Passes that cut the number of numpy calls. None drops an access that could be a fault."""

import operator
from collections import Counter
from collections.abc import Iterable
from itertools import compress

import numpy as np

from shaderkit.sim.builder import folded
from shaderkit.sim.ir import (
    Block,
    Code,
    Effect,
    If,
    Jump,
    Loop,
    Node,
    Scalar,
    Step,
    assigned_in,
    bodies,
    copy,
    steps_in,
    walk,
)
from shaderkit.sim.values import select


def optimize(body: list[Node]) -> list[Node]:
    body = _tidy(body, frozenset([None]))
    assignments = Counter(result.key for step in steps_in(body) for result in step.results)
    single = {key for key, count in assignments.items() if count == 1}
    _Propagation(single).run(body)
    body = _tidy(body, frozenset([None]))
    _hoist(body, single)
    body = _tidy(body, frozenset([None]))
    mark_live(body)
    return body


def _tidy(body: list[Node], ends: frozenset[Block | None]) -> list[Node]:
    """Drops jumps to where control goes anyway (`ends`), then the blocks that nothing jumps to."""
    tidied: list[Node] = []
    for position, node in enumerate(body):
        after = body[position + 1 : position + 2]
        if not after:
            following = ends
        elif isinstance(jump := after[0], Jump):
            following = ends if jump.target in ends else frozenset([jump.target])
        else:
            following = frozenset()
        for new in _tidy_node(node, ends if isinstance(node, Jump) else following):
            if isinstance(new, Code) and tidied and isinstance(last := tidied[-1], Code):
                last.steps += new.steps
                last.instructions += new.instructions
            else:
                tidied.append(new)
        if isinstance(node, Jump) or _never_ends(tidied):
            break
    return tidied


def _tidy_node(node: Node, ends: frozenset[Block | None]) -> list[Node]:
    if isinstance(node, Jump):
        return [] if node.target in ends else [node]
    if isinstance(node, Loop):
        node.body = _tidy(node.body, frozenset())
    elif isinstance(node, Block):
        node.body = _tidy(node.body, ends | {node})
        if not any(isinstance(n, Jump) and n.target is node for n in walk(node.body)):
            return node.body
    elif isinstance(node, If):
        if isinstance(node.condition.value, np.bool_):
            return _tidy(node.then if node.condition.value else node.otherwise, ends)
        node.then, node.otherwise = (_busy(_tidy(arm, ends)) for arm in bodies(node))
        if not node.then and not node.otherwise:
            return []
        if _never_ends(node.otherwise):
            rest, node.then = node.then, []
            return [node, *rest]
        if _never_ends(node.then):
            rest, node.otherwise = node.otherwise, []
            return [node, *rest]
    return [node]


def _busy(body: list[Node]) -> list[Node]:
    return [node for node in body if not isinstance(node, Code) or node.steps]


def _never_ends(body: list[Node]) -> bool:
    return bool(body) and isinstance(body[-1], Jump | Loop)


class _Propagation:
    """Folds constants, and replaces a register that is assigned once by what it equals."""

    def __init__(self, single: set[int]) -> None:
        self.single = single
        self.equal: dict[int, Scalar] = {}

    def run(self, body: list[Node]) -> None:
        for node in body:
            if isinstance(node, Code):
                node.steps = [step for step in node.steps if self._keeps(step)]
            elif isinstance(node, If):
                node.condition = self.equal.get(node.condition.key, node.condition)
            for inner in bodies(node):
                self.run(inner)

    def _keeps(self, step: Step) -> bool:
        step.operands = [self.equal.get(x.key, x) for x in step.operands]
        if isinstance(step.action, Effect):
            return True
        if same := folded(step.action, step.operands) or _trivial(step):
            step.action, step.operands = copy, (same,)
        result, source = step.results[0], step.operands[0]
        lasting = source.key in self.single or not source.key
        if step.action is copy and result.key in self.single and lasting:
            self.equal[result.key] = source
            return False
        return True


_NEUTRAL_ON_LEFT: dict[object, int] = {operator.add: 0, operator.or_: 0, operator.mul: 1}
_NEUTRAL_ON_RIGHT = _NEUTRAL_ON_LEFT | {
    operator.rshift: 0,
    operator.lshift: 0,
    operator.sub: 0,
    operator.floordiv: 1,
}


def _trivial(step: Step) -> Scalar | None:
    """The operand that a step's result equals."""
    first, last = step.operands[0], step.operands[-1]
    if step.action is select and isinstance(first.value, np.bool_):
        return step.operands[1] if first.value else last
    if isinstance(last.value, np.integer) and _NEUTRAL_ON_RIGHT.get(step.action) == last.value:
        return first
    if isinstance(first.value, np.integer) and _NEUTRAL_ON_LEFT.get(step.action) == first.value:
        return last
    return None


def _hoist(body: list[Node], single: set[int]) -> None:
    """Moves the pure steps that give the same on every trip out of their loops."""
    for position, node in reversed(list(enumerate(body))):
        for inner in bodies(node):
            _hoist(inner, single)
        if not isinstance(node, Loop):
            continue
        varying, before = assigned_in(node.body), Code()
        for code in (n for n in walk(node.body) if isinstance(n, Code)):
            kept = []
            for step in code.steps:
                results = _keys(step.results)
                if step.pure and results <= single and varying.isdisjoint(_keys(step.operands)):
                    before.steps.append(step)
                    varying -= results
                else:
                    kept.append(step)
            code.steps = kept
        body.insert(position, before)


def _keys(scalars: Iterable[Scalar]) -> set[int]:
    return {x.key for x in scalars}


def mark_live(body: list[Node]) -> None:
    """Notes which registers each node must hand on, and drops the steps that nothing needs."""
    _live_before(body, frozenset())
    for node in walk(body):
        if isinstance(node, Code):
            live = set(node.live)
            node.steps = [
                _narrowed(step, live) for step in reversed(node.steps) if _needed(step, live)
            ]
            node.steps.reverse()


def _needed(step: Step, live: set[int]) -> bool:
    return not step.removable or any(result.key in live for result in step.results)


def _narrowed(step: Step, live: set[int]) -> Step:
    used = [result.key in live for result in step.results]
    _step_back(step, live)
    if not all(used) and isinstance(step.action, Effect) and (action := step.action.narrowed(used)):
        return Step(list(compress(step.results, used)), action, step.operands)
    return step


def _step_back(step: Step, live: set[int]) -> None:
    for result in step.results:
        live.discard(result.key)
    for operand in step.operands:
        if operand.key:
            live.add(operand.key)


def _live_before(body: list[Node], live: frozenset[int]) -> frozenset[int]:
    for node in reversed(body):
        if isinstance(node, Jump):
            live = node.target.live if node.target else frozenset()
        elif isinstance(node, Loop):
            while not (grown := _live_before(node.body, node.live)) <= node.live:
                node.live |= grown
            live = node.live
        else:
            node.live = live
            if isinstance(node, Code):
                changing = set(live)
                for step in reversed(node.steps):
                    if _needed(step, changing):
                        _step_back(step, changing)
                live = frozenset(changing)
            else:
                live = frozenset().union(*(_live_before(inner, live) for inner in bodies(node)))
            if isinstance(node, If) and node.condition.key:
                live |= {node.condition.key}
    return live
