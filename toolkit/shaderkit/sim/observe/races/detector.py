"""Records a launch's accesses, barriers and atomics, for the search for races."""

from functools import partial
from math import gcd

from shaderkit.sim.exec.access import AtomicResult, BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.values import take
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.operations import Atomic, Barrier, Load, Scope
from shaderkit.sim.ir.types import Space
from shaderkit.sim.observe.observer import Observer
from shaderkit.sim.observe.races.conflicts import may_conflict
from shaderkit.sim.observe.races.log import AccessLog
from shaderkit.sim.observe.races.memory_model import MemoryModel
from shaderkit.sim.observe.races.ordering import Ordering


class RaceDetector(Observer):
    spaces: tuple[Space, ...] = ("workgroup", "buffer", "uniform")

    def subscribe(self, machine: Machine) -> None:
        self._ordering = Ordering(machine.geometry)
        model = MemoryModel(self._ordering, self.seen, machine.shader)
        self._logs: dict[Region, AccessLog] = {}
        offsets = [view.offset for each in machine.launch.bindings for view in each.views]
        for region, accesses in machine.memory.accesses.items():
            if may_conflict(accesses) and accesses[0].access.variable.space in self.spaces:
                grain = gcd(*(op.access.dtype.itemsize for op in accesses), *offsets)
                self._logs[region] = AccessLog(machine, model, region, grain)
        if not self._logs:
            return
        self._workgroup_logs = [log for log in self._logs.values() if log.space == "workgroup"]
        events = machine.events
        events.bound.append(self._watch)
        events.barrier.append(self._barrier)
        events.batch_ended += [log.close for log in self._workgroup_logs]
        events.launch_ended += [log.finish for log in self._logs.values()]

    def _watch(self, bound: BoundAccess) -> None:
        op, log = bound.op, self._logs.get(bound.region)
        if isinstance(op, Atomic):
            number = list(self.machine.memory.accesses).index(bound.region)
            bound.on_atomic.append(partial(self._atomic, log, number, op.acquires))
        elif log is not None and not (isinstance(op, Load) and op.discarded):
            bound.on_access.append(log.record)

    def _atomic(
        self,
        log: AccessLog | None,
        number: int,
        acquires: bool,
        bound: BoundAccess,
        active: ActiveLanes,
        result: AtomicResult,
    ) -> None:
        self._ordering.clock += 1
        if log is not None:
            log.record(bound, active, result.at, ())
        batch, start = bound.batch, bound.starts[0]
        if bound.access.variable.space == "workgroup":  # every batch uses the same bytes
            start += batch.first_group * bound.size
        addresses = result.at * bound.access.dtype.itemsize + start
        addresses = addresses * len(self.machine.memory.accesses) + number
        turns = result.arrival
        who, wrote = batch.invocations(active)[turns], take(result.wrote, turns)
        self._ordering.atomic(addresses[turns], who, acquires, wrote)

    def _barrier(self, barrier: Barrier, line: Line | None, active: ActiveLanes) -> None:
        batch, ordering = self.machine.batch, self._ordering
        if barrier.execution is None:
            ordering.fence(barrier, batch.invocations(active))
        elif barrier.execution is Scope.SUBGROUP:
            ordering.subgroup_barrier(barrier, batch.invocations(active))
        else:
            groups, _, complete = batch.attendance(active)
            if not complete:
                ordering.diverge(batch.invocations(active))
            ordering.workgroup_barrier(barrier, groups)
            if "workgroup" in barrier.spaces and barrier.scope > Scope.SUBGROUP:
                for log in self._workgroup_logs:
                    log.close_interval(active, groups)


class WorkgroupRaceDetector(RaceDetector):
    spaces = ("workgroup",)
