"""Moves the pure steps that give the same on every trip out of their loops."""

from collections.abc import Iterable

from shaderkit.sim.ir.nodes import (
    BasicBlock,
    Loop,
    Node,
    Operand,
    Shader,
    assigned_in,
    assigned_once,
    blocks_in,
    bodies,
)


def hoist_invariants(shader: Shader) -> None:
    _hoist(shader.body, assigned_once(shader.body))


def _hoist(body: list[Node], single: set[int]) -> None:
    for position, node in reversed(list(enumerate(body))):
        for inner in bodies(node):
            _hoist(inner, single)
        if not isinstance(node, Loop):
            continue
        varying, before = assigned_in(node.body), BasicBlock()
        for block in blocks_in(node.body):
            kept = []
            for step in block.steps:
                results = _keys(step.results)
                if step.pure and results <= single and varying.isdisjoint(_keys(step.operands)):
                    before.steps.append(step)
                    varying -= results
                else:
                    kept.append(step)
            block.steps = kept
        body.insert(position, before)


def _keys(scalars: Iterable[Operand]) -> set[int]:
    return {x.key for x in scalars}
