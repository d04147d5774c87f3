"""Runs a few workgroups of each launch of a job, and counts what each line does in them.

A launch whose results steer a later one runs its other workgroups too, uncounted.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from math import prod, sqrt

import numpy as np

from shaderkit.files import shown
from shaderkit.model.counts import JobCounts, LaunchCounts
from shaderkit.model.job import GUARD, Fault, Job, Launch
from shaderkit.model.launching import indirect_groups
from shaderkit.sim.exec.compiled_shader import CompiledShader
from shaderkit.sim.exec.machine import BATCH_LANES
from shaderkit.sim.exec.memory import Region, views_of
from shaderkit.sim.exec.values import Indices
from shaderkit.sim.ir.types import Variable
from shaderkit.sim.observe.cost import CostCounter, OutOfWork
from shaderkit.sim.observe.counts.counter import LineCounter
from shaderkit.sim.observe.loops import Endless, LoopWatchdog, Stalled
from shaderkit.sim.observe.observer import Observations, Observer
from shaderkit.sim.passes.steering import steering_variables

SAMPLE = 16
_ENOUGH_WORK = 0.25
"""If a quarter of the sample takes this much, it is all of the sample."""
_COUNTED_WORK, _UNCOUNTED_WORK = 20.0, 20.0
"""For a whole job."""
_GOLDEN_RATIO = (1 + sqrt(5)) / 2

Launches = Sequence[tuple[Launch, CompiledShader]]


def count_lines(job: Job, launches: Launches) -> JobCounts:
    try:
        return _Profiler(job, launches, in_order=False).run()
    except Stalled:
        # A workgroup may wait for an earlier one, which must then have run to its end.
        return _Profiler(job, launches, in_order=True).run()


def _spread(total: int) -> Indices:
    """One from each equal part, at places that keep step with no width of a grid."""
    bounds = np.array([total * part // SAMPLE for part in range(SAMPLE + 1)])
    within = np.arange(SAMPLE) * _GOLDEN_RATIO % 1
    numbers: Indices = bounds[:-1] + (np.diff(bounds) * within).astype(np.intp)
    return numbers


def _memories(launch: Launch, variables: Collection[Variable]) -> set[int]:
    return {view.memory for variable in variables for view in views_of(variable, launch) or ()}


def _steering_launches(launches: Launches) -> set[int]:
    """The numbers of those that write what a later one's branches or addresses depend on."""
    found, needed = set(), set[int]()
    for number, (launch, compiled) in reversed(list(enumerate(launches, 1))):
        uses = compiled.uses
        written = [variable for variable in uses if any(op.writes for op in uses[variable])]
        if needed & _memories(launch, written):
            found.add(number)
            read = [variable for variable in uses if any(op.reads for op in uses[variable])]
            needed |= _memories(launch, read)
        needed |= _memories(launch, steering_variables(compiled.shader))
        if launch.indirect:
            needed.add(launch.indirect.view.memory)
    return found


