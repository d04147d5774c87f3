"""Simplifies control flow: needless jumps and blocks go, and so do branches on constants."""

import numpy as np

from shaderkit.sim.ir.nodes import (
    BasicBlock,
    If,
    Jump,
    LabeledBlock,
    Loop,
    Node,
    Shader,
    bodies,
    jumps_to,
)


def simplify_control_flow(shader: Shader) -> None:
    shader.body = _simplify(shader.body, frozenset([None]))


def _simplify(body: list[Node], ends: frozenset[LabeledBlock | None]) -> list[Node]:
    """Drops jumps to where control goes anyway (`ends`), then the blocks that nothing jumps to."""
    simple: list[Node] = []
    for position, node in enumerate(body):
        after = body[position + 1 : position + 2]
        if not after:
            following = ends
        elif isinstance(jump := after[0], Jump):
            following = ends if jump.target in ends else frozenset([jump.target])
        else:
            following = frozenset()
        for new in _simplify_node(node, ends if isinstance(node, Jump) else following):
            if (
                isinstance(new, BasicBlock)
                and simple
                and isinstance(last := simple[-1], BasicBlock)
            ):
                last.steps += new.steps
                last.instructions += new.instructions
                last.lines |= new.lines
                last.visits |= new.visits
                last.labels |= new.labels
            else:
                simple.append(new)
        if isinstance(node, Jump) or _never_ends(simple):
            break
    return simple


def _simplify_node(node: Node, ends: frozenset[LabeledBlock | None]) -> list[Node]:
    if isinstance(node, Jump):
        return [] if node.target in ends else [node]
    if isinstance(node, Loop):
        node.body = _simplify(node.body, frozenset())
    elif isinstance(node, LabeledBlock):
        node.body = _simplify(node.body, ends | {node})
        if not jumps_to(node):
            return node.body
    elif isinstance(node, If):
        if isinstance(node.condition.value, np.bool_):
            return _simplify(node.then if node.condition.value else node.otherwise, ends)
        node.then, node.otherwise = (_without_empty(_simplify(arm, ends)) for arm in bodies(node))
        if not node.then and not node.otherwise:
            return []
        if _never_ends(node.otherwise):
            rest, node.then = node.then, []
            return [node, *rest]
        if _never_ends(node.then):
            rest, node.otherwise = node.otherwise, []
            return [node, *rest]
    return [node]


def _without_empty(body: list[Node]) -> list[Node]:
    return [node for node in body if not (isinstance(node, BasicBlock) and node.is_empty)]


def _never_ends(body: list[Node]) -> bool:
    return bool(body) and isinstance(body[-1], Jump | Loop)
