"""The simulator's effort, counted so that it is the same on every run. A unit is about a second."""

import math

from shaderkit.sim.exec.access import BadIndex
from shaderkit.sim.exec.codegen import CompiledBlock
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.matrices import (
    MatrixAccess,
    MatrixProduct,
    Redistribute,
    Tangled,
    matrix_length,
)
from shaderkit.sim.ir.nodes import Loop, Step
from shaderkit.sim.ir.operations import (
    Atomic,
    Barrier,
    Builtin,
    Declare,
    MemoryOperation,
    SubgroupOperation,
)
from shaderkit.sim.observe.observer import Observer

_LAUNCH = 200e-6
_BATCH = 50e-6
_LINK = 16e-6
_TRIP = 0.5e-6
_TEST = 0.6e-6
_BYTE = 1e-9
"""Of a memory, for each job."""
RACE_CHECK = 15e-6
WORKGROUP_ROW, BUFFER_ROW, SUMMARY_ROW = 1.5e-9, 20e-9, 40e-9
"""Most of what workgroup memory logs is dropped unread at the next barrier."""
EXACT_RACE_CHECK = 300e-6
EXACT_RACE_ROW = 350e-9
CHAIN, CHAIN_ROW, CHAIN_STEP = 200e-6, 150e-9, 1e-6

# Each of these is a fixed cost, and one for each invocation.
SHADOW = 1.5e-6, 1e-9
UNDEFINED = 40e-6, 30e-9
"""A read that gives undefined bits, with the slower arithmetic that follows."""
_BAD_INDEX = 25e-6, 10e-9

_BLOCK = 0.4e-6
_STEP, _STEP_LANE = 0.7e-6, 0.3e-9
_OPERATION, _OPERATION_LANE = 2e-6, 1.5e-9
_SPLIT, _SPLIT_LANE = 5e-6, 2e-9

# Each of these is a fixed cost, and one for each element of a cooperative matrix.
_TANGLED = 3e-6, 2e-9
"""With the arithmetic that it marks."""
_MATRIX_ACCESS = 35e-6, 5e-9
_MATRIX_VARIABLE = 10e-6, 6e-9
_MATRIX_MOVE = 8e-6, 4e-9
_MATRIX_TERM = 0.15e-9
"""For each term of a product's sums."""


class OutOfWork(Exception):
    """The job's work limit is spent."""


class CostCounter(Observer):
    def job_started(self) -> None:
        self._limit = math.inf if self.job.work_limit is None else self.job.work_limit
        self.seen.work += _BYTE * sum(len(memory.data) for memory in self.job.memories)

    def subscribe(self, machine: Machine) -> None:
        self.seen.work += _LAUNCH
        events = machine.events
        events.batch_started.append(self._batch)
        events.linked.append(self._link)
        events.bad_index.append(self._bad_index)
        events.block_ran.append(self._block)
        events.varying_branch.append(self._test)
        events.diverged.append(self._split)
        events.next_trip.append(self._trip)

    def _batch(self) -> None:
        if self.seen.work > self._limit:
            raise OutOfWork
        shared = sum(len(region.data) for (region, *_), _ in self.machine.memory.workgroup)
        self.seen.work += _BATCH + _BYTE * shared

    def _link(self, step: Step) -> None:
        self.seen.work += _LINK

    def _bad_index(self, bad: BadIndex) -> None:
        self.seen.work += _BAD_INDEX[0] + _BAD_INDEX[1] * bad.active.count

    def _block(self, compiled: CompiledBlock, active: ActiveLanes) -> None:
        if (cost := compiled.memo.get("cost")) is None:
            cost = compiled.memo["cost"] = _cost_of(compiled, self.machine.geometry.subgroup_size)
        seen = self.seen
        seen.work += cost[0] + cost[1] * active.count
        seen.instructions += cost[2] * active.count

    def _test(self) -> None:
        self.seen.work += _TEST

    def _split(self, active: ActiveLanes, registers: int) -> None:
        self.seen.work += (_SPLIT + _SPLIT_LANE * active.count) * (1 + registers / 2)

    def _trip(self, loop: Loop, active: ActiveLanes, trips: int) -> None:
        self.seen.work += _TRIP
        if self.seen.work > self._limit:
            raise OutOfWork


def _cost_of(compiled: CompiledBlock, subgroup_size: int) -> tuple[float, float, int]:
    """The fixed cost, that for each invocation, and the instructions that it stands for."""
    if not compiled.block.steps:
        return 0, 0, 0
    steps, weight = len(compiled.steps), sum(map(_weight, compiled.steps))
    fixed = _BLOCK + steps * _STEP + weight * _OPERATION
    each = steps * _STEP_LANE + weight * _OPERATION_LANE
    for step in compiled.steps:
        for (once, for_element), length in _matrix_costs(step, subgroup_size):
            fixed, each = fixed + once, each + for_element * length
    return fixed, each, compiled.block.instructions


def _matrix_costs(step: Step, size: int) -> list[tuple[tuple[float, float], int]]:
    """Each with the number of elements that an invocation brings to it."""
    match step.op:
        case Tangled(length=length):
            return [(_TANGLED, length)]
        case MatrixAccess(matrix=matrix, access=access):
            return [(_MATRIX_ACCESS, matrix_length(matrix, size))] * (
                1 + 3 * access.variable.addressed
            )
        case MemoryOperation(access=access) if access.length:
            return [(_MATRIX_VARIABLE, access.length * len(access.offsets))]
        case Redistribute(source=source):
            return [(_MATRIX_MOVE, matrix_length(source, size))]
        case MatrixProduct(left=left, right=right, result=result):
            moves = [(_MATRIX_MOVE, matrix_length(each, size)) for each in (left, right, result)]
            return [*moves, ((0, _MATRIX_TERM), matrix_length(result, size) * left.columns)]
    return []


def _weight(step: Step) -> float:
    """In loads of one scalar."""
    match step.op:
        case Atomic():
            return 12
        case MemoryOperation(access=access) if not step.pure:
            return (1 + len(access.offsets)) / 2 + 4 * access.variable.addressed
        case Declare(variable=variable):
            return 0.5 + variable.type.size / 64
        case Barrier(execution=execution):
            return 0.5 if execution is None else 1
        case SubgroupOperation(name=name) if not name.endswith(("Absent", "Varies")):
            return 3
        case Builtin():
            return 4
    return 0
