"""Runs jobs, as a backend's engine does, and says what went wrong in them."""

import gc
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from shaderkit.errors import ToolError, UnsupportedError
from shaderkit.model.artifact import Artifact, EntryPoint, Feature
from shaderkit.model.counts import JobCounts
from shaderkit.model.job import GUARD, Bytes, Device, Fault, Job, Launch, Outcome, Snapshot
from shaderkit.model.launching import indirect_groups, relocated
from shaderkit.model.limits import Limits
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.sim.decode.entry_point import decode
from shaderkit.sim.exec.addresses import address_of
from shaderkit.sim.exec.compiled_shader import CompiledShader
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.ir.nodes import Shader
from shaderkit.sim.observe.cost import OutOfWork
from shaderkit.sim.observe.faults import FaultSite
from shaderkit.sim.observe.loops import Endless, Stalled
from shaderkit.sim.observe.matrices import InvalidPipeline
from shaderkit.sim.observe.observer import Observations, Observer
from shaderkit.sim.observe.registry import EDITING, OBSERVERS, TRACING
from shaderkit.sim.passes.caveats import caveats
from shaderkit.sim.passes.pipeline import PROFILING, passes_for
from shaderkit.sim.profiler import count_lines
from shaderkit.spirv import binary
from shaderkit.version import __version__

_JobStep = Snapshot | tuple[Launch, CompiledShader]

_SHADERS_KEPT = 48
_ARTIFACTS_KEPT = 256


class _Options(NamedTuple):
    """All of a job that decides how a shader is decoded."""

    widened: bool
    subgroup_size: int
    named: bool
    fused: bool
    profiled: bool


class Simulator:
    device = Device(
        name="shaderkit simulator",
        driver=f"shaderkit {__version__}",
        software=True,
        features=frozenset(get_args(Feature)),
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
            storage_alignment=1,
            uniform_alignment=1,
        ),
    )

    def __init__(self, observers: Sequence[Callable[..., Observer]] = OBSERVERS) -> None:
        self.observers = observers
        self.instructions = 0
        """SPIR-V instructions run so far, counted once for each invocation."""
        self._artifacts: OrderedDict[str, Artifact] = OrderedDict()
        self._shaders: OrderedDict[object, CompiledShader] = OrderedDict()

    def load(self, artifact: Artifact) -> None:
        """Costs nothing until it runs. The artifacts that have gone unused longest are dropped."""
        self._artifacts[artifact.key] = artifact
        self._artifacts.move_to_end(artifact.key)
        if len(self._artifacts) > _ARTIFACTS_KEPT:
            self._artifacts.popitem(last=False)

    def decoded(self, launch: Launch, job: Job) -> Shader:
        """The very code that the launch would run."""
        with np.errstate(all="ignore"):
            return self._compiled(launch, job).shader

    def run(self, job: Job) -> Outcome:
        job = _with_addresses(job)
        with np.errstate(all="ignore"), _collector_paused() if job.trace else nullcontext():
            steps = [
                step if isinstance(step, Snapshot) else (step, self._compiled(step, job))
                for step in job.steps
            ]
            seen = Observations()
            try:
                return self._perform(job, steps, seen, one_by_one=False)
            except Stalled:
                # A workgroup may wait for an earlier one, which must then have run to its end.
                outcome = self._perform(job, steps, Observations(), one_by_one=True)
                return replace(outcome, work=outcome.work + seen.work)

    def profile(self, job: Job) -> JobCounts:
        """Counts what each line does in a few workgroups, and looks for no faults."""
        job = _with_addresses(job)
        launches = (step for step in job.steps if isinstance(step, Launch))
        with np.errstate(all="ignore"):
            return count_lines(job, [(x, self._compiled(x, job, profiled=True)) for x in launches])

    def _perform(
        self, job: Job, steps: list[_JobStep], seen: Observations, *, one_by_one: bool
    ) -> Outcome:
        data = tuple(memory.data.copy() for memory in job.memories)
        buffers = [Region(d[GUARD:], m.role) for d, m in zip(data, job.memories, strict=True)]
        kinds = TRACING if job.trace else EDITING if job.edit else self.observers
        observers = [kind(job, buffers, seen) for kind in kinds]
        subscribers = [observer.attach for observer in observers]

        def read_back(memory: int) -> None:
            for observer in observers:
                observer.read_back(memory)

        snapshots, finished = [], True
        try:
            for step in steps:
                if isinstance(step, Snapshot):
                    snapshots.append(data[step.memory].copy())
                    read_back(step.memory)
                else:
                    launch, shader = step
                    if launch.indirect:
                        launch = replace(launch, groups=_groups(job, launch, data, observers, seen))
                    shader.launch(launch, buffers, job.behaviour, subscribers, one_by_one)
            for number, memory in enumerate(job.memories):
                if memory.role in ("output", "state"):
                    read_back(number)
        except (OutOfWork, Endless, InvalidPipeline, _WildCounts):
            finished = False
        for observer in observers:
            observer.job_ended(finished)
        self.instructions += seen.instructions
        shaders = [step[1] for step in steps if isinstance(step, tuple)]
        return Outcome(
            data,
            tuple(snapshots),
            seen.faults.all(),
            finished,
            seen.work,
            seen.loop_trips,
            seen.executed,
            frozenset().union(*(shader.sensitive_to for shader in shaders)),
            seen.float16_roundings,
            seen.trace,
            tuple(each for shader in shaders for each in shader.caveats),
        )

    def _compiled(self, launch: Launch, job: Job, profiled: bool = False) -> CompiledShader:
        if (artifact := self._artifacts.get(launch.artifact)) is None:
            raise ToolError(f"the simulator holds no code for `{launch.entry}`: load it first")
        self._artifacts.move_to_end(launch.artifact)
        entry = next(entry for entry in artifact.entry_points if entry.name == launch.entry)
        behaviour, named = job.behaviour, bool(job.trace and job.trace.watches is not None)
        options = _Options(
            behaviour.takes("widened-float16") and (entry.adds_in_f16 or entry.rounds_to_f16),
            (behaviour.subgroup_size or USUAL_SUBGROUP_SIZE)
            * ("cooperative-matrix" in entry.needs),
            named,
            named and behaviour.takes("fused-products"),
            profiled,
        )
        key = (launch.artifact, launch.entry, repr(sorted(launch.constants.items())), options)
        if key not in self._shaders:
            self._shaders[key] = _prepare(artifact, entry, launch, options)
            if len(self._shaders) > _SHADERS_KEPT:
                self._shaders.popitem(last=False)
        self._shaders.move_to_end(key)
        return self._shaders[key]


