"""Recognizes an atomic tally: cleared, added to, and read off.

Atomics never race as a rule. But the three phases of a tally give a result that depends on their
order, and WGSL has no plain access with which a missing barrier between them would show.
"""

import operator
from collections.abc import Sequence

from shaderkit.sim.access import MemoryEffect, Store
from shaderkit.sim.atomics import Atomic, overwrite
from shaderkit.sim.ir import If, Loop, Node, Scalar, Step, escapes, steps_in, walk


def mark_tallies(body: list[Node]) -> None:
    steps = list(steps_in(body))
    atomics = [(step, step.action) for step in steps if isinstance(step.action, Atomic)]
    if not atomics:
        return
    used = {operand.key for step in steps for operand in step.operands}
    used.update(node.condition.key for node in walk(body) if isinstance(node, If))
    for step, atomic in atomics:
        if not atomic.reads:
            atomic.phase = "clear"
        elif not atomic.writes:
            atomic.phase = "read off" if _is_final(step, steps, body) else None
        elif step.results[0].key not in used and atomic.combine not in (None, overwrite):
            atomic.phase = "add" if atomic.combine is operator.add else "fold"


def _is_final(load: Step, steps: list[Step], body: list[Node]) -> bool:
    """Whether the value becomes a result, and is not merely peeked at or waited for."""
    derived, size = {load.results[0].key}, 0
    while size < len(derived):
        size = len(derived)
        for step in steps:
            if step.pure and any(operand.key in derived for operand in step.operands):
                derived.update(result.key for result in step.results)
    loops = (n for n in walk(body) if isinstance(n, Loop) and load in steps_in(n.body))
    tests = (n for loop in loops for n in walk(loop.body) if isinstance(n, If) and escapes([n]))
    if any(test.condition.key in derived for test in tests):
        return False
    return any(operand.key in derived for step in steps for operand in _results_stored(step))


def _results_stored(step: Step) -> Sequence[Scalar]:
    action = step.action
    adds = isinstance(action, Atomic) and action.combine is operator.add
    if isinstance(action, MemoryEffect) and (adds or isinstance(action, Store)):
        in_buffer = action.access.variable.space == "buffer"
        return step.operands[len(action.access.axes) :] if in_buffer else ()
    return ()
