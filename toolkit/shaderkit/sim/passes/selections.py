"""Marks the branches that only select values: they compute and read, and do nothing else.

An `if` may also set elements of a cooperative matrix, which is a value although it lies in memory.
"""

from shaderkit.sim.ir.nodes import (
    If,
    LabeledBlock,
    Loop,
    Node,
    Shader,
    Step,
    bodies,
    escapes,
    steps_in,
    walk,
)
from shaderkit.sim.ir.operations import Load, ReadRegister, Store


def mark_selections(shader: Shader) -> None:
    _mark(shader.body, None)


def _mark(body: list[Node], around: LabeledBlock | None) -> None:
    for node in body:
        if isinstance(node, If):
            node.selection = node if _only_selects(node) else around
            if node.selection:
                node.selection.is_selection = True
        inner_around = node if isinstance(node, LabeledBlock) and _only_selects(node) else around
        for inner in bodies(node):
            _mark(inner, inner_around)


def _is_harmless(step: Step, node: If | LabeledBlock) -> bool:
    if isinstance(step.op, Store):
        return isinstance(node, If) and step.op.access.is_matrix_element
    return step.pure or isinstance(step.op, Load | ReadRegister)


def _only_selects(node: If | LabeledBlock) -> bool:
    return (
        all(_is_harmless(step, node) for step in steps_in([node]))
        and not any(isinstance(inner, Loop) for inner in walk([node]))
        and not escapes([node])
    )
