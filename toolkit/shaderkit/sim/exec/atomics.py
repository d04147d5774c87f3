"""Atomic operations. Invocations that meet at one address take turns."""

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from shaderkit.sim.exec.access import AtomicResult, BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.values import (
    EXCHANGED,
    Indices,
    LaneData,
    Undefined,
    identical,
    select,
    spread,
)
from shaderkit.sim.ir.dtypes import Signedness, signed, unsigned
from shaderkit.sim.ir.operations import Atomic

Combine = Callable[[LaneData, LaneData], LaneData]
Arrangement = Callable[[int], Indices]
"""The order in which so many active invocations arrive."""


def _as(signedness: Signedness, function: Combine) -> Combine:
    def combine(a: LaneData, b: LaneData) -> LaneData:
        dtype = signedness(a.dtype)
        return function(a.view(dtype), b.view(dtype)).view(a.dtype)

    return combine


OPERATORS: dict[str, Combine] = {
    "Add": operator.add,
    "Exchange": lambda old, new: new,
    "SMin": _as(signed, np.minimum),
    "UMin": _as(unsigned, np.minimum),
    "SMax": _as(signed, np.maximum),
    "UMax": _as(unsigned, np.maximum),
    "FMin": np.fmin,
    "FMax": np.fmax,
    "And": operator.and_,
    "Or": operator.or_,
    "Xor": operator.xor,
}


def perform(
    arrange: Arrangement, bound: BoundAccess, active: ActiveLanes, *operands: LaneData
) -> Sequence[LaneData]:
    op, at = bound.op, bound.locate(active, operands)
    assert isinstance(op, Atomic)
    if at is None:
        return bound.within_bounds(partial(perform, arrange), active, operands)
    at = np.arange(at.start, at.stop) if type(at) is slice else spread(at, active.count)
    values = [spread(x, active.count) for x in operands[len(bound.axes) :]]
    found, wrote = bound.read(active, at)[0] if op.reads else None, np.bool_(op.writes)
    arrival = arrange(active.count)
    if op.writes:
        turns = _Turns(at, arrival)
        found, last = turns.take(op.operator, values[0] if found is None else found, values)
        bound.write(active, at, [last])
        if op.operator == "CompareExchange":
            wrote = identical(found, values[1])
    for notify in bound.on_atomic:
        notify(bound, active, AtomicResult(at, values, found if op.reads else None, wrote, arrival))
    return (found,) if op.reads else ()


class _Turns:
    """Invocations sorted by address."""

    def __init__(self, at: Indices, arrival: Indices) -> None:
        self.order = arrival[at[arrival].argsort(kind="stable")]
        at = at[self.order]
        self.starts = np.concatenate(([True], at[1:] != at[:-1]))
        self.position = np.arange(len(at))
        self.start = np.maximum.accumulate(self.position * self.starts)
        self.rank = self.position - self.start

    def take(self, name: str, held: LaneData, values: list[LaneData]) -> tuple[LaneData, LaneData]:
        """What each invocation found, and what its address holds in the end."""
        held, values = held[self.order], [x[self.order] for x in values]
        if name == "CompareExchange":
            left = self._exchange_if_equal(held, *values)
        else:
            left = OPERATORS[name](held, self._scan(OPERATORS[name], values[0]))
        found = select(self.starts, held, left[self.position - 1])
        if name == "CompareExchange" and type(found) is Undefined:
            found = Undefined(found.value, found.bits, found.origins | EXCHANGED)
        last = np.append(self.starts[1:], True).nonzero()[0][self.starts.cumsum() - 1]
        turn = np.empty_like(self.order)
        turn[self.order] = self.position
        return found[turn], left[last[turn]]

    def _scan(self, combine: Combine, values: LaneData) -> LaneData:
        """Each value combined with all before it at its address."""
        distance, longest = 1, self.rank.max()
        while distance <= longest:
            combined = combine(values[self.position - distance], values)
            values = select(self.rank >= distance, combined, values)
            distance *= 2
        return values

    def _exchange_if_equal(self, held: LaneData, new: LaneData, expected: LaneData) -> LaneData:
        """What the address holds after each turn. A round settles the next success at each."""
        waiting = np.ones(len(self.rank), np.bool_)
        while len(hits := (identical(held, expected) & waiting).nonzero()[0][::-1]):
            first_hit = np.full(len(waiting), len(waiting))
            first_hit[self.start[hits]] = hits
            winner = first_hit[self.start]
            held = select(self.position >= winner, new[np.minimum(winner, len(waiting) - 1)], held)
            waiting = self.position > winner
        return held
