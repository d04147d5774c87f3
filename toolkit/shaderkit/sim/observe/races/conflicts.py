"""Pairs up the accesses to contested cells, and reports the pairs that nothing orders."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.values import Flags, Indices, LaneData
from shaderkit.sim.ir.operations import CounterPhase, MemoryOperation, Scope
from shaderkit.sim.ir.types import Space
from shaderkit.sim.observe.faults import site_of
from shaderkit.sim.observe.races.columns import Columns
from shaderkit.sim.observe.races.memory_model import MemoryModel
from shaderkit.sim.observe.races.ordering import Pairs

_Labelling = tuple[Flags, LaneData]
"""Which rows take part, and a label for each row. Two that differ in it conflict."""
_CLASHING_PHASES: tuple[tuple[set[CounterPhase], set[CounterPhase]], ...] = (
    ({"store"}, {"add"}),
    ({"reset"}, {"add", "update", "fetch", "final read"}),
    ({"final read"}, {"add", "update", "fetch"}),
)


@dataclass(frozen=True)
class LogRows(Columns):
    """One access to one cell in each row."""

    cell: Indices
    invocation: Indices
    time: NDArray[np.int32]
    access: NDArray[np.int32]
    value: NDArray[np.uint64]


def may_conflict(ops: Sequence[MemoryOperation]) -> bool:
    if not all((op.atomic or op.feeds_exchange) and op.scope is Scope.DEVICE for op in ops):
        return any(op.writes for op in ops)
    phases = {op.phase for op in ops}
    return any(phases & one and phases & other for one, other in _CLASHING_PHASES)


def kinds_of(rows: LogRows, accesses: Sequence[BoundAccess]) -> tuple[Flags, Flags]:
    """Which rows write, and which count as atomic."""
    ops = [access.op for access in accesses]
    writes, atomic = np.array([(e.writes, e.atomic or e.feeds_exchange) for e in ops]).T
    return writes[rows.access], atomic[rows.access]


def report_races(
    model: MemoryModel,
    rows: LogRows,
    accesses: Sequence[BoundAccess],
    space: Space,
    grain: int,
) -> bool:
    """Reports one race for each two accesses in the code, and tells whether there was any."""
    rows = rows[rows.cell.argsort(kind="stable")]
    writes, atomic = kinds_of(rows, accesses)
    first, second = _conflicts(rows, _labellings(rows, accesses, writes, atomic))
    out_of_scope = np.zeros(len(first), np.bool_)
    for one, other in _out_of_scope(model, rows, accesses, writes, atomic):
        first, second = np.append(one, first), np.append(other, second)
        out_of_scope = np.append(np.ones(len(one), np.bool_), out_of_scope)
    apart = _by_two_invocations(model, rows, accesses, writes, first, second)
    first, second, out_of_scope = first[apart], second[apart], out_of_scope[apart]
    if not len(first):
        return False
    first_atomic, second_atomic = atomic[first] & ~out_of_scope, atomic[second] & ~out_of_scope
    time, needs_fence = rows.time.astype(np.intp), writes[first] & ~(first_atomic & second_atomic)
    pairs = Pairs(
        rows.invocation[first], time[first], needs_fence, rows.invocation[second], time[second]
    )
    available, visible = np.array([model.coherence(each.op) for each in accesses]).T
    # A store that resets a counter is in order with the atomics on that very place.
    resets = first_atomic & writes[second]
    coherent = available[rows.access[first]] | atomic[first]
    coherent = coherent & (visible[rows.access[second]] | atomic[second]) | resets
    loose = model.unordered(pairs, space, coherent, ~second_atomic & ~resets)
    both = rows.access[first[loose]] * len(accesses) + rows.access[second[loose]]
    for pair in loose[np.unique(both, return_index=True)[1]]:
        earlier, later = rows[first[pair]], rows[second[pair]]
        sides = [(accesses[int(row.access)], int(row.invocation)) for row in (earlier, later)]
        cause = partial(model.cause, pairs[[pair]], space, coherent[pair], out_of_scope[pair])
        _add_fault(model, sides, int(earlier.cell) * grain, cause)
    return len(loose) > 0


def _labellings(
    rows: LogRows, accesses: Sequence[BoundAccess], writes: Flags, atomic: Flags
) -> Iterator[_Labelling]:
    yield writes & ~atomic, rows.value
    yield ~(writes & atomic), writes
    if atomic.any():
        yield writes | ~atomic, atomic
        phases = [access.op.phase for access in accesses]
        for one, other in _CLASHING_PHASES:
            among, label = np.array([(p in one | other, p in one) for p in phases]).T
            yield among[rows.access], label[rows.access]


def _out_of_scope(
    model: MemoryModel, rows: LogRows, accesses: Sequence[BoundAccess], writes: Flags, atomic: Flags
) -> Iterator[tuple[Indices, Indices]]:
    """Pairs of atomics that conflict like plain accesses, as one's scope leaves out the other."""
    for scope in sorted({each.op.scope for each in accesses} - {Scope.DEVICE}):
        narrow = np.array([each.op.scope is scope for each in accesses])[rows.access]
        instance = model.instance_of(scope, rows.invocation)
        sets = atomic, atomic & writes, atomic & (narrow != writes)
        first, second = _conflicts(rows, [(among, instance) for among in sets])
        clash = (narrow[first] | narrow[second]) & (writes[first] | writes[second])
        yield first[clash], second[clash]


