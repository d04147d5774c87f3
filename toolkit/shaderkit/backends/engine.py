"""Running jobs on any `Driver`, with pipelines and buffers kept warm."""

import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shaderkit.backends import compiling
from shaderkit.backends.driver import Command, Copy, Dispatch, Driver, copies_for, placed, run_apart
from shaderkit.backends.timing import measure, measure_in_turns
from shaderkit.model.artifact import Artifact
from shaderkit.model.job import (
    GUARD,
    UNTOUCHED,
    Fault,
    Indirect,
    Job,
    Launch,
    Outcome,
    Samples,
    Snapshot,
    View,
)
from shaderkit.model.launching import indirect_groups

_KEPT_PIPELINES = 256
_LARGEST_KEPT_BUFFER = 4 << 20


@dataclass(frozen=True, eq=False)
class _Built:
    pipeline: Any
    seconds: float


class Engine:
    def __init__(self, driver: Driver) -> None:
        self.device = driver.device
        self._driver = driver
        self._artifacts: dict[str, Artifact] = {}
        self._pipelines: OrderedDict[object, _Built] = OrderedDict()
        self._spare: defaultdict[int, list[Any]] = defaultdict(list)

    def load(self, artifact: Artifact) -> None:
        self._artifacts[artifact.key] = artifact

    def run(self, job: Job) -> Outcome:
        pipelines = (each.pipeline for each in self._pipelines_for(job))
        copied = [step.memory for step in job.steps if isinstance(step, Snapshot)]
        sizes = [memory.data.size for memory in job.memories]
        sizes += [sizes[memory] for memory in copied]
        buffers = [self._take(size) for size in sizes]
        snapshots = iter(buffers[len(job.memories) :])
        given, job = job, placed(self._driver, job, buffers)
        uploads = [(buffers[index], memory.data) for index, memory in enumerate(job.memories)]
        commands: list[Command] = []
        for step in job.steps:
            if isinstance(step, Snapshot):
                commands.append(Copy(buffers[step.memory], next(snapshots), sizes[step.memory]))
                continue
            commands += copies_for(step, job, buffers)
            if step.indirect:  # wild counts would hang the device, so look at them first
                view = step.indirect.view
                (counts,) = run_apart(
                    self._driver, uploads, commands, [(buffers[view.memory], view.end)]
                )
                uploads, commands = [], []
                if isinstance(fault := indirect_groups(job, step, counts), Fault):
                    self._give_back(buffers, sizes)
                    return Outcome((), faults=(fault,), finished=False)
            commands.append(Dispatch(next(pipelines), step, buffers))
        wanted = [*sorted(_writable(job)), *range(len(job.memories), len(buffers))]
        data = run_apart(self._driver, uploads, commands, [(buffers[i], sizes[i]) for i in wanted])
        after = dict(zip(wanted, data, strict=True))
        self._give_back(buffers, sizes)
        for index, memory in enumerate(job.memories):
            if memory.addresses and index in after:  # filling them in was no change by the kernel
                after[index] = after[index] ^ memory.data ^ given.memories[index].data
        memories = tuple(after.get(index, UNTOUCHED) for index in range(len(job.memories)))
        return Outcome(memories, tuple(data[len(data) - len(copied) :]))

    def measure(self, job: Job) -> Samples:
        built = self._pipelines_for(job)
        seconds = measure(self._driver, job, [each.pipeline for each in built])
        return Samples(seconds, sum(each.seconds for each in set(built)))

    def measure_in_turns(self, jobs: Sequence[Job]) -> tuple[Samples, ...]:
        self._evict()
        built = [self._launched(job) for job in jobs]
        pipelines = [[each.pipeline for each in launched] for launched in built]
        timed = measure_in_turns(self._driver, list(zip(jobs, pipelines, strict=True)))
        return tuple(
            Samples(seconds, sum(each.seconds for each in set(launched)), passes)
            for (seconds, passes), launched in zip(timed, built, strict=True)
        )

    def _pipelines_for(self, job: Job) -> list[_Built]:
        self._evict()
        return self._launched(job)

    def _evict(self) -> None:
        while len(self._pipelines) > _KEPT_PIPELINES:
            self._driver.destroy_pipeline(self._pipelines.popitem(last=False)[1].pipeline)

    def _launched(self, job: Job) -> list[_Built]:
        return [self._pipeline(step) for step in job.launches]

    def _pipeline(self, launch: Launch) -> _Built:
        counts = tuple(len(binding.views) for binding in launch.bindings)
        key = (launch.artifact, launch.entry, tuple(launch.constants.items()), counts)
        if key not in self._pipelines:
            artifact = self._artifacts[launch.artifact]
            entry = next(each for each in artifact.entry_points if each.name == launch.entry)
            start = time.perf_counter()
            with compiling.announced():
                pipeline = self._driver.create_pipeline(artifact, entry, launch)
                if self.device.software:
                    self._dispatch_nothing(pipeline, launch)
            self._pipelines[key] = _Built(pipeline, time.perf_counter() - start)
        self._pipelines.move_to_end(key)
        return self._pipelines[key]

    def _dispatch_nothing(self, pipeline: Any, launch: Launch) -> None:
        """Mesa's software drivers compile at the first dispatch, also one of no workgroups.

        It is indirect, since OpenGL and WebGPU drop one whose counts they can see.
        """
        bindings = tuple(
            replace(each, views=(View(index, each.min_size),) * len(each.views))
            for index, each in enumerate(launch.bindings)
        )
        counts = View(len(bindings), 12)
        sizes = [2 * GUARD + view.size for view in (*(each.views[0] for each in bindings), counts)]
        buffers = [self._take(size) for size in sizes]
        empty = replace(launch, bindings=bindings, indirect=Indirect(counts, "", 0))
        zeros = buffers[-1], np.zeros(counts.end, np.uint8)
        self._driver.run([zeros], [Dispatch(pipeline, empty, buffers)], [])
        self._give_back(buffers, sizes)

    def _take(self, size: int) -> Any:
        spare = self._spare[_capacity(size)] if size <= _LARGEST_KEPT_BUFFER else None
        return spare.pop() if spare else self._driver.create_buffer(_capacity(size))

    def _give_back(self, buffers: Sequence[Any], sizes: Sequence[int]) -> None:
        # In reverse, so that the next job of the same shape gets the same buffer in each place.
        for buffer, size in zip(reversed(buffers), reversed(sizes), strict=True):
            if size <= _LARGEST_KEPT_BUFFER:
                self._spare[_capacity(size)].append(buffer)
            else:
                self._driver.destroy_buffer(buffer)


def _writable(job: Job) -> set[int]:
    return {index for step in job.launches for index in step.writable}


def _capacity(size: int) -> int:
    return size if size > _LARGEST_KEPT_BUFFER else max(1 << 16, 1 << (size - 1).bit_length())
