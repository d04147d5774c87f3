"""Runs jobs, as a backend's engine does, and says what went wrong in them."""

import math
from collections import OrderedDict
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from shaderkit import __version__
from shaderkit.errors import ToolError, UnsupportedError
from shaderkit.model.artifact import Artifact, Feature
from shaderkit.model.job import (
    GUARD,
    Bytes,
    Device,
    Fault,
    Job,
    Launch,
    Limits,
    Memory,
    Outcome,
    Snapshot,
)
from shaderkit.sim import cost
from shaderkit.sim.faults import Faults
from shaderkit.sim.machine import JobState, Machine
from shaderkit.sim.memory import Region
from shaderkit.sim.program import Program
from shaderkit.sim.watchdog import Endless, Stalled
from shaderkit.spirv import binary

DEFAULT_SUBGROUP_SIZE = 32
_PROGRAMS_KEPT = 48
_ARTIFACTS_KEPT = 256


class Simulator:
    device = Device(
        name="shaderkit simulator",
        driver=f"shaderkit {__version__}",
        software=True,
        features=frozenset(get_args(Feature)) - {"cooperative-matrix"},
        limits=Limits(
            storage_buffers=1 << 20,
            uniform_buffers=1 << 20,
            storage_bytes=1 << 32,
            uniform_bytes=1 << 32,
            push_bytes=1 << 16,
            bind_groups=1 << 10,
            workgroup_bytes=1 << 20,
            workgroup_invocations=1 << 12,
            workgroup_size=(1 << 12, 1 << 12, 1 << 12),
        ),
    )

    def __init__(self) -> None:
        self.instructions = 0
        """SPIR-V instructions run so far, counted once for each invocation."""
        self._artifacts: OrderedDict[str, Artifact] = OrderedDict()
        self._programs: OrderedDict[Any, Program] = OrderedDict()

    def load(self, artifact: Artifact) -> None:
        """Costs nothing until it runs. The artifacts that have gone unused longest are dropped."""
        self._artifacts[artifact.key] = artifact
        self._artifacts.move_to_end(artifact.key)
        if len(self._artifacts) > _ARTIFACTS_KEPT:
            self._artifacts.popitem(last=False)

    def run(self, job: Job) -> Outcome:
        with np.errstate(all="ignore"):
            steps = [
                step if isinstance(step, Snapshot) else (step, self._program(step))
                for step in job.steps
            ]
            run = _Run(job, one_by_one=False)
            try:
                outcome = run.perform(steps)
            except Stalled:
                # A workgroup may wait for an earlier one, which must then have run to its end.
                spent, run = run.work, _Run(job, one_by_one=True)
                outcome = run.perform(steps)
                outcome = replace(outcome, work=outcome.work + spent)
        self.instructions += run.instructions
        return outcome

    def _program(self, launch: Launch) -> Program:
        if (artifact := self._artifacts.get(launch.artifact)) is None:
            raise ToolError(f"the simulator holds no code for `{launch.entry}`: load it first")
        self._artifacts.move_to_end(launch.artifact)
        key = (launch.artifact, launch.entry, repr(sorted(launch.constants.items())))
        if key not in self._programs:
            entry = next(entry for entry in artifact.entry_points if entry.name == launch.entry)
            module = binary.read(artifact.files[entry.file])
            try:
                self._programs[key] = Program(module, entry.symbol, launch.constants)
            except RecursionError:
                raise UnsupportedError(
                    "its control flow nests too deep for the simulator"
                ) from None
            if len(self._programs) > _PROGRAMS_KEPT:
                self._programs.popitem(last=False)
        self._programs.move_to_end(key)
        return self._programs[key]


def _region(memory: Memory, data: Bytes) -> Region:
    region = Region(data[GUARD:], memory.role)
    if memory.role in ("output", "scratch") and memory.size:
        region.forget(slice(memory.size))
    return region


class _Run:
    def __init__(self, job: Job, one_by_one: bool) -> None:
        self.job = job
        self.data = [memory.data.copy() for memory in job.memories]
        self.regions = list(map(_region, job.memories, self.data))
        self.faults = Faults()
        size = job.behaviour.subgroup_size or DEFAULT_SUBGROUP_SIZE
        self.state = JobState(self.regions, self.faults, size, one_by_one)
        self.work = cost.BYTE * sum(map(len, self.data))
        self.instructions = self.loop_trips = 0

    def perform(self, steps: list[Snapshot | tuple[Launch, Program]]) -> Outcome:
        snapshots, finished = [], True
        try:
            for step in steps:
                if isinstance(step, Snapshot):
                    snapshots.append(self.data[step.memory].copy())
                    self._check_defined(step.memory)
                else:
                    self._launch(*step)
        except (cost.OutOfWork, Endless):
            finished = False
        for number, memory in enumerate(self.job.memories):
            if finished and memory.role in ("output", "state"):
                self._check_defined(number)
        faults = (*self.faults.all(), *self._modified_inputs())
        return Outcome(
            tuple(self.data), tuple(snapshots), faults, finished, self.work, self.loop_trips
        )

    def _launch(self, launch: Launch, program: Program) -> None:
        limit = math.inf if self.job.work_limit is None else self.job.work_limit - self.work
        machine = Machine(program, launch, self.state, limit)
        try:
            machine.run()
        finally:
            self.work += machine.work
            self.instructions += machine.instructions
            self.loop_trips = max(self.loop_trips, machine.loop_trips)

    def _check_defined(self, number: int) -> None:
        """Judged late, since an undefined value that is overwritten in time does no harm."""
        memory = self.job.memories[number]
        origins = self.regions[number].stored_origins(memory.size)
        self.faults.depends(origins, f"reaches `{memory.name}`")

    def _modified_inputs(self) -> list[Fault]:
        changed = {
            site: fault
            for memory, data, region in zip(self.job.memories, self.data, self.regions, strict=True)
            if region.changes and not np.array_equal(memory.data, data)
            for site, fault in region.changes.items()
        }
        return list(changed.values())
