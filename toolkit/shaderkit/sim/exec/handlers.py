"""The table from each operation to what carries it out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from shaderkit.sim.exec import atomics, matrices, scheduling
from shaderkit.sim.exec.access import BadIndex, BoundAccess, Method, Overrun, refuse
from shaderkit.sim.exec.addresses import through_address
from shaderkit.sim.exec.builtins import read_builtin
from shaderkit.sim.exec.codegen import Handler
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.subgroups import REDUCTIONS, SUBGROUP_OPERATIONS, subgroups_of
from shaderkit.sim.exec.values import LaneData, Undefined, known, merge, take
from shaderkit.sim.ir.matrices import (
    MatrixAccess,
    MatrixLoad,
    MatrixProduct,
    MatrixStore,
    Redistribute,
    Tangled,
)
from shaderkit.sim.ir.nodes import Step
from shaderkit.sim.ir.operations import (
    ArrayLength,
    Atomic,
    Barrier,
    Builtin,
    Declare,
    Load,
    MemoryOperation,
    Named,
    Printf,
    ReadRegister,
    Store,
    SubgroupOperation,
    UndefinedIf,
)


def link(machine: Machine, step: Step) -> Handler:
    for notify in machine.events.linked:
        notify(step)
    return _LINKERS[type(step.op)](step.op, step, machine)


def _bind(op: MemoryOperation, step: Step, machine: Machine, buffer: int | None) -> BoundAccess:
    events, bound_range = machine.events, machine.memory.ranges[op.access.variable][buffer or 0]
    bound = BoundAccess(op, step.line, machine.batch, bound_range, buffer, events.bad_index)
    for notify in events.bound:
        notify(bound)
    return bound


def _access(method: Method, op: MemoryOperation, step: Step, machine: Machine) -> Handler:
    method = matrices.access_variable if op.access.length else method
    if op.access.variable.addressed:
        return through_address(method, op, step.line, machine)
    if op.access.variable.arrayed:
        return _among_buffers(method, op, step, machine)
    handler = partial(method, _bind(op, step, machine, None))
    if not op.pure:
        return handler
    values = handler(machine.batch.all)
    return lambda active: values


def _among_buffers(method: Method, op: MemoryOperation, step: Step, machine: Machine) -> Handler:
    """The first index picks a buffer of an array."""
    count = len(machine.memory.ranges[op.access.variable])
    bound: dict[int, BoundAccess] = {}

    def refused(active: ActiveLanes, index: LaneData, overruns: list[Overrun]) -> list[LaneData]:
        return refuse(BadIndex(op, step.line, active, [index], overruns), machine.events.bad_index)

    def on(buffer: int, active: ActiveLanes, *operands: LaneData) -> Sequence[LaneData]:
        if buffer >= count:
            everyone = np.ones(active.count, np.bool_)
            return refused(active, np.full(active.count, buffer), [Overrun(everyone, 0, count)])
        if buffer not in bound:
            bound[buffer] = _bind(op, step, machine, buffer)
        return method(bound[buffer], active, *operands)

    def dispatch(active: ActiveLanes, buffer: LaneData, *operands: LaneData) -> Sequence[LaneData]:
        if type(buffer) is Undefined:
            refused(active, buffer, [])
            buffer = buffer.value
        if not buffer.ndim:
            return on(int(buffer), active, *operands)
        parts = [active.subset((buffer == number).nonzero()[0]) for number in np.unique(buffer)]
        results = [
            on(int(buffer[part.pick[0]]), part, *(take(x, part.selector) for x in operands))
            for part in parts
        ]
        places = [part.pick for part in parts]
        return [merge(values, places, active.count) for values in zip(*results, strict=True)]

    return dispatch


def _atomic(op: Atomic, step: Step, machine: Machine) -> Handler:
    arrange: atomics.Arrangement = np.arange
    if "shuffled-atomics" in machine.freedoms:
        arrange = machine.rng.permutation
    elif "reversed-atomics" in machine.freedoms:
        arrange = lambda count: np.arange(count)[::-1]  # noqa: E731
    handler = _access(partial(atomics.perform, arrange), op, step, machine)
    return scheduling.with_delay(handler, op, machine)


def _undefined_if(op: UndefinedIf, step: Step, machine: Machine) -> Handler:
    def check(
        active: ActiveLanes, value: LaneData, condition: LaneData, *shown: LaneData
    ) -> tuple[LaneData]:
        if condition is not np.False_ and np.count_nonzero(known(condition)):
            for notify in machine.events.undefined_result:
                value = notify(step, active, (value, condition, *shown))
        return (value,)

    return check


def _array_length(op: ArrayLength, step: Step, machine: Machine) -> Handler:
    sizes = [each.size for each in machine.memory.ranges[op.variable]]
    lengths = np.array([max(0, size - op.start) // op.stride for size in [*sizes, 0]], "u4")
    if op.variable.arrayed:
        return lambda active, index: (lengths[np.minimum(known(index), len(sizes))],)
    length = (lengths[0],)
    return lambda active: length


def _declare(op: Declare, step: Step, machine: Machine) -> Handler:
    def declare(active: ActiveLanes) -> None:
        for notify in machine.events.declared:
            notify(op.variable)

    return declare


def _read_register(op: ReadRegister, step: Step, machine: Machine) -> Handler:
    def read(active: ActiveLanes, value: LaneData) -> tuple[LaneData]:
        if type(value) is Undefined:
            for notify in machine.events.undefined_read:
                value = notify(op, step.line, active, value)
        return (value,)

    return read


def _barrier(op: Barrier, step: Step, machine: Machine) -> Handler:
    """The active lanes run in step, so there is nothing to wait for."""

    def barrier(active: ActiveLanes) -> None:
        for notify in machine.events.barrier:
            notify(op, step.line, active)

    return barrier


def _builtin(op: Builtin, step: Step, machine: Machine) -> Handler:
    def read(active: ActiveLanes) -> tuple[LaneData]:
        value = read_builtin(op.name, op.axis, step.results[0].dtype, machine.batch)
        return (value if active is machine.batch.all else take(value, active.selector),)

    return read


def _subgroup(op: SubgroupOperation, step: Step, machine: Machine) -> Handler:
    geometry, function = machine.geometry, SUBGROUP_OPERATIONS[op.name]
    if op.operator:
        function = partial(function, ufunc=REDUCTIONS[op.operator])

    def run(active: ActiveLanes, *operands: LaneData) -> tuple[LaneData]:
        return (function(subgroups_of(geometry, active, op.cluster), *operands),)

    return run


def _tangled(op: Tangled, step: Step, machine: Machine) -> Handler:
    def announce(active: ActiveLanes, *operands: LaneData) -> None:
        for notify in machine.events.tangled:
            notify(op, step.line, active, operands)

    return announce


def _matrix_access(plain: Method, op: MatrixAccess, step: Step, machine: Machine) -> Handler:
    if not op.access.variable.addressed:
        return _access(matrices.access_memory, op, step, machine)
    return partial(
        matrices.access_elements, op, machine.geometry, _access(plain, op, step, machine)
    )


def _matrix_product(op: MatrixProduct, step: Step, machine: Machine) -> Handler:
    return partial(matrices.multiply, op, step.results[0].dtype, machine.geometry)


_LINKERS: dict[type, Callable[[Any, Step, Machine], Handler]] = {
    Load: partial(_access, BoundAccess.load),
    Store: partial(_access, BoundAccess.store),
    Atomic: _atomic,
    UndefinedIf: _undefined_if,
    Named: lambda op, step, machine: lambda active, value: (value,),
    Printf: lambda op, step, machine: lambda active, *values: (),
    ArrayLength: _array_length,
    Declare: _declare,
    ReadRegister: _read_register,
    Barrier: _barrier,
    Builtin: _builtin,
    SubgroupOperation: _subgroup,
    Tangled: _tangled,
    MatrixLoad: partial(_matrix_access, BoundAccess.load),
    MatrixStore: partial(_matrix_access, BoundAccess.store),
    MatrixProduct: _matrix_product,
    Redistribute: lambda op, step, machine: partial(matrices.redistribute, op, machine.geometry),
}
