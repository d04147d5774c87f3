"""Atomic instructions. Invocations that meet at one address take turns in order."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim.access import MemoryEffect
from shaderkit.sim.arithmetic import Reading
from shaderkit.sim.barriers import release
from shaderkit.sim.builder import Builder, Lowering
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.ir import Scalar, constant
from shaderkit.sim.pointers import Pointer
from shaderkit.sim.ports import Port, connect
from shaderkit.sim.types import Type
from shaderkit.sim.values import (
    EXCHANGED,
    Indices,
    Undefined,
    Value,
    bits_of,
    identical,
    merge,
    select,
    signed,
    spread,
    unsigned,
)

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

Combine = Callable[[Value, Value], Value]


def overwrite(old: Value, new: Value) -> Value:
    return new


@dataclass(eq=False)
class Atomic(MemoryEffect):
    combine: Combine | None
    """`None` compares and exchanges."""
    reads: bool = True
    writes: bool = True
    atomic = True
    receives = False
    """Whether anything uses what it read."""

    def __post_init__(self) -> None:
        self.weight = 12.0

    def link(self, machine: Machine) -> Callable[..., Any]:
        return connect(self, machine, self._perform)

    def _perform(self, port: Port, cohort: Cohort, *operands: Value) -> Sequence[Value]:
        at = port.locate(cohort, operands)
        if at is None:
            return port.within_bounds(self._perform, cohort, operands)
        at = np.arange(at.start, at.stop) if type(at) is slice else spread(at, cohort.count)
        old = port.read(cohort, at)[0] if self.reads else None
        wrote = np.bool_(self.writes)
        if self.writes:
            values = [spread(x, cohort.count) for x in operands[len(port.axes) :]]
            old = self._update(port, cohort, at, values[0] if old is None else old, values)
            if self.combine is None:
                wrote = identical(old, values[1])
        port.machine.note_atomic(port, cohort, at, self.receives, wrote)
        return (old,) if self.reads else ()

    def _update(
        self, port: Port, cohort: Cohort, at: Indices, held: Value, values: list[Value]
    ) -> Value:
        """Gives what each invocation found."""
        order = at.argsort(kind="stable")
        turns = _Turns(at[order])
        held, values = held[order], [x[order] for x in values]
        if self.combine is None:
            new = turns.exchange_if_equal(port.machine, held, *values)
        else:
            new = self.combine(held, turns.scan(self.combine, values[0]))
        found = select(turns.rank == 0, held, new[np.arange(-1, cohort.count - 1)])
        if self.combine is None and type(found) is Undefined:
            found = Undefined(found.value, found.bits, found.origins | EXCHANGED)
        if port.is_input:
            port.note_change(cohort, at, [merge([new], [order], cohort.count)])
        port.windows[0].write(at[order[turns.last]], new[turns.last])
        return merge([found], [order], cohort.count)


class _Turns:
    """Invocations sorted by address."""

    def __init__(self, at: Indices) -> None:
        starts = np.concatenate(([True], at[1:] != at[:-1]))
        self.position = np.arange(len(at))
        self.start = np.maximum.accumulate(self.position * starts)
        self.rank = self.position - self.start
        self.last = np.append(starts[1:], True).nonzero()[0]

    def scan(self, combine: Combine, values: Value) -> Value:
        """Each value combined with all before it at its address."""
        distance, longest = 1, self.rank.max()
        while distance <= longest:
            combined = combine(values[self.position - distance], values)
            values = select(self.rank >= distance, combined, values)
            distance *= 2
        return values

    def exchange_if_equal(
        self, machine: Machine, held: Value, new: Value, expected: Value
    ) -> Value:
        """What the address holds after each turn. A round settles the next success at each."""
        waiting = np.ones(len(self.rank), np.bool_)
        while True:
            if type(held) is Undefined:
                blind = waiting & (bits_of(expected) == 0)
                machine.faults.depends(held.origins * blind, "decides an atomic exchange")
            equal = identical(held, expected)
            hits = (equal & waiting).nonzero()[0][::-1]
            if not len(hits):
                return held
            first_hit = np.full(len(waiting), len(waiting))
            first_hit[self.start[hits]] = hits
            winner = first_hit[self.start]
            held = select(self.position >= winner, new[np.minimum(winner, len(waiting) - 1)], held)
            waiting = self.position > winner


def _emit(b: Builder, atomic: Atomic, pointer: Pointer, *values: Scalar) -> Scalar | None:
    dtype = atomic.access.dtype
    operands = [*pointer.indices, *(b.view(value, dtype) for value in values)]
    results = b.perform(atomic, [dtype] * atomic.reads, *operands)
    return results[0] if results else None


def _access(b: Builder, pointer: Pointer) -> Any:
    if pointer.type.kind != "scalar":
        raise b.unsupported("an atomic instruction on a vector")
    return pointer.accesses(b)[0][0]


def _read_modify_write(combine: Combine, operand: Callable[..., Scalar] | None = None) -> Lowering:
    def lower(b: Builder, result: Type | None, pointer: Pointer, *rest: Scalar) -> Scalar | None:
        release(b, *rest[:2])
        value = operand(b, pointer.type.dtype, *rest[2:]) if operand else rest[2]
        return _emit(b, Atomic(_access(b, pointer), combine, reads=bool(result)), pointer, value)

    return lower


def _load(b: Builder, result: Type, pointer: Pointer, *ordering: Scalar) -> Scalar | None:
    return _emit(b, Atomic(_access(b, pointer), overwrite, writes=False), pointer)


def _compare_exchange(b: Builder, result: Type, pointer: Pointer, *rest: Scalar) -> Scalar | None:
    release(b, *rest[:2])
    return _emit(b, Atomic(_access(b, pointer), None), pointer, *rest[3:])


def _reading(function: Combine, reading: Reading) -> Combine:
    return lambda a, b: function(a.view(reading(a.dtype)), b.view(reading(a.dtype))).view(a.dtype)


def _step(amount: int) -> Callable[..., Scalar]:
    return lambda b, dtype: constant(signed(dtype), amount)


LOWERINGS: dict[str, Lowering] = {
    **dict.fromkeys(("AtomicIAdd", "AtomicFAddEXT"), _read_modify_write(operator.add)),
    **dict.fromkeys(("AtomicExchange", "AtomicStore"), _read_modify_write(overwrite)),
    **dict.fromkeys(("AtomicCompareExchange", "AtomicCompareExchangeWeak"), _compare_exchange),
    "AtomicLoad": _load,
    "AtomicISub": _read_modify_write(
        operator.add, lambda b, dtype, x: b.apply(operator.neg, x.dtype, x)
    ),
    "AtomicIIncrement": _read_modify_write(operator.add, _step(1)),
    "AtomicIDecrement": _read_modify_write(operator.add, _step(-1)),
    "AtomicSMin": _read_modify_write(_reading(np.minimum, signed)),
    "AtomicUMin": _read_modify_write(_reading(np.minimum, unsigned)),
    "AtomicSMax": _read_modify_write(_reading(np.maximum, signed)),
    "AtomicUMax": _read_modify_write(_reading(np.maximum, unsigned)),
    "AtomicFMinEXT": _read_modify_write(np.fmin),
    "AtomicFMaxEXT": _read_modify_write(np.fmax),
    "AtomicAnd": _read_modify_write(operator.and_),
    "AtomicOr": _read_modify_write(operator.or_),
    "AtomicXor": _read_modify_write(operator.xor),
}
