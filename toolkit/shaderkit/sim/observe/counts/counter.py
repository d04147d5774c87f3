"""Counts, for each line of one launch, what its subgroups ran and accessed."""

from collections import defaultdict

import numpy as np

from shaderkit.model.counts import LANES, LineCounts
from shaderkit.sim.exec.access import BadIndex, BoundAccess
from shaderkit.sim.exec.codegen import CompiledBlock
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.lines import Line, Visit
from shaderkit.sim.ir.matrices import MatrixProduct
from shaderkit.sim.ir.nodes import BasicBlock, Step
from shaderkit.sim.ir.operations import (
    Barrier,
    MemoryOperation,
    MemoryPath,
    Scope,
    SubgroupOperation,
)
from shaderkit.sim.observe.bounds import is_harmless
from shaderkit.sim.observe.counts.accesses import AccessCounter, subgroup_numbers
from shaderkit.sim.observe.counts.byte_addresses import joined_words
from shaderkit.sim.observe.observer import Observer


class LineCounter(Observer):
    def job_started(self) -> None:
        self._runs: dict[BasicBlock, tuple[CompiledBlock, list[int]]] = {}
        """The subgroups and the lanes that ran each."""
        self._accesses: list[tuple[Line, AccessCounter]] = []
        self.overran: Line | None = None
        """The first line with an access out of bounds."""

    def subscribe(self, machine: Machine) -> None:
        self._joined = joined_words(machine.shader)
        machine.events.block_ran.append(self._block)
        machine.events.bound.append(self._watch)
        machine.events.bad_index.append(self._bad_index)

    def _block(self, compiled: CompiledBlock, active: ActiveLanes) -> None:
        if self.machine.speculating:
            return
        if "subgroup count" not in active.memo:
            numbers = subgroup_numbers(self.machine.geometry, active)
            active.memo["subgroup count"] = 1 + int(np.count_nonzero(numbers[1:] != numbers[:-1]))
        _, runs = self._runs.setdefault(compiled.block, (compiled, [0, 0]))
        runs[0] += active.memo["subgroup count"]
        runs[1] += active.count

    def _watch(self, bound: BoundAccess) -> None:
        if bound.line and (footprint := self._joined.get(bound.op, bound.access.footprint)):
            counter = AccessCounter(bound, footprint, self.machine, self.seen)
            self._accesses.append((bound.line, counter))

    def _bad_index(self, bad: BadIndex) -> None:
        if not (self.machine.speculating or is_harmless(bad, self.job, self.machine)):
            self.overran = self.overran or bad.line

    def lines(self) -> dict[tuple[str, int], LineCounts]:
        found: dict[tuple[str, int], LineCounts] = defaultdict(LineCounts)
        for visit, (subgroups, lanes) in self._executions().items():
            found[visit.file, visit.line].executions += subgroups
            found[visit.file, visit.line].active_lanes += lanes
        for compiled, (subgroups, lanes) in self._runs.values():
            for step in compiled.steps:
                if step.line and (counts := found.get((step.line.file, step.line.line))):
                    _add_step(counts, step, subgroups, lanes)
        for line, counter in self._accesses:
            if (counts := found.get((line.file, line.line))) and counter.counts().transfers:
                counts.accesses.append(counter.counts())
        return dict(found)

    def _executions(self) -> dict[Visit, list[int]]:
        """In each inlined call, a line has run as often as the part of it that ran most.

        Compilers file some jumps under a line nearby, so they count only on a line of their own.
        """
        most: dict[Visit, list[int]] = {}
        for block, (_, runs) in self._runs.items():
            for visit in block.visits:
                most[visit] = max(most.get(visit, runs), runs)
        return {
            visit: runs
            for visit, runs in most.items()
            if not (visit.is_jump and visit._replace(is_jump=False) in most)
        }


def _add_step(counts: LineCounts, step: Step, subgroups: int, lanes: int) -> None:
    match step.op:
        case Barrier(execution=Scope.WORKGROUP):
            counts.barriers += subgroups
        case MatrixProduct(left=left, result=result):
            counts.matrix_terms += subgroups * result.rows * result.columns * left.columns
        case "Reinterpret" | MemoryOperation(access=MemoryPath(footprint=())):
            pass
        case str() | MemoryOperation() | SubgroupOperation():
            counts.operations += subgroups
            counts.idle_operations += subgroups - lanes / LANES
