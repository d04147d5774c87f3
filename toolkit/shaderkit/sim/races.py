"""Finds races in the log of one memory's accesses.

An access only appends to the log. It is searched in bulk: a table finds the cells that one
invocation writes and another touches, and only the accesses to those are sorted and compared.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderkit.sim import cost
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.memory import Position, Region
from shaderkit.sim.ordering import Flags, Pairs
from shaderkit.sim.ports import Port, verb
from shaderkit.sim.types import Space
from shaderkit.sim.values import Indices, Value, known, spread, unsigned

if TYPE_CHECKING:
    from shaderkit.sim.access import MemoryEffect
    from shaderkit.sim.machine import Machine

_ROWS_HELD = 1 << 21
_ENTRY_ROWS = 16
"""An entry takes about as much memory as this many rows."""
_ROWS_JOINED = 2048
_ATOMIC_SAMPLES = 64

Comparison = tuple[Flags, Value]
"""Which rows take part, and a label for each row. Two that differ in it conflict."""
Phase = Literal["clear", "add", "fold", "read off"]
"""The part that an atomic plays in a tally; see `tallies`."""
_CLASHING_PHASES = (({"clear"}, {"add"}), ({"read off"}, {"add", "fold"}))


def may_conflict(effects: Sequence[MemoryEffect]) -> bool:
    if not all(effect.atomic for effect in effects):
        return any(effect.writes for effect in effects)
    phases = {effect.phase for effect in effects}
    return any(phases & one and phases & other for one, other in _CLASHING_PHASES)


class Entry(NamedTuple):
    port: Port
    at: Position
    invocations: Indices
    time: int
    values: Sequence[Value]


@dataclass(frozen=True)
class Rows:
    """One access to one cell in each row."""

    cell: Indices
    invocation: Indices
    time: NDArray[np.int32]
    port: NDArray[np.int32]
    value: NDArray[np.uint64]

    def __getitem__(self, which: Value) -> Rows:
        return Rows(*(column[which] for column in vars(self).values()))

    def __add__(self, other: Rows) -> Rows:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Rows(*map(np.concatenate, pairs))


class Log:
    """A cell is `grain` bytes: the smallest scalar that any access to the memory uses."""

    def __init__(self, machine: Machine, region: Region, space: Space, grain: int) -> None:
        self.machine, self.region, self.space, self.grain = machine, region, space, grain
        self._entries: list[Entry] = []
        self._written = False
        self._row_cost = cost.BUFFER_ROW if space == "buffer" else cost.WORKGROUP_ROW
        self.dormant = region.role == "input"
        """An input that is written is a fault as it is, so its reads are not kept until then."""
        self._capacity = _ROWS_HELD + 2 * len(region.data) // grain
        """A summary of fewer rows than this might be no smaller."""
        self._room = self._capacity
        self._summary: Rows | None = None
        """Stands for the entries that were dropped to make room."""
        self._aside: Rows | None = None
        """The accesses of the workgroups that have no part in the present barriers."""
        self._waiter: Cohort | None = None
        self._ports: dict[Port, int] = {}
        self._shifts: dict[Port, list[int]] = {}
        self._racy: set[frozenset[Port]] = set()
        self._owner: Indices | None = None

    def record(self, port: Port, cohort: Cohort, at: Position, values: Sequence[Value]) -> None:
        if port.effect.writes:
            self._written, self.dormant = True, False
        elif self.dormant:
            return
        machine = self.machine
        invocations = machine.invocations(cohort)
        self._entries.append(Entry(port, at, invocations, machine.ordering.clock, values))
        rows = cohort.count * len(port.windows) + _ENTRY_ROWS
        self._room -= rows
        machine.work += self._row_cost * rows
        if self._room < 0:
            self._search()
            self._summarize()

    def close_interval(self, cohort: Cohort, groups: Indices) -> None:
        """At a barrier that orders all that `groups` have done to this workgroup memory."""
        # While one cohort goes from barrier to barrier, nobody else runs.
        again = cohort is self._waiter
        if not again:
            self._bring_back()
        self._search()
        if not again and len(groups) < self.machine.groups and (rows := self._rows()):
            rows = rows[~np.isin(rows.invocation // self.machine.geometry.group_size, groups)]
            self._aside = rows if len(rows.cell) else None
        self._waiter = cohort
        self._clear()

    def close(self) -> None:
        self._bring_back()
        self._search()
        self._waiter = None
        self._clear()

    def finish(self) -> None:
        self.close()
        for ports in (self._ports, self._shifts, self._racy):
            ports.clear()

    def _clear(self) -> None:
        self._entries, self._written, self._summary, self._room = [], False, None, self._capacity

    def _bring_back(self) -> None:
        if self._aside is not None:
            self._summary = self._aside + self._summary if self._summary else self._aside
            self._written, self._aside = True, None

    def _cells(self, entry: Entry) -> list[Indices]:
        port, at = entry.port, spread(entry.at, len(entry.invocations))
        scale = port.access.dtype.itemsize // self.grain
        if port not in self._ports:
            self._ports[port] = len(self._ports)
            offsets = port.access.offsets
            self._shifts[port] = [o // self.grain + part for o in offsets for part in range(scale)]
        if scale > 1:
            at = at * scale
        return [at + shift if shift else at for shift in self._shifts[port]]

    def _values(self, entry: Entry) -> Iterator[Value]:
        scale = entry.port.access.dtype.itemsize // self.grain
        for value in entry.values:
            bits = spread(known(value), len(entry.invocations)).view(unsigned(value.dtype))
            yield from np.ascontiguousarray(bits).view(f"u{self.grain}").reshape(-1, scale).T

    def _rows(self) -> Rows | None:
        if not self._entries:
            return self._summary
        cells, invocations, sizes = [], [], []
        values: list[Value] = []
        for entry in self._entries:
            parts = self._cells(entry)
            cells += parts
            invocations += [entry.invocations] * len(parts)
            sizes.append(len(parts) * len(entry.invocations))
            values += self._values(entry) if entry.values else [np.zeros(sizes[-1], np.uint8)]
        rows = Rows(
            np.concatenate(cells),
            np.concatenate(invocations),
            np.array([entry.time for entry in self._entries], np.int32).repeat(sizes),
            np.array([self._ports[entry.port] for entry in self._entries], np.int32).repeat(sizes),
            np.concatenate(values, dtype=np.uint64),
        )
        return self._summary + rows if self._summary else rows

    def _kinds(self, rows: Rows) -> tuple[Flags, Flags]:
        """Which rows write, and which are atomic."""
        effects = [port.effect for port in self._ports]
        writes, atomic = np.array([(effect.writes, effect.atomic) for effect in effects]).T
        return writes[rows.port], atomic[rows.port]

    def _table(self) -> Indices:
        """-1 for every cell, as it must be left."""
        if self._owner is None:
            self._owner = np.full(len(self.region.data) // self.grain, -1, np.intp)
        return self._owner

    def _summarize(self) -> None:
        """Keeps the first and the last access of each kind to each cell."""
        rows, table = self._rows(), self._table()
        assert rows is not None
        writes, atomic = self._kinds(rows)
        kind, keep = writes + 2 * atomic.view(np.uint8), np.zeros(len(writes), np.bool_)
        for numbers in ((kind == wanted).nonzero()[0] for wanted in range(4)):
            for ordered in (numbers, numbers[::-1]):
                cells = rows.cell[ordered]
                table[cells] = ordered
                keep[table[cells]] = True
            table[cells] = -1
        self.machine.work += cost.SUMMARY_ROW * len(keep)
        self._summary, self._entries = rows[keep], []
        self._room = self._capacity

    def _contested(self) -> list[Indices]:
        """The cells that one invocation writes and another touches."""
        cells: tuple[list[Indices], ...] = [], []
        invocations: tuple[list[Indices], ...] = [], []
        if self._summary is not None:
            written, _ = self._kinds(self._summary)
            for side, which in enumerate((~written, written)):
                cells[side].append(self._summary.cell[which])
                invocations[side].append(self._summary.invocation[which])
        for entry in self._entries:
            parts, side = self._cells(entry), entry.port.effect.writes
            cells[side].extend(parts)
            invocations[side].extend([entry.invocations] * len(parts))
        table = self._table()
        self.machine.work += cost.RACE_CHECK
        reads, writes = map(_chunks, cells, invocations)
        for cell, invocation in writes:
            table[cell] = invocation
        found = []
        for cell, invocation in reads + writes:
            owner = table.take(cell)
            foreign = owner != invocation
            if np.count_nonzero(foreign) and len(shared := cell[foreign & (owner >= 0)]):
                found.append(shared)
        for cell, _ in writes:
            table[cell] = -1
        return found

    def _search(self) -> None:
        if not self._written or not (found := self._contested()):
            return
        ports = frozenset(entry.port for entry in self._entries)
        if ports in self._racy or (
            self._summary is None and not may_conflict([p.effect for p in ports])
        ):
            return
        rows, table = self._rows(), self._table()
        assert rows is not None
        contested = np.concatenate(found)
        table[contested] = 0
        rows = rows[(table[rows.cell] == 0).nonzero()[0]]
        table[contested] = -1
        rows = rows[rows.cell.argsort(kind="stable")]
        self.machine.work += cost.EXACT_RACE_CHECK + cost.EXACT_RACE_ROW * len(rows.cell)
        if self._report(rows) and self.space == "workgroup":
            self._racy.add(ports)

    def _report(self, rows: Rows) -> bool:
        writes, atomic = self._kinds(rows)
        first, second = _conflicts(rows, self._comparisons(rows, writes, atomic))
        if not len(first):
            return False
        time, ordering = rows.time.astype(np.intp), self.machine.ordering
        pairs = Pairs(
            rows.invocation[first],
            time[first],
            writes[first] & ~(atomic[first] & atomic[second]),
            rows.invocation[second],
            time[second],
        )
        loose = (~ordering.by_barriers(pairs, self.space)).nonzero()[0]
        kinds = rows.port[first[loose]] * len(self._ports) + rows.port[second[loose]]
        found = False
        for alike in (loose[kinds == kind] for kind in np.unique(kinds)):
            index = ordering.first_without_atomics(pairs[alike], self.space, _ATOMIC_SAMPLES)
            if index is not None:
                self._add_fault(rows[first[alike[index]]], rows[second[alike[index]]])
                found = True
        return found

    def _comparisons(self, rows: Rows, writes: Flags, atomic: Flags) -> Iterator[Comparison]:
        atomic = atomic | self._guesses(rows, writes)
        yield writes & ~atomic, rows.value
        yield ~(writes & atomic), writes
        if atomic.any():
            yield writes | ~atomic, atomic
            phases = [port.effect.phase for port in self._ports]
            for one, other in _CLASHING_PHASES:
                among, label = np.array([(p in one | other, p in one) for p in phases]).T
                yield among[rows.port], label[rows.port]

    def _guesses(self, rows: Rows, writes: Flags) -> Flags:
        """The reads that the same invocation then puts to the test of a compare-and-exchange."""
        compares = np.array([port.effect.compares for port in self._ports])[rows.port]
        if not compares.any():
            return compares
        place = rows.cell * (rows.invocation.max() + 1) + rows.invocation
        places, last = np.unique(place[compares][::-1], return_index=True)
        match = np.minimum(places.searchsorted(place), len(places) - 1)
        tested = rows.time[compares][::-1][last][match]
        return np.asarray(~writes & (places[match] == place) & (rows.time <= tested))

    def _add_fault(self, *rows: Rows) -> None:
        ports, geometry = list(self._ports), self.machine.geometry
        (port, row), (other_port, other) = sorted(
            ((ports[int(row.port)], row) for row in rows),
            key=lambda pair: pair[0].access.site.order,
        )

        def describe() -> str:
            element = port.spell(int(row.cell) * self.grain)
            alias = other_port.spell(int(row.cell) * self.grain)
            if row.invocation // geometry.group_size != other.invocation // geometry.group_size:
                cause = "and nothing orders the two workgroups"
            else:
                memory = "storage" if self.space == "buffer" else "workgroup"
                earlier, later = (ports[int(each.port)].effect for each in rows)
                needs_fence = earlier.writes and not (earlier.atomic and later.atomic)
                barrier = f"barrier for {memory} memory" if needs_fence else "barrier"
                cause = f"with no {barrier} between them"
            return (
                f"{geometry.name(int(row.invocation))} {verb(port.effect)} `{element}` and "
                f"{geometry.name(int(other.invocation))} {verb(other_port.effect)} "
                f"{'it' if alias == element else f'it as `{alias}`'}, {cause}"
            )

        self.machine.faults.add("race", port.access.site, describe, other_port.access.site)


def _chunks(cells: list[Indices], invocations: list[Indices]) -> list[tuple[Value, ...]]:
    """Short entries are joined, to save calls; long ones are not, to save memory."""
    if len(cells) > 1 and sum(map(len, cells)) < _ROWS_JOINED * len(cells):
        return [(np.concatenate(cells), np.concatenate(invocations))]
    return list(zip(cells, invocations, strict=True))


def _conflicts(rows: Rows, comparisons: Iterator[Comparison]) -> tuple[Indices, Indices]:
    """Pairs of rows that need an order. If these have one, all have. Rows are sorted by cell."""
    firsts, seconds = [], []
    for among, label in comparisons:
        numbers = among.nonzero()[0]
        for first, second in _between_runs(rows.cell[numbers], label[numbers]):
            firsts.append(numbers[first])
            seconds.append(numbers[second])
    first, second = np.concatenate(firsts), np.concatenate(seconds)
    distinct = rows.invocation[first] != rows.invocation[second]
    return first[distinct], second[distinct]


def _between_runs(cell: Indices, label: Value) -> Iterator[tuple[Indices, Indices]]:
    """A run of equal labels in a cell holds no conflict. Pairs each row with the runs beside it."""
    new_cell = np.ones(len(cell) + 1, np.bool_)
    new_cell[1:-1] = cell[1:] != cell[:-1]
    new_run = new_cell.copy()
    new_run[1:-1] |= label[1:] != label[:-1]
    bounds, run = new_run.nonzero()[0], new_run[:-1].cumsum() - 1
    start, stop = bounds[run], bounds[run + 1]
    later = (~new_cell[start]).nonzero()[0]
    yield start[later] - 1, later
    earlier = (~new_cell[stop]).nonzero()[0]
    yield earlier, stop[earlier]
