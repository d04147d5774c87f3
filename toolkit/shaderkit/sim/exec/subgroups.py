"""Runs a subgroup operation over the active invocations of each subgroup."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial, reduce

import numpy as np

from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.values import (
    Flags,
    Indices,
    LaneData,
    Undefined,
    known,
    select,
    smear,
    spread,
    tainted,
    take,
    with_undefined,
)
from shaderkit.sim.ir.dtypes import BOOL, U32, Dtype, all_bits

SourceLane = Callable[["Subgroups", LaneData], LaneData]
"""The lane that each invocation of a shuffle reads, given the shuffle's operand."""
Route = tuple[Indices, LaneData]
"""Each source's place among the active lanes, and which are present; `None` if all are."""


class Subgroups:
    """The active lanes, cut into subgroups or into clusters of `size` within them."""

    def __init__(self, geometry: Geometry, active: ActiveLanes, size: int) -> None:
        self.size, self.count, self.reported_size = size, active.count, geometry.reported_size
        self.lane: Indices = active.indices % geometry.group_size % size
        """Each invocation's index in its subgroup."""
        leader = active.indices - self.lane
        self.leads = np.concatenate(([True], leader[1:] != leader[:-1]))
        self.starts = self.leads.nonzero()[0]
        self.subgroup = self.leads.cumsum() - 1
        self.complete = len(self.starts) * size == self.count
        """Whether each has all its invocations."""
        self._routes: dict[tuple[SourceLane, int], Route] = {}
        self._last: tuple[SourceLane, LaneData, Route] | None = None

    @cached_property
    def _occupant(self) -> Indices:
        """For each lane of each subgroup, the invocation's place among the active, or -1."""
        table = np.full(len(self.starts) * self.size, -1)
        table[self.subgroup * self.size + self.lane] = np.arange(self.count)
        return table

    @cached_property
    def _neighbours(self) -> Indices:
        """For each invocation, the occupants of its subgroup."""
        neighbours: Indices = self._occupant.reshape(-1, self.size)[self.subgroup]
        return neighbours

    def reduce(self, ufunc: np.ufunc, value: LaneData) -> LaneData:
        totals = ufunc.reduceat(spread(value, self.count), self.starts, dtype=value.dtype)
        return totals[self.subgroup] if len(totals) > 1 else totals[0]

    def scan(self, ufunc: np.ufunc, value: LaneData, shift: int = 0) -> LaneData:
        grid = np.full((len(self.starts), self.size + 1), _identity(ufunc, value.dtype))
        grid[self.subgroup, self.lane + shift] = value
        return ufunc.accumulate(grid, axis=1, dtype=value.dtype)[self.subgroup, self.lane]

    def partitioned(
        self, ufunc: np.ufunc, value: LaneData, *ballot: LaneData, shift: int | None
    ) -> LaneData:
        """Over the lanes in each invocation's own ballot; with a `shift`, a scan of them."""
        lanes = np.arange(self.size)
        words = np.stack([spread(known(word), self.count) for word in ballot], axis=1)
        members = self._neighbours >= 0
        members &= words[:, lanes // 32] >> lanes % 32 & 1 != 0
        if shift is not None:
            members &= lanes + shift <= self.lane[:, None]
        others = spread(value, self.count)[self._neighbours]
        terms = np.where(members, others, _identity(ufunc, value.dtype))
        return ufunc.reduce(terms, axis=1, dtype=value.dtype)

    def match(self, word: LaneData, *values: LaneData) -> LaneData:
        """One word of each invocation's ballot of those that have its values, or else of itself."""
        neighbours = self._neighbours[:, 32 * word : 32 * word + 32]
        same: Flags = neighbours >= 0
        for value in (spread(known(x), self.count) for x in values):
            same &= value[neighbours] == value[:, None]
        same |= neighbours == np.arange(self.count)[:, None]
        mask = (same @ (1 << np.arange(same.shape[1]))).astype(U32)
        return reduce(tainted, (x.origins for x in values if type(x) is Undefined), mask)

    def first(self, value: LaneData) -> LaneData:
        return take(value, self.starts[self.subgroup] if len(self.starts) > 1 else 0)

    def shuffle(self, value: LaneData, operand: LaneData, source: SourceLane) -> LaneData:
        """An absent invocation gives a value that no correct result can come from."""
        places, present = self.route(source, known(operand))
        fetched = value.take(places) if type(value) is np.ndarray else take(value, places)
        if present is not None:
            fetched = select(present, fetched, _garbage(value.dtype))
        return tainted(fetched, operand.origins) if type(operand) is Undefined else fetched

    def absent(self, operand: LaneData, source: SourceLane) -> LaneData:
        """Which invocations of a shuffle read a lane that is not active."""
        present = self.route(source, known(operand))[1]
        return np.False_ if present is None or type(operand) is Undefined else ~present

    def varies(self, value: LaneData) -> LaneData:
        """In which subgroups a value is not the same for all."""
        if type(value) is not np.ndarray:
            return np.False_
        return self.reduce(np.bitwise_or, value != self.first(value))

    def route(self, source: SourceLane, operand: LaneData) -> Route:
        if operand.ndim:  # the components of a vector ask for the same one after another
            if self._last is None or self._last[0] is not source or self._last[1] is not operand:
                self._last = source, operand, self._route(source, operand)
            return self._last[2]
        if (key := (source, int(operand))) not in self._routes:
            self._routes[key] = self._route(source, operand)
        return self._routes[key]

    def _route(self, source: SourceLane, operand: LaneData) -> Route:
        lane = source(self, operand.astype(np.intp))
        inside = (lane >= 0) & (lane < self.size)
        places = self._occupant[self.subgroup * self.size + lane * inside]
        present = inside & (places >= 0)
        return places, None if present.all() else present


def subgroups_of(geometry: Geometry, active: ActiveLanes, cluster: int | None = None) -> Subgroups:
    size = min(cluster or geometry.subgroup_size, geometry.subgroup_size)
    if (found := active.memo.get(key := ("subgroups", size))) is None:
        found = active.memo[key] = Subgroups(geometry, active, size)
    return found


def _garbage(dtype: Dtype) -> LaneData:
    if dtype.kind == "f":
        return dtype.type(np.inf)  # a maximum would drop a NaN
    return np.True_ if dtype == BOOL else (all_bits(dtype) // 255 * 0x5A).view(dtype)


@cache
def _identity(ufunc: np.ufunc, dtype: Dtype) -> LaneData:
    if ufunc in (np.fmin, np.fmax):
        limits = (
            (np.inf, -np.inf) if dtype.kind == "f" else (np.iinfo(dtype).max, np.iinfo(dtype).min)
        )
        return dtype.type(limits[ufunc is np.fmax])
    return np.array(ufunc.identity).astype(dtype)[()]


def _combining(method: Callable[..., LaneData]) -> Callable[..., LaneData]:
    """Undefined bits go the way of the values."""

    def combine(
        subgroups: Subgroups, value: LaneData, *ballot: LaneData, ufunc: np.ufunc
    ) -> LaneData:
        if type(value) is not Undefined:
            return method(subgroups, ufunc, value, *ballot)
        result = method(subgroups, ufunc, value.value, *ballot)
        planes: Sequence[LaneData] = value.bits, value.origins
        bits, origins = (method(subgroups, np.bitwise_or, plane, *ballot) for plane in planes)
        bitwise = ufunc in (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
        return with_undefined(result, bits if bitwise else smear(bits, result.dtype), origins)

    return combine


REDUCTIONS: dict[str, np.ufunc] = {
    "Add": np.add,
    "Mul": np.multiply,
    "And": np.bitwise_and,
    "Or": np.bitwise_or,
    "Xor": np.bitwise_xor,
    "Min": np.fmin,
    "Max": np.fmax,
}
SHUFFLES: dict[str, SourceLane] = {
    **dict.fromkeys(("Broadcast", "Shuffle", "QuadBroadcast"), lambda s, lane: lane),
    "ShuffleXor": lambda s, mask: s.lane ^ mask,
    "ShuffleUp": lambda s, delta: s.lane - delta,
    "ShuffleDown": lambda s, delta: s.lane + delta,
    "RotateKHR": lambda s, delta: (s.lane + delta) % s.size,
    "QuadSwap": lambda s, direction: s.lane ^ direction + 1,
}
SUBGROUP_OPERATIONS: dict[str, Callable[..., LaneData]] = {
    **{name: partial(Subgroups.shuffle, source=source) for name, source in SHUFFLES.items()},
    **{f"{name}Absent": partial(Subgroups.absent, source=s) for name, s in SHUFFLES.items()},
    **dict.fromkeys(("Reduce", "ClusteredReduce"), _combining(Subgroups.reduce)),
    "InclusiveScan": _combining(Subgroups.scan),
    "ExclusiveScan": _combining(partial(Subgroups.scan, shift=1)),
    "PartitionedReduceEXT": _combining(partial(Subgroups.partitioned, shift=None)),
    "PartitionedInclusiveScanEXT": _combining(partial(Subgroups.partitioned, shift=0)),
    "PartitionedExclusiveScanEXT": _combining(partial(Subgroups.partitioned, shift=1)),
    "Match": Subgroups.match,
    "BroadcastFirst": Subgroups.first,
    "Varies": Subgroups.varies,
    "Elect": lambda s: s.leads,
    "Lane": lambda s: s.lane.astype(U32),
    "ReportedSize": lambda s: U32.type(s.reported_size),
    "Size": lambda s: U32.type(s.size),
}
"""Each takes the subgroups and the operands; a reduction or scan also takes its `ufunc`."""
