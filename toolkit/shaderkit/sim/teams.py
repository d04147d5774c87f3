"""Runs a subgroup instruction over those invocations of each subgroup that are in the cohort."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim.cohort import Cohort
from shaderkit.sim.geometry import Geometry
from shaderkit.sim.ir import Effect
from shaderkit.sim.values import (
    BOOL,
    U32,
    Dtype,
    Flags,
    Indices,
    Value,
    all_bits,
    known,
    select,
    spread,
    take,
)

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

Source = Callable[["Teams", Value], Value]
"""The seat that each invocation of a shuffle reads, given the shuffle's operand."""
Route = tuple[Indices, Value]
"""Each source's place in the cohort, and which of them are present; `None` if all are."""


class Teams:
    """A cohort cut into subgroups, or into clusters of `size` within them."""

    def __init__(self, geometry: Geometry, cohort: Cohort, size: int) -> None:
        self.size, self.count = size, cohort.count
        self.seat: Indices = cohort.lanes % geometry.group_size % size
        """Each invocation's index in its team."""
        leader = cohort.lanes - self.seat
        self.leads = np.concatenate(([True], leader[1:] != leader[:-1]))
        self.starts = self.leads.nonzero()[0]
        self.team = self.leads.cumsum() - 1
        self._routes: dict[tuple[Source, int], Route] = {}

    @cached_property
    def occupant(self) -> Indices:
        """For each seat of each team, the invocation's place in the cohort, or -1."""
        table = np.full(len(self.starts) * self.size, -1)
        table[self.team * self.size + self.seat] = np.arange(self.count)
        return table

    def reduce(self, ufunc: np.ufunc, identity: Value, value: Value) -> Value:
        totals = ufunc.reduceat(spread(value, self.count), self.starts, dtype=value.dtype)
        return totals[self.team] if len(totals) > 1 else totals[0]

    def scan(self, ufunc: np.ufunc, identity: Value, value: Value, shift: int = 0) -> Value:
        grid = np.full((len(self.starts), self.size + 1), identity)
        grid[self.team, self.seat + shift] = value
        return ufunc.accumulate(grid, axis=1, dtype=value.dtype)[self.team, self.seat]

    def partitioned(
        self, ufunc: np.ufunc, identity: Value, value: Value, *ballot: Value, shift: int | None
    ) -> Value:
        """Over the seats in each invocation's own ballot; with a `shift`, a scan of them."""
        seats = np.arange(self.size)
        words = np.stack([spread(known(word), self.count) for word in ballot], axis=1)
        members = self._neighbours >= 0
        members &= words[:, seats // 32] >> seats % 32 & 1 != 0
        if shift is not None:
            members &= seats + shift <= self.seat[:, None]
        terms = np.where(members, spread(value, self.count)[self._neighbours], identity)
        return ufunc.reduce(terms, axis=1, dtype=value.dtype)

    def matches(self, word: int, values: Sequence[Value]) -> Value:
        """One word of each invocation's ballot of those that have its values, or else of itself."""
        neighbours = self._neighbours[:, 32 * word : 32 * word + 32]
        same: Flags = neighbours >= 0
        for value in (spread(known(x), self.count) for x in values):
            same &= value[neighbours] == value[:, None]
        same |= neighbours == np.arange(self.count)[:, None]
        return (same @ (1 << np.arange(same.shape[1]))).astype(U32)

    @cached_property
    def _neighbours(self) -> Indices:
        """For each invocation, the occupants of its team."""
        neighbours: Indices = self.occupant.reshape(-1, self.size)[self.team]
        return neighbours

    def fetch(self, value: Value, source: Source, operand: Value) -> Value:
        """An absent invocation gives a value that no correct result can come from."""
        if operand.ndim:
            places, present = self._route(source, operand)
        else:
            if (key := (source, int(operand))) not in self._routes:
                self._routes[key] = self._route(source, operand)
            places, present = self._routes[key]
        fetched = value.take(places) if type(value) is np.ndarray else take(value, places)
        return fetched if present is None else select(present, fetched, _garbage(value.dtype))

    def _route(self, source: Source, operand: Value) -> Route:
        seat = source(self, operand.astype(np.intp))
        inside = (seat >= 0) & (seat < self.size)
        places = self.occupant[self.team * self.size + seat * inside]
        present = inside & (places >= 0)
        return places, None if present.all() else present


def _garbage(dtype: Dtype) -> Value:
    if dtype.kind == "f":
        return dtype.type(np.inf)  # a maximum would drop a NaN
    return np.True_ if dtype == BOOL else (all_bits(dtype) // 255 * 0x5A).view(dtype)


@dataclass(eq=False)
class Collective(Effect):
    function: Callable[..., Value]
    """Takes the teams and the operands."""
    cluster: int | None = None
    removable = True
    weight = 3.0

    def link(self, machine: Machine) -> Callable[..., Any]:
        geometry, function = machine.geometry, self.function
        size = min(self.cluster or geometry.subgroup_size, geometry.subgroup_size)
        key = ("teams", size)

        def run(cohort: Cohort, *operands: Value) -> tuple[Value]:
            if key not in cohort.memo:
                cohort.memo[key] = Teams(geometry, cohort, size)
            return (function(cohort.memo[key], *operands),)

        return run
