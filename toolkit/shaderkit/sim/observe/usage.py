"""Records what a job did with each byte of its buffers, beside the usual checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.job import Job
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Position, Region
from shaderkit.sim.exec.values import NO_ORIGIN, LaneData, known
from shaderkit.sim.ir.dtypes import Dtype
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.nodes import BasicBlock, Shader, Step
from shaderkit.sim.observe.observer import Observations, Observer
from shaderkit.sim.observe.races.detector import RaceDetector, WorkgroupRaceDetector
from shaderkit.sim.observe.registry import OBSERVERS
from shaderkit.sim.observe.undefined.tracker import UndefinedTracker


class BufferUsage:
    """Each array has an element for each byte."""

    def __init__(self, size: int) -> None:
        self.store = np.zeros(size, np.uint16)
        """The last to write it, as a number in `Usage.stores`; 0 for none."""
        self.rewritten = np.zeros(size, np.bool_)
        self.undefined: NDArray[np.bool_] = np.zeros(size, np.bool_)
        self.reads_initial = False
        """Whether it read anything that it had not written."""
        self.end = 0
        """Of the last bytes that it touched."""
        self.dtypes: set[Dtype] = set()


@dataclass
class Usage:
    checks_domains: bool = True
    """Whether a float is undefined where its function's argument is outside the domain."""
    buffers: dict[int, BufferUsage] = field(default_factory=dict)
    """By memory, of those that it touched."""
    stores: list[tuple[Dtype, Line | None]] = field(default_factory=list)
    """Numbered from 1."""
    shader: Shader | None = None
    blocks: set[BasicBlock] = field(default_factory=set)
    """Those of it that ran."""
    is_steered: bool = False
    """Whether an undefined value decided a branch or an index, so that no result is certain."""
    in_buffers: Observations = field(default_factory=Observations)
    """Has the races in buffers, which the outcome then lacks."""


class _UsageRecorder(UndefinedTracker):
    def __init__(
        self, usage: Usage, job: Job, buffers: Sequence[Region], seen: Observations
    ) -> None:
        super().__init__(job, buffers, seen)
        self._usage = usage

    def subscribe(self, machine: Machine) -> None:
        super().subscribe(machine)
        machine.events.bound.append(self._follow)
        self._usage.shader, blocks = machine.shader, self._usage.blocks
        machine.events.block_ran.append(lambda compiled, _: blocks.add(compiled.block))

    def _follow(self, bound: BoundAccess) -> None:
        if not bound.region.role:
            return
        memory, usage = list(self.buffers).index(bound.region), self._usage
        if memory not in usage.buffers:
            usage.buffers[memory] = BufferUsage(len(bound.region.data))
        if bound.op.reads:
            bound.on_read.append(partial(self._access, usage.buffers[memory], 0))
        if bound.op.writes:
            usage.stores.append((bound.access.dtype, bound.line))
            bound.on_access.append(partial(self._access, usage.buffers[memory], len(usage.stores)))

    def _access(
        self,
        buffer: BufferUsage,
        store: int,
        bound: BoundAccess,
        _: object,
        at: Position,
        __: object,
    ) -> None:
        if self.machine.speculating:
            return
        width = bound.access.dtype.itemsize
        buffer.dtypes.add(bound.access.dtype)
        buffer.end = max(buffer.end, max(bound.starts) + (int(np.max(at)) + 1) * width)
        if buffer.reads_initial and not store:
            return
        scalars = np.add.outer(np.ravel(at) * width, bound.starts).ravel()
        places = np.add.outer(scalars, np.arange(width)).ravel()
        if not store:
            buffer.reads_initial = not buffer.store[places].all()
        else:
            places.sort()
            buffer.rewritten[places[1:][places[1:] == places[:-1]]] = True
            buffer.rewritten[places[buffer.store[places] != 0]] = True
            buffer.store[places] = store

    def _undefined_result(
        self, step: Step, active: ActiveLanes, operands: Sequence[LaneData]
    ) -> LaneData:
        if not self._usage.checks_domains and known(operands[0]).dtype.kind == "f":
            return operands[0]
        return super()._undefined_result(step, active, operands)

    def _matters(self, origins: LaneData, outcome: str) -> None:
        super()._matters(origins, outcome)
        if origins is not NO_ORIGIN and not self.machine.speculating:
            self._usage.is_steered |= bool(np.any(origins)) and not outcome.startswith("reaches")

    def job_ended(self, finished: bool) -> None:
        for memory, buffer in self._usage.buffers.items():
            if (shadow := self._shadows.get(self.buffers[memory])) and not shadow.clean:
                buffer.undefined = shadow.undefined != 0


class _BufferRaces(RaceDetector):
    spaces = ("buffer", "uniform")


def usage_observers(usage: Usage) -> list[Callable[..., Observer]]:
    replaced: dict[type[Observer], Callable[..., Observer]] = {
        UndefinedTracker: partial(_UsageRecorder, usage),
        RaceDetector: WorkgroupRaceDetector,
    }
    return [
        *(replaced.get(each, each) for each in OBSERVERS),
        lambda job, buffers, _: _BufferRaces(job, buffers, usage.in_buffers),
    ]
