"""Works out which registers are live, and drops dead steps. No access that could fault is dead."""

from dataclasses import replace
from itertools import compress

from shaderkit.sim.ir.nodes import (
    BasicBlock,
    If,
    Jump,
    Loop,
    Node,
    Shader,
    Step,
    blocks_in,
    bodies,
)
from shaderkit.sim.ir.operations import Load


def remove_dead_code(shader: Shader) -> None:
    mark_live(shader.body)


def mark_live(body: list[Node]) -> None:
    """Notes which registers each node must hand on, and drops the steps that nothing needs."""
    _live_before(body, frozenset())
    for block in blocks_in(body):
        live = set(block.live)
        kept = [_narrowed(step, live) for step in reversed(block.steps) if _needed(step, live)]
        block.steps = kept[::-1]


def _needed(step: Step, live: set[int]) -> bool:
    return not step.removable or any(result.key in live for result in step.results)


def _narrowed(step: Step, live: set[int]) -> Step:
    """A load of only the components that are used."""
    used = [result.key in live for result in step.results]
    _step_back(step, live)
    if all(used) or not isinstance(step.op, Load):
        return step
    access = step.op.access
    if any(used):
        access = replace(access, offsets=tuple(compress(access.offsets, used)))
    load = Load(access, discarded=not any(used))
    return Step(list(compress(step.results, used)), load, step.operands, step.line)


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
            if isinstance(node, BasicBlock):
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