def _with_addresses(job: Job) -> Job:
    reachable = next((step.reachable for step in job.steps if isinstance(step, Launch)), ())
    return relocated(job, lambda view: address_of(view, reachable))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A trace makes many objects that all last, and scanning them would double its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


class _WildCounts(Exception):
    """An indirect launch cannot be made. The fault is recorded."""


def _groups(
    job: Job, launch: Launch, data: Sequence[Bytes], observers: list[Observer], seen: Observations
) -> tuple[int, int, int]:
    assert launch.indirect is not None
    view, known = launch.indirect.view, len(seen.faults.all())
    for observer in observers:
        observer.counts_read(view)
    if len(seen.faults.all()) > known:
        raise _WildCounts
    groups = indirect_groups(job, launch, data[view.memory])
    if isinstance(groups, Fault):
        seen.faults.put(FaultSite(view.name, None), groups)
        raise _WildCounts
    return groups


def _prepare(
    artifact: Artifact, entry: EntryPoint, launch: Launch, options: _Options
) -> CompiledShader:
    widened, subgroup_size, named, fused, profiled = options
    module = binary.read(artifact.files[entry.file])
    try:
        shader = decode(
            module,
            entry.symbol,
            launch.constants,
            artifact.language,
            widened,
            subgroup_size,
            named,
            profiled,
        )
        for run_pass in PROFILING if profiled else passes_for(named, fused):
            run_pass(shader)
        compiled = CompiledShader(shader, caveats(shader, module))
    except RecursionError:
        raise UnsupportedError("its control flow nests too deep for the simulator") from None
    if widened:
        compiled.sensitive_to |= {"widened-float16"}
    return compiled
