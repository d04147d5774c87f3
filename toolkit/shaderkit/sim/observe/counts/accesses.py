"""Counts what one access of the source takes, each time that it is made."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import gcd

import numpy as np

from shaderkit.model.counts import BANK_BYTES, LANES, SECTOR_BYTES, AccessCounts, AccessPattern
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position
from shaderkit.sim.exec.values import Indices, LaneData
from shaderkit.sim.ir.types import Type
from shaderkit.sim.observe.counts.byte_addresses import Footprint
from shaderkit.sim.observe.counts.layout import aligned_offsets
from shaderkit.sim.observe.counts.transfers import Transfers, atomic_turns, keys_of, transfers
from shaderkit.sim.observe.observer import Observations
from shaderkit.spirv.layout import round_up

_REMEMBERED = 256
_LOOKUP = 8e-6, 4e-9
_COUNT = 60e-6, 20e-9
"""Work, as in `cost`: a fixed part, and one for each address."""


def subgroup_numbers(geometry: Geometry, active: ActiveLanes, lanes: int = LANES) -> Indices:
    group, place = divmod(active.indices, geometry.group_size)
    numbers: Indices = group * -(-geometry.group_size // lanes) + place // lanes
    return numbers


def _element_bytes(type_: Type) -> int:
    while type_.kind == "array" or len(type_.fields) == 1:
        type_ = type_.element or type_.fields[0].type
    return round_up(type_.size, 4 * type_.dtype.itemsize if type_.count == 3 else 1)


class AccessCounter:
    def __init__(
        self, bound: BoundAccess, footprint: Footprint, machine: Machine, seen: Observations
    ) -> None:
        op, access, self._machine = bound.op, bound.access, machine
        self._seen, self._banked = seen, access.variable.space == "workgroup"
        self._unit = gcd(BANK_BYTES, *(size for _, size in footprint))
        self._aligned = aligned_offsets(access.variable)
        spans = [range(at, at + size, self._unit) for at, size in footprint]
        parts = np.array([offset for span in spans for offset in span])
        first = int(parts.min())
        self._start = bound.starts[0] - access.offsets[0] + first
        """The byte of the region at which position 0 has the first scalar that it asks for."""
        if self._aligned is not None:
            parts = self._aligned[parts]
        self._parts = parts - parts.min()
        self._known: dict[tuple[int, int, int], tuple[Transfers, tuple[int, int]]] = {}
        self._excess: Counter[AccessPattern] = Counter()
        self._counts = AccessCounts(
            "workgroup" if self._banked else "buffer",
            access.name,
            op.writes,
            0 if op.cooperative else len(parts) * self._unit,
            _element_bytes(access.variable.type),
        )
        if op.atomic:
            bound.on_atomic.append(lambda _, active, result: self._add(bound, active, result.at))
        else:
            bound.on_access.append(self._add)

    def counts(self) -> AccessCounts:
        if self._excess:
            ((worst, _),) = self._excess.most_common(1)
            alike = sum(n for each, n in self._excess.items() if each.stride == worst.stride)
            is_usual = 2 * alike > self._excess.total()  # scattered lanes may line up by chance
            self._counts.worst = worst if is_usual else replace(worst, stride=None)
        return self._counts

    def _add(
        self, bound: BoundAccess, active: ActiveLanes, at: Position, values: Sequence[LaneData] = ()
    ) -> None:
        if self._machine.speculating:
            return
        addresses = at * bound.access.dtype.itemsize + self._start
        if type(addresses) is not np.ndarray:
            addresses = np.full(active.count, addresses)
        if self._aligned is not None:
            addresses = self._aligned[addresses % bound.size]
        if "hash" not in active.memo:
            active.memo["hash"] = hash(active.indices.tobytes())
        # A loop mostly repeats one pattern, moved by whole words or sectors.
        first = int(addresses[0])
        phase = first % (BANK_BYTES if self._banked else SECTOR_BYTES)
        key = active.memo["hash"], hash((addresses - first).tobytes()), phase
        self._seen.work += _LOOKUP[0] + _LOOKUP[1] * active.count
        if key not in self._known:
            if len(self._known) == _REMEMBERED:
                self._known.clear()
            self._known[key] = self._count(bound, active, addresses)
        (found, (atomics, turns)), counts = self._known[key], self._counts
        counts.bytes += found.bytes
        counts.transfers += found.taken
        counts.fewest += found.fewest
        counts.atomics += atomics
        counts.atomic_turns += turns
        if found.worst:
            self._excess[found.worst] += found.taken - found.fewest

    def _count(
        self, bound: BoundAccess, active: ActiveLanes, addresses: Indices
    ) -> tuple[Transfers, tuple[int, int]]:
        op, geometry = bound.op, bound.batch.geometry
        self._seen.work += _COUNT[0] + _COUNT[1] * active.count * len(self._parts)
        in_step = int(np.count_nonzero(np.diff(addresses) == self._counts.lane_bytes))
        self._counts.consecutive &= not op.cooperative and 2 * in_step >= active.count
        lanes = geometry.subgroup_size if op.cooperative else LANES
        keys = keys_of(subgroup_numbers(geometry, active, lanes), addresses)
        found = transfers(keys, self._parts, self._unit, banked=self._banked)
        updates = op.atomic and op.reads and op.writes
        return found, atomic_turns(keys) if updates else (0, 0)
