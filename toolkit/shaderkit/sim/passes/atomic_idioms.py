"""Recognizes what a kernel uses its atomics for.

Atomics never race as a rule. But a counter is reset, updated and finally read in phases whose order
decides the result, and WGSL has no plain access with which a missing barrier between them would
show. Flags and locks are waited for instead, and have no phases.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from shaderkit.sim.exec.atomics import OPERATORS
from shaderkit.sim.ir.nodes import (
    If,
    Loop,
    Node,
    Operand,
    Shader,
    Step,
    escapes,
    steps_in,
    walk,
)
from shaderkit.sim.ir.operations import Atomic, CounterPhase, Load, MemoryOperation, Store


def mark_atomic_idioms(shader: Shader) -> None:
    body = shader.body
    atomics = [(step, step.op) for step in steps_in(body) if isinstance(step.op, Atomic)]
    if not atomics:
        return
    flow, consulted = _Flow(body, atomics), set()
    for step, atomic in atomics:
        atomic.acquires = atomic.reads and flow.is_used(step.results[0])
        atomic.phase = flow.phase(step, atomic, _memory(atomic) in consulted)
        if atomic.acquires:
            consulted.add(_memory(atomic))
    for step, atomic in atomics:
        if atomic.phase == "reset":
            updates = [other for _, other in atomics if _memory(other) == _memory(atomic)]
            if _saturates(_values(step, atomic)[0], updates):
                atomic.phase = "update"
    for step in steps_in(body):
        if isinstance(load := step.op, Load):
            load.feeds_exchange = flow.feeds_exchange(step, load)


def _saturates(stored: Operand, atomics: list[Atomic]) -> bool:
    """Whether no update can change this constant, so that storing it commutes with them all."""
    updates = [
        OPERATORS.get(each.operator) for each in atomics if each.phase in ("add", "update", "fetch")
    ]
    if not updates or stored.dtype.kind not in "iu":
        return False
    top = 1 << 8 * stored.dtype.itemsize - 1
    extremes = np.array([0, top - 1, top, 2 * top - 1], f"u{stored.dtype.itemsize}")
    held = np.full(len(extremes), stored.value, stored.dtype)
    return all(f and (f(held, extremes.view(stored.dtype)) == held).all() for f in updates)


def _places(step: Step, op: MemoryOperation) -> set[object]:
    """Where it may reach, as far as constant indices tell."""
    axes = list(zip(op.access.axes, step.operands, strict=False))
    fixed = sum(axis.stride * int(index.value) for axis, index in axes if not index.key)
    strides = tuple(axis.stride for axis, index in axes if index.key)
    return {(_memory(op), fixed + offset, strides) for offset in op.access.offsets}


def _memory(op: MemoryOperation) -> object:
    return op.access.variable.binding or op.access.variable


def _values(step: Step, op: MemoryOperation) -> list[Operand]:
    return list(step.operands[len(op.access.axes) :])


class _Flow:
    """Where the value of a register goes."""

    def __init__(self, body: list[Node], atomics: list[tuple[Step, Atomic]]) -> None:
        self.atomics = atomics
        self.users: dict[int, list[Step]] = defaultdict(list)
        for step in steps_in(body):
            for operand in step.operands:
                self.users[operand.key].append(step)
        self.tests = [node for node in walk(body) if isinstance(node, If)]
        self.loops = [node for node in walk(body) if isinstance(node, Loop)]

    def is_used(self, register: Operand) -> bool:
        return register.key in self.users or any(
            test.condition.key == register.key for test in self.tests
        )

    def phase(self, step: Step, atomic: Atomic, follows_a_read: bool) -> CounterPhase | None:
        if not atomic.writes:
            is_provisional = self._primes_a_wait(step, atomic) or self.feeds_exchange(step, atomic)
            return "final read" if self._is_kept(step, atomic) and not is_provisional else None
        values = _values(step, atomic)
        if atomic.acquires:
            if all(not value.key and value.value == 0 for value in values):
                return None  # a mere read
            # Only other workgroups can be waited for.
            counts = atomic.operator == "Add" and not self._awaited(step)
            return "fetch" if counts or atomic.access.variable.space == "workgroup" else None
        if atomic.operator == "Exchange":
            # A reset stores a constant. After a read, that frees a lock or caps a counter instead.
            return "store" if values[0].key or follows_a_read else "reset"
        return "add" if atomic.operator == "Add" else "update"

    def feeds_exchange(self, load: Step, op: MemoryOperation) -> bool:
        """Whether an exchange at the same place expects the value, or is tried because of it."""
        exchanges = [
            step for step, atomic in self._beside(load, op) if atomic.operator == "CompareExchange"
        ]
        if not exchanges:
            return False
        derived = self._derived(load)
        decided = [
            step
            for test in self.tests
            if test.condition.key in derived
            for step in steps_in([test])
        ]
        return any(
            step.operands[-1].key in derived or step in decided or self._ends_loop(step, derived)
            for step in exchanges
        )

    def _beside(self, step: Step, op: MemoryOperation) -> list[tuple[Step, Atomic]]:
        """The atomics at the same place."""
        places = _places(step, op)
        return [other for other in self.atomics if places & _places(*other)]

    def _primes_a_wait(self, load: Step, atomic: Atomic) -> bool:
        """Whether it decides a loop that reads the same place: its own, or one that follows."""
        derived = self._derived(load)
        loads = (step for step, other in self._beside(load, atomic) if not other.writes)
        return any(self._ends_loop(step, derived) for step in loads)

    def _derived(self, source: Step) -> set[int]:
        derived: set[int] = set()
        pending = [source]
        while pending:
            for key in {result.key for result in pending.pop().results} - derived:
                derived.add(key)
                pending += [step for step in self.users.get(key, ()) if step.removable]
        return derived

    def _awaited(self, step: Step) -> bool:
        return self._ends_loop(step, self._derived(step))

    def _ends_loop(self, step: Step, registers: set[int]) -> bool:
        """Whether any of the registers decides a jump in a loop around the step."""
        nodes = (n for loop in self.loops if step in steps_in(loop.body) for n in walk(loop.body))
        return any(
            isinstance(n, If) and n.condition.key in registers and escapes([n]) for n in nodes
        )

    def _is_kept(self, load: Step, atomic: Atomic) -> bool:
        """Whether the value becomes a result, and is not merely peeked at."""
        derived = self._derived(load)
        # A buffer's flag goes through workgroup memory so that the whole workgroup can wait for it.
        spaces = "buffer", atomic.access.variable.space
        users = (step for key in derived for step in self.users.get(key, ()))
        return any(value.key in derived for step in users for value in _stored(step, spaces))


def _stored(step: Step, spaces: tuple[str, ...]) -> Iterable[Operand]:
    op = step.op
    adds = isinstance(op, Atomic) and op.operator == "Add"
    if isinstance(op, MemoryOperation) and (adds or isinstance(op, Store)):
        return _values(step, op) if op.access.variable.space in spaces else ()
    return ()
