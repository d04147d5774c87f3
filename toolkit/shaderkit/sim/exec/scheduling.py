"""The order in which a launch's workgroups run: a batch at a time, and some of them late."""

from collections.abc import Callable

import numpy as np

from shaderkit.sim.exec.codegen import Handler
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.values import LaneData
from shaderkit.sim.ir.operations import Atomic

Body = Callable[[ActiveLanes], object]


def run_workgroups(machine: Machine, body: Body) -> None:
    batch, total = machine.batch, machine.workgroups
    firsts = list(range(0, total, batch.capacity))
    if not machine.one_by_one and "shuffled-workgroups" in machine.freedoms:
        machine.rng.shuffle(firsts)
    elif not machine.one_by_one and "reversed-workgroups" in machine.freedoms:
        firsts.reverse()
    for first in firsts:
        batch.start(first, min(batch.capacity, total - first))
        for (region, *_), zeroed in machine.memory.workgroup:
            if zeroed:
                region.data[:] = 0
        for notify in machine.events.batch_started:
            notify()
        if batch.groups > 1 and "late-workgroup" in machine.freedoms:
            _run_with_late_ones(machine, body)
        else:
            body(batch.all)
        for notify in machine.events.batch_ended:
            notify()


def _run_with_late_ones(machine: Machine, body: Body) -> None:
    """One or two workgroups start, and stop short of publishing until the later ones have ended.

    In every other launch a workgroup ends before them, so that a look-back finds both kinds.
    """
    batch, size = machine.batch, machine.geometry.group_size
    early = int(batch.groups > 3 and batch.groups % 2 == 0)
    bounds = 0, early, min(early + 2, batch.groups - 1), batch.groups

    def run(part: int) -> None:
        if bounds[part] < bounds[part + 1]:
            body(batch.all.subset(np.arange(bounds[part] * size, bounds[part + 1] * size)))

    def overtake() -> None:
        machine.overtake = None
        resumptions = [notify() for notify in machine.events.suspended]
        waiting, machine.waiting, machine.overtaking = machine.waiting, {}, True
        run(2)
        machine.waiting, machine.overtaking = waiting, False
        for resume in resumptions:
            resume()

    run(0)
    machine.overtake, machine.has_ticket = overtake, False
    run(1)
    if machine.overtake is not None:
        overtake()


def with_delay(handler: Handler, op: Atomic, machine: Machine) -> Handler:
    """A late workgroup may draw one ticket. It is overtaken before any other write to a buffer."""
    if "late-workgroup" not in machine.freedoms:
        return handler
    if not op.writes or op.access.variable.space != "buffer":
        return handler

    def delayed(active: ActiveLanes, *operands: LaneData) -> LaneData:
        if machine.overtake and (machine.has_ticket or not op.acquires):
            machine.overtake()
        machine.has_ticket = True
        return handler(active, *operands)

    return delayed