def _conflicts(rows: LogRows, labellings: Iterable[_Labelling]) -> tuple[Indices, Indices]:
    """Pairs of rows that need an order. If these have one, all have. Rows are sorted by cell."""
    firsts, seconds = [], []
    for among, label in labellings:
        numbers = among.nonzero()[0]
        for first, second in _between_runs(rows.cell[numbers], label[numbers]):
            firsts.append(numbers[first])
            seconds.append(numbers[second])
    return np.concatenate(firsts), np.concatenate(seconds)


def _by_two_invocations(
    model: MemoryModel,
    rows: LogRows,
    accesses: Sequence[BoundAccess],
    writes: Flags,
    first: Indices,
    second: Indices,
) -> Flags:
    """Any invocation of its subgroup may make a matrix's access. But a subgroup has loaded a
    matrix before it stores another, as every update of a tile in place assumes."""
    one, other = rows.invocation[first], rows.invocation[second]
    cooperative = np.array([each.op.cooperative for each in accesses])
    if not cooperative.any():
        return np.asarray(one != other)
    earlier, later = cooperative[rows.access[first]], cooperative[rows.access[second]]
    subgroup_of = model.ordering.geometry.subgroup_of
    in_place = earlier & later & ~writes[first] & (subgroup_of(one) == subgroup_of(other))
    return np.asarray(((one != other) | earlier | later) & ~in_place)


def _between_runs(cell: Indices, label: LaneData) -> Iterator[tuple[Indices, Indices]]:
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


def _add_fault(
    model: MemoryModel, sides: list[tuple[BoundAccess, int]], address: int, cause: Callable[[], str]
) -> None:
    geometry = model.ordering.geometry
    (access, who), (other_access, other) = sorted(sides, key=lambda side: site_of(side[0]).order)

    def action(bound: BoundAccess, invocation: int) -> str:
        name = geometry.name_subgroup if bound.op.cooperative else geometry.name
        return f"{name(invocation)} {bound.op.verb}"

    def describe() -> str:
        element, alias = access.spell(address), other_access.spell(address)
        return (
            f"{action(access, who)} `{element}` and {action(other_access, other)} "
            f"{'it' if alias == element else f'it as `{alias}`'}, {cause()}"
        )

    plain_writes = all(each.op.writes and not each.op.atomic for each in (access, other_access))
    model.seen.faults.add("race", site_of(access), describe, site_of(other_access), plain_writes)
