"""Pairs up the accesses to contested cells, and reports the pairs that nothing orders."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from shaderkit.sim.access import MemoryEffect, Phase
from shaderkit.sim.handover import by_atomics
from shaderkit.sim.ordering import Pairs
from shaderkit.sim.ports import Port
from shaderkit.sim.types import Space
from shaderkit.sim.values import Columns, Flags, Indices, Value

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

Comparison = tuple[Flags, Value]
"""Which rows take part, and a label for each row. Two that differ in it conflict."""
_CLASHING_PHASES: tuple[tuple[set[Phase], set[Phase]], ...] = (
    ({"store"}, {"add"}),
    ({"reset"}, {"add", "fold", "claim", "read off"}),
    ({"read off"}, {"add", "fold", "claim"}),
)


@dataclass(frozen=True)
class Rows(Columns):
    """One access to one cell in each row."""

    cell: Indices
    invocation: Indices
    time: NDArray[np.int32]
    port: NDArray[np.int32]
    value: NDArray[np.uint64]


def may_conflict(effects: Sequence[MemoryEffect]) -> bool:
    if not all(effect.atomic or effect.is_guess for effect in effects):
        return any(effect.writes for effect in effects)
    phases = {effect.phase for effect in effects}
    return any(phases & one and phases & other for one, other in _CLASHING_PHASES)


def kinds_of(rows: Rows, ports: Sequence[Port]) -> tuple[Flags, Flags]:
    """Which rows write, and which count as atomic."""
    effects = [port.effect for port in ports]
    writes, atomic = np.array([(e.writes, e.atomic or e.is_guess) for e in effects]).T
    return writes[rows.port], atomic[rows.port]


def report_races(
    machine: Machine, rows: Rows, ports: Sequence[Port], space: Space, grain: int
) -> bool:
    """Reports one race for each two ports, and tells whether there was any."""
    rows = rows[rows.cell.argsort(kind="stable")]
    writes, atomic = kinds_of(rows, ports)
    first, second = _conflicts(rows, _comparisons(rows, ports, writes, atomic))
    if not len(first):
        return False
    time, needs_fence = rows.time.astype(np.intp), writes[first] & ~(atomic[first] & atomic[second])
    pairs = Pairs(
        rows.invocation[first], time[first], needs_fence, rows.invocation[second], time[second]
    )
    loose = (~machine.ordering.by_barriers(pairs, space)).nonzero()[0]
    if len(loose):
        loose = loose[~by_atomics(machine, pairs[loose], space)]
    both_ports = rows.port[first[loose]] * len(ports) + rows.port[second[loose]]
    for pair in loose[np.unique(both_ports, return_index=True)[1]]:
        earlier, later = rows[first[pair]], rows[second[pair]]
        memory = "storage" if space == "buffer" else "workgroup"
        barrier = f"barrier for {memory} memory" if needs_fence[pair] else "barrier"
        sides = [(ports[int(row.port)], int(row.invocation)) for row in (earlier, later)]
        _add_fault(machine, sides, int(earlier.cell) * grain, barrier)
    return len(loose) > 0


def _comparisons(
    rows: Rows, ports: Sequence[Port], writes: Flags, atomic: Flags
) -> Iterator[Comparison]:
    yield writes & ~atomic, rows.value
    yield ~(writes & atomic), writes
    if atomic.any():
        yield writes | ~atomic, atomic
        phases = [port.effect.phase for port in ports]
        for one, other in _CLASHING_PHASES:
            among, label = np.array([(p in one | other, p in one) for p in phases]).T
            yield among[rows.port], label[rows.port]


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


def _add_fault(machine: Machine, sides: list[tuple[Port, int]], address: int, barrier: str) -> None:
    geometry = machine.geometry
    (port, who), (other_port, other) = sorted(sides, key=lambda side: side[0].access.site.order)

    def describe() -> str:
        element, alias = port.spell(address), other_port.spell(address)
        cause = f"with no {barrier} between them"
        if who // geometry.group_size != other // geometry.group_size:
            cause = "and nothing orders the two workgroups"
        return (
            f"{geometry.name(who)} {port.effect.verb} `{element}` and "
            f"{geometry.name(other)} {other_port.effect.verb} "
            f"{'it' if alias == element else f'it as `{alias}`'}, {cause}"
        )

    machine.faults.add("race", port.access.site, describe, other_port.access.site)