class _Profiler:
    def __init__(self, job: Job, launches: Launches, in_order: bool) -> None:
        self._job, self._launches, self._in_order = job, launches, in_order
        writable = {memory for launch, _ in launches for memory in launch.writable}
        # Zeros in place of poison, which would pass for a length wherever no workgroup has run.
        self._data = [
            np.zeros(len(each.data), np.uint8)
            if each.role in ("output", "scratch")
            else (each.data.copy() if number in writable else each.data)
            for number, each in enumerate(job.memories)
        ]
        pairs = zip(self._data, job.memories, strict=True)
        self._buffers = [Region(data[GUARD:], memory.role) for data, memory in pairs]
        self._counted_left, self._uncounted_left = _COUNTED_WORK, _UNCOUNTED_WORK
        self._faults: list[Fault] = []
        self._warnings: dict[str, None] = {}
        self._is_exact = True
        """Whether all that steers the next launch is as on a device."""

    def run(self) -> JobCounts:
        return JobCounts(tuple(self._each_launch()), tuple(self._faults), tuple(self._warnings))

    def _each_launch(self) -> Iterator[LaunchCounts]:
        steering = _steering_launches(self._launches)
        for number, (launch, compiled) in enumerate(self._launches, 1):
            if launch.indirect:
                groups = indirect_groups(self._job, launch, self._data[launch.indirect.view.memory])
                if isinstance(groups, Fault):
                    self._faults.append(groups)
                    return
                launch = replace(launch, groups=groups)
            yield self._count(number, launch, compiled, number in steering)
            if self._faults:
                return

    def _count(
        self, number: int, launch: Launch, compiled: CompiledShader, steers: bool
    ) -> LaunchCounts:
        name, total = f"pass {number}, `{launch.entry}`,", prod(launch.groups)
        sample, more = np.arange(min(total, SAMPLE)), np.arange(0)
        if total > SAMPLE and not self._in_order:
            sample = _spread(total)[1::4]
            more = np.setdiff1d(_spread(total), sample)
        seen = Observations()
        counter = LineCounter(self._job, self._buffers, seen)
        # Most jobs have one long launch at most, so each may take half of what is left.
        limit = self._counted_left / min(2, len(self._launches) - number + 1)
        limit = max(limit, _COUNTED_WORK / len(self._launches))
        finished = self._launch(launch, compiled, sample, seen, limit, [counter])
        if finished and len(more) and seen.work < _ENOUGH_WORK:
            sample = np.concatenate((sample, more))
            finished = self._launch(launch, compiled, more, seen, limit, [counter])
        self._counted_left -= seen.work
        if line := counter.overran:
            place = f"{shown(line.file)}:{line.line}"
            self._warn(f"{place} has accesses out of bounds, which are not counted")
        if not (finished or self._faults):
            self._warn(
                f"the workgroups of {name} run too long to simulate to their end, so later lines "
                "and trips are not counted; give a smaller --shape"
            )
        if steers and not (finished and self._launch_the_rest(launch, compiled, sample)):
            if self._is_exact and not self._faults:
                self._warn(
                    f"{name} is too large to simulate whole, but its results steer later passes, "
                    "so their counts may be far off; give a smaller --shape"
                )
            self._is_exact = False
        size = prod(compiled.shader.workgroup_size)
        return LaunchCounts(launch.entry, total, len(sample), size, counter.lines())

    def _launch_the_rest(self, launch: Launch, compiled: CompiledShader, sample: Indices) -> bool:
        """Gives up as soon as it is plain that they would take too long."""
        total = prod(launch.groups)
        step = max(SAMPLE, 4 * BATCH_LANES // prod(compiled.shader.workgroup_size))
        for first in range(0, total, step):
            end, seen = min(first + step, total), Observations()
            groups = np.setdiff1d(np.arange(first, end), sample)
            finished = self._launch(launch, compiled, groups, seen, self._uncounted_left, [])
            self._uncounted_left -= seen.work
            if not finished or seen.work * (total - end) / step > max(0, self._uncounted_left):
                return False
        return True

    def _launch(
        self,
        launch: Launch,
        compiled: CompiledShader,
        groups: Indices,
        seen: Observations,
        limit: float,
        others: Sequence[Observer],
    ) -> bool:
        """Whether they all ran to their end."""
        job = replace(self._job, memories=(), work_limit=limit)
        guards = [kind(job, self._buffers, seen) for kind in (CostCounter, LoopWatchdog)]
        subscribers = [observer.attach for observer in (*guards, *others)]
        try:
            compiled.launch(
                launch, self._buffers, job.behaviour, subscribers, self._in_order, groups
            )
        except OutOfWork:
            return False
        except Endless:
            self._faults += seen.faults.all() if self._is_exact else ()
            return False
        return True

    def _warn(self, text: str) -> None:
        self._warnings[text] = None
