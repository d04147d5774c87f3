"""A dynamic backward slice: the steps, and the invocations, that some bytes depend on."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.subgroups import SHUFFLES, subgroups_of
from shaderkit.sim.exec.values import Flags, Indices, LaneData, known
from shaderkit.sim.ir.matrices import MatrixProduct, Redistribute
from shaderkit.sim.ir.nodes import If, Step
from shaderkit.sim.ir.operations import MemoryOperation, SubgroupOperation, UndefinedIf
from shaderkit.sim.observe.trace.records import (
    BatchTrace,
    LaneSet,
    Record,
    among,
    choices_of,
    lane_set,
)

_PRODUCTS = {"FMul", "Fma", "FmaKHR", "MultiplyAdd", "MultiplySubtract", "SubtractProduct"}


class Hit(NamedTuple):
    """A record, with the invocations and scalars of it that matter."""

    batch: BatchTrace
    record: Record
    lanes: LaneSet
    parts: Sequence[LaneSet] = ()
    """For each scalar that it loaded or stored."""


class Slice:
    def __init__(
        self, batches: Sequence[BatchTrace], region: Region, element: slice | Indices
    ) -> None:
        self.hits: list[Hit] = []
        """Latest first."""
        self.memory: dict[Region, Flags] = {}
        """The bytes that are needed; in the end, those of the first contents."""
        self.reads: dict[tuple[Step, Region], list[Indices]] = defaultdict(list)
        self.involved: dict[BatchTrace, LaneSet] = defaultdict(int)
        self._bytes(region)[element] = True
        for batch in reversed(batches):
            self.involved[batch] = self.bystanders(batch)
            self._batch = batch
            self._registers: dict[int, LaneSet] = {}
            self._branches: dict[If, LaneSet] = defaultdict(int)
            for record in reversed(batch.records):
                if isinstance(record.node, If):
                    self._branch(record, record.node)
                elif isinstance(record.node.op, MemoryOperation):
                    self._access(record, record.node, record.node.op)
                elif lanes := self._claim(record, record.node):
                    self._operation(record, record.node, lanes)
            self.memory = {each: flags for each, flags in self.memory.items() if each.role}

    def bystanders(self, batch: BatchTrace) -> LaneSet:
        """Invocations whose branches matter although they stored nothing that is needed."""
        return 0

    def _bytes(self, region: Region) -> Flags:
        if region not in self.memory:
            self.memory[region] = np.zeros(len(region.data), np.bool_)
        return self.memory[region]

    def _take(self, key: int, record: Record) -> LaneSet:
        """The invocations that need this assignment of a register, and so no earlier one."""
        needed = self._registers.pop(key, 0)
        if rest := needed & ~record.lanes:
            self._registers[key] = rest
        return needed & record.lanes

    def _claim(self, record: Record, step: Step) -> LaneSet:
        lanes = 0
        for result in step.results:
            if result.key in self._registers:
                lanes |= self._take(result.key, record)
        return lanes

    def _need(self, key: int, lanes: LaneSet) -> None:
        if key and lanes:
            self._registers[key] = self._registers.get(key, 0) | lanes

    def need_value(self, record: Record, key: int, value: LaneData, lanes: LaneSet) -> None:
        self._need(key, lanes)

    def need_choice(self, key: int, lanes: LaneSet) -> None:
        """Of an index or a condition."""
        self._need(key, lanes)

    def _keep(self, record: Record, lanes: LaneSet, parts: Sequence[LaneSet] = ()) -> None:
        self.hits.append(Hit(self._batch, record, lanes, parts))
        self.involved[self._batch] |= lanes
        for guard in self._batch.dependence.guards[record.node]:
            self._branches[guard] |= lanes

    def _branch(self, record: Record, node: If) -> None:
        """It also matters where its other way could have changed something that is needed."""
        lanes, influence = self._branches[node], self._batch.dependence.influence[node]
        self._branches[node] &= ~record.lanes
        for key in influence.registers & self._registers.keys():
            lanes |= self._registers[key]
        regions = (each for v in influence.variables for each in self._batch.regions[v])
        if any(region in self.memory for region in regions):
            lanes |= self.involved[self._batch]
        if lanes := lanes & record.lanes:
            self._keep(record, lanes)
            self.need_choice(node.condition.key, lanes)

    def _operation(self, record: Record, step: Step, lanes: LaneSet) -> None:
        op, values = step.op, record.operands
        needs = [lanes] * len(values)
        if op == "Select":
            chosen = record.where(known(values[0]))
            needs = [0, lanes & chosen, lanes & record.where(~known(values[0]))]
            self.need_choice(step.operands[0].key, lanes)
        elif op in _PRODUCTS:  # a factor of zero, as a mask is, lets nothing finite through
            x, y = known(values[0]), known(values[1])
            if not (x.all() and y.all()):
                needs[0] &= record.where((y != 0) | (x == 0) | ~np.isfinite(x))
                needs[1] &= record.where((x != 0) | (y == 0) | ~np.isfinite(y))
        elif isinstance(op, UndefinedIf):
            needs[1:] = [0] * (len(values) - 1)
        elif isinstance(op, SubgroupOperation | MatrixProduct | Redistribute) and values:
            sources = self._sources(record, lanes)
            is_shuffle = isinstance(op, SubgroupOperation) and op.name in SHUFFLES
            needs = [sources, *[0 if is_shuffle else sources] * (len(values) - 1)]
            if is_shuffle:
                self.need_choice(step.operands[1].key, lanes)
        self._keep(record, lanes)
        for operand, value, need in zip(step.operands, values, needs, strict=True):
            self.need_value(record, operand.key, value, need)

    def _sources(self, record: Record, lanes: LaneSet) -> LaneSet:
        """The invocations whose operands a subgroup operation gave to these."""
        assert isinstance(record.node, Step)
        op, indices = record.node.op, record.indices
        name, cluster = (op.name, op.cluster) if isinstance(op, SubgroupOperation) else ("", None)
        subgroups = subgroups_of(self._batch.geometry, ActiveLanes(indices, None, indices), cluster)
        needed = among(lanes, indices)
        if name in SHUFFLES:
            places, present = subgroups.route(SHUFFLES[name], known(record.operands[1]))
            return lane_set(indices[places[needed if present is None else needed & present]])
        last = np.maximum.reduceat(np.where(needed, subgroups.lane, -1), subgroups.starts)
        last = last[subgroups.subgroup]
        reach = {
            "InclusiveScan": subgroups.lane <= last,
            "ExclusiveScan": subgroups.lane < last,
            "BroadcastFirst": subgroups.leads & (last >= 0),
        }
        return lane_set(indices[reach.get(name, last >= 0)])

    def _access(self, record: Record, step: Step, op: MemoryOperation) -> None:
        lanes, axes = 0, len(choices_of(step))
        parts: list[LaneSet] = []
        if any(result.key in self._registers for result in step.results):
            parts = [self._take(result.key, record) for result in step.results]
            for part, needed in enumerate(parts):
                lanes |= needed
                if needed and not op.pure:
                    self._read(record, step, part, needed)
        if op.writes and any(touch.bound.region in self.memory for touch in record.touches):
            stored = [self._written(record, op, part) for part in range(len(op.access.offsets))]
            for number, operand in enumerate(step.operands[axes:]):
                needed = stored[min(number, len(stored) - 1)]
                self.need_value(record, operand.key, record.operands[axes + number], needed)
                lanes |= needed
            parts = [lanes] if op.atomic else stored
        if lanes:
            self._keep(record, lanes, parts)
            for operand in step.operands[:axes]:
                self.need_choice(operand.key, lanes)

    def _read(self, record: Record, step: Step, part: int, lanes: LaneSet) -> None:
        for touch in record.touches:
            region, places = touch.bound.region, touch.bytes(part)[among(lanes, touch.indices)]
            self._bytes(region)[places] = True
            if region.role:
                self.reads[step, region].append(places[:, 0])

    def _written(self, record: Record, op: MemoryOperation, part: int) -> LaneSet:
        """The invocations that stored bytes which are needed."""
        lanes = 0
        for touch in record.touches:
            if (needed := self.memory.get(touch.bound.region)) is not None:
                places = touch.bytes(part)
                if (found := needed[places]).any():
                    lanes |= lane_set(touch.indices[found.any(axis=1)])
                    if not op.reads:
                        needed[places] = False
        return lanes


class UnwrittenSlice(Slice):
    """Of the store that came closest to an element: its index and its conditions, not its value.

    The next invocation that stored nothing there shows which branch turned it away.
    """

    def __init__(self, batches: Sequence[BatchTrace], region: Region, nearest: slice) -> None:
        self._region = region
        super().__init__(batches, region, nearest)

    def _stores(self, record: Record) -> bool:
        return any(t.bound.region is self._region and t.bound.op.writes for t in record.touches)

    def bystanders(self, batch: BatchTrace) -> LaneSet:
        storing = 0
        for record in filter(self._stores, batch.records):
            storing |= record.lanes
        return (storing + (storing & -storing) or 1) & ~storing

    def need_value(self, record: Record, key: int, value: LaneData, lanes: LaneSet) -> None:
        if not self._stores(record):
            super().need_value(record, key, value, lanes)
