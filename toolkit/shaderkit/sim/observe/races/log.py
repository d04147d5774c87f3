"""The log of one memory's accesses, and the search for contested cells in it.

An access only appends to the log. It is searched in bulk: a table finds the cells that one
invocation writes and another touches, and only the accesses to those go on to `conflicts`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

import numpy as np

from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position, Region
from shaderkit.sim.exec.values import Indices, LaneData, known, spread
from shaderkit.sim.ir.dtypes import unsigned
from shaderkit.sim.ir.types import Space
from shaderkit.sim.observe import cost
from shaderkit.sim.observe.races.conflicts import LogRows, kinds_of, may_conflict, report_races
from shaderkit.sim.observe.races.memory_model import MemoryModel

_ROWS_HELD = 1 << 21
_ENTRY_ROWS = 16
"""An entry takes about as much memory as this many rows."""
_ROWS_JOINED = 2048


@dataclass(slots=True)
class _Entry:
    bound: BoundAccess
    at: Position
    invocations: Indices
    time: int
    values: Sequence[LaneData]


class _Footprint(NamedTuple):
    """The cells that an access touches."""

    number: int
    scale: int
    """Cells to a scalar."""
    shifts: list[int]
    tile: int
    """It always touches whole, aligned runs of this many cells."""


class AccessLog:
    """A cell is `grain` bytes: the smallest scalar that any access to the memory uses."""

    def __init__(self, machine: Machine, model: MemoryModel, region: Region, grain: int) -> None:
        self.machine, self.model = machine, model
        self.ordering, self.seen = model.ordering, model.seen
        self.region, self.grain = region, grain
        self.space: Space = "buffer" if region.role else "workgroup"
        self._entries: list[_Entry] = []
        self._written = False
        self._row_cost = cost.BUFFER_ROW if region.role else cost.WORKGROUP_ROW
        self._dormant = region.role == "input"
        """An input that is written is a fault as it is, so its reads are not kept until then."""
        self._capacity = _ROWS_HELD + 2 * len(region.data) // grain
        """A summary of fewer rows than this might be no smaller."""
        self._room = self._capacity
        self._summary: LogRows | None = None
        """Stands for the entries that were dropped to make room."""
        self._aside: LogRows | None = None
        """The accesses of the workgroups that have no part in the present barriers."""
        self._waiter: ActiveLanes | None = None
        self._footprints: dict[BoundAccess, _Footprint] = {}
        self._racy: set[frozenset[BoundAccess]] = set()
        self._owner: Indices | None = None

    def record(
        self, bound: BoundAccess, active: ActiveLanes, at: Position, values: Sequence[LaneData]
    ) -> None:
        if bound.op.writes:
            self._written, self._dormant = True, False
        elif self._dormant or self.machine.speculating:
            return
        invocations = bound.batch.invocations(active) if bound.batch.first_group else active.indices
        self._entries.append(_Entry(bound, at, invocations, self.ordering.clock, values))
        rows = active.count * len(bound.windows) + _ENTRY_ROWS
        self._room -= rows
        self.seen.work += self._row_cost * rows
        if self._room < 0:
            self._search()
            self._summarize()

    def close_interval(self, active: ActiveLanes, groups: Indices) -> None:
        """At a barrier that orders all that `groups` have done to this workgroup memory."""
        # While one set of lanes goes from barrier to barrier, nobody else runs.
        again = active is self._waiter
        if not again:
            self._bring_back()
        self._search()
        if not again and len(groups) < self.machine.batch.groups and (rows := self._rows()):
            rows = rows[~np.isin(rows.invocation // self.machine.geometry.group_size, groups)]
            self._aside = rows if len(rows.cell) else None
        self._waiter = active
        self._clear()

    def close(self) -> None:
        self._bring_back()
        self._search()
        self._waiter = None
        self._clear()

    def finish(self) -> None:
        self.close()
        self._footprints.clear()
        self._racy.clear()

    def _clear(self) -> None:
        self._entries, self._written, self._summary, self._room = [], False, None, self._capacity

    def _bring_back(self) -> None:
        if self._aside is not None:
            self._summary = self._aside + self._summary if self._summary else self._aside
            self._written, self._aside = True, None

    def _footprint(self, bound: BoundAccess) -> _Footprint:
        if bound not in self._footprints:
            scale = bound.access.dtype.itemsize // self.grain
            shifts = [o // self.grain + part for o in bound.starts for part in range(scale)]
            start, count = shifts[0], len(shifts)
            strides = (bound.group_stride, *(stride for stride, _ in bound.axes))
            tiles = (
                shifts == list(range(start, start + count))
                and gcd(start, *(stride * scale for stride in strides)) % count == 0
            )
            self._footprints[bound] = _Footprint(
                len(self._footprints), scale, shifts, count if tiles else 1
            )
        return self._footprints[bound]

    def _cells(self, entry: _Entry, every: int = 1) -> list[Indices]:
        footprint, at = self._footprint(entry.bound), spread(entry.at, len(entry.invocations))
        if footprint.scale > 1:
            at = at * footprint.scale
        return [at + shift if shift else at for shift in footprint.shifts[::every]]

    def _values(self, entry: _Entry) -> Iterator[LaneData]:
        scale = self._footprint(entry.bound).scale
        for value in entry.values:
            bits = spread(known(value), len(entry.invocations)).view(unsigned(value.dtype))
            yield from np.ascontiguousarray(bits).view(f"u{self.grain}").reshape(-1, scale).T

    def _rows(self) -> LogRows | None:
        if not self._entries:
            return self._summary
        cells, invocations, sizes = [], [], []
        values: list[LaneData] = []
        for entry in self._entries:
            parts = self._cells(entry)
            cells += parts
            invocations += [entry.invocations] * len(parts)
            sizes.append(len(parts) * len(entry.invocations))
            values += self._values(entry) if entry.values else [np.zeros(sizes[-1], np.uint8)]
        accesses = [self._footprints[entry.bound].number for entry in self._entries]
        rows = LogRows(
            np.concatenate(cells),
            np.concatenate(invocations),
            np.array([entry.time for entry in self._entries], np.int32).repeat(sizes),
            np.array(accesses, np.int32).repeat(sizes),
            np.concatenate(values, dtype=np.uint64),
        )
        return self._summary + rows if self._summary else rows

    def _table(self) -> Indices:
        """-1 for every cell, as it must be left."""
        if self._owner is None:
            self._owner = np.full(len(self.region.data) // self.grain, -1, np.intp)
        return self._owner

    def _summarize(self) -> None:
        """Keeps the first and the last access of each kind to each cell."""
        rows, table = self._rows(), self._table()
        assert rows is not None
        writes, atomic = kinds_of(rows, list(self._footprints))
        kind, keep = writes + 2 * atomic.view(np.uint8), np.zeros(len(writes), np.bool_)
        for numbers in ((kind == wanted).nonzero()[0] for wanted in range(4)):
            for ordered in (numbers, numbers[::-1]):
                cells = rows.cell[ordered]
                table[cells] = ordered
                keep[table[cells]] = True
            table[cells] = -1
        self.seen.work += cost.SUMMARY_ROW * len(keep)
        self._summary, self._entries = rows[keep], []
        self._room = self._capacity

    def _contested(self) -> list[Indices]:
        """The cells that one invocation writes and another touches."""
        cells: tuple[list[Indices], ...] = [], []
        invocations: tuple[list[Indices], ...] = [], []
        # Where all accesses take whole vectors, one cell stands for the rest.
        tile = gcd(*(self._footprint(entry.bound).tile for entry in self._entries))
        if self._summary is not None:
            tile = 1
            written, _ = kinds_of(self._summary, list(self._footprints))
            for side, which in enumerate((~written, written)):
                cells[side].append(self._summary.cell[which])
                invocations[side].append(self._summary.invocation[which])
        for number, entry in enumerate(self._entries, 1):
            parts, side = self._cells(entry, tile), entry.bound.op.writes
            cells[side].extend(parts)
            # Which invocation makes a matrix's access is open, so it equals no other.
            who = (
                entry.invocations + (number << 40)
                if entry.bound.op.cooperative
                else entry.invocations
            )
            invocations[side].extend([who] * len(parts))
        table = self._table()
        self.seen.work += cost.RACE_CHECK
        reads, writes = map(_chunks, cells, invocations)
        for cell, invocation in writes:
            table[cell] = invocation
        found = []
        for cell, invocation in reads + writes:
            owner = table.take(cell)
            foreign = owner != invocation
            if np.count_nonzero(foreign) and len(shared := cell[foreign & (owner >= 0)]):
                found += [shared + part for part in range(tile)]
        for cell, _ in writes:
            table[cell] = -1
        return found

    def _search(self) -> None:
        if not self._written or not (found := self._contested()):
            return
        accesses = frozenset(entry.bound for entry in self._entries)
        if accesses in self._racy or (
            self._summary is None and not may_conflict([bound.op for bound in accesses])
        ):
            return
        rows, table = self._rows(), self._table()
        assert rows is not None
        contested = np.concatenate(found)
        table[contested] = 0
        rows = rows[(table[rows.cell] == 0).nonzero()[0]]
        table[contested] = -1
        self.seen.work += cost.EXACT_RACE_CHECK + cost.EXACT_RACE_ROW * len(rows.cell)
        racy = report_races(self.model, rows, list(self._footprints), self.space, self.grain)
        if racy and self.space == "workgroup":
            self._racy.add(accesses)


def _chunks(cells: list[Indices], invocations: list[Indices]) -> list[tuple[LaneData, ...]]:
    """Short entries are joined, to save calls; long ones are not, to save memory."""
    if len(cells) > 1 and sum(map(len, cells)) < _ROWS_JOINED * len(cells):
        return [(np.concatenate(cells), np.concatenate(invocations))]
    return list(zip(cells, invocations, strict=True))
