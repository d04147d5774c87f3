"""A kernel's sources on one backend."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from shaderkit import compile as compiler
from shaderkit.backends.worker import Worker
from shaderkit.errors import CompileError, LocatedError, SpecError, UnsupportedError
from shaderkit.files import read_text, shown
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.buffer import byte_offset, is_contiguous, on_device, whole
from shaderkit.model.counts import JobCounts
from shaderkit.model.job import Job, Outcome, Samples
from shaderkit.model.names import SUBGROUP_SIZE_MACRO
from shaderkit.model.plan import Buffer, Pass, Plan
from shaderkit.model.result import PipelineStatistics
from shaderkit.model.source import BindKey, Constants, Revision, Source
from shaderkit.run import fit, guards
from shaderkit.run.binding import JobBuilder
from shaderkit.run.memories import MemoryTable
from shaderkit.toolchain.timeout import CompilerTimeout

_RUNS_TIMED = 10
_MATRIX_MACRO = "SK_COOPERATIVE_MATRIX"


@dataclass(frozen=True)
class PreparedJob:
    """A plan, made ready for one backend."""

    job: Job
    artifacts: tuple[Artifact, ...]
    uses_subgroups: bool
    adds_in_f16: bool
    rounds_to_f16: bool
    memory_of: Mapping[Buffer, int]
    ends: tuple[int, ...]
    """Where each memory's padding gives way to its guard band."""
    view_names: Mapping[tuple[int, int, int], str]
    null_addresses: tuple[str, ...]
    """The fields in which zero stands for an address."""
    reinterpreted: tuple[str, ...]
    """A remark for each array whose type is not the shader's."""
    snapshots: tuple[Buffer, ...]
    writers: Mapping[Buffer, Path]
    """The source of the last pass that may write each buffer."""
    uses_matrices: bool
    plain_path: bool
    """Whether it was compiled without the cooperative matrices that the device has."""

    @property
    def rewrites(self) -> tuple[str, ...]:
        """Empty where the backend gets the sources untouched."""
        return tuple(dict.fromkeys(name for each in self.artifacts for name in each.rewrites))

    def read(self, outcome: Outcome, buffer: Buffer) -> NDArray[Any]:
        base = whole(buffer)
        if base.snapshot_of:
            return guards.contents_of(outcome.snapshots[self.snapshots.index(base)], buffer)
        index = self.memory_of[base]
        after = outcome.memories[index]
        return guards.contents_of(after if after.size else self.job.memories[index].data, buffer)

    def name(self, buffer: Buffer) -> str:
        base, index = whole(buffer), self.memory_of[on_device(buffer)]
        name = self.job.memories[index].name + buffer.subscript
        if buffer.base and is_contiguous(buffer):
            name = self.view_names.get((index, byte_offset(buffer), buffer.nbytes), name)
        return f"{name} (snapshot {self.snapshots.index(base) + 1})" if base.snapshot_of else name

    def relevant(self, behaviour: Behaviour) -> Behaviour:
        """Less the choices that this code cannot observe, so that equal runs compare equal."""
        return behaviour if self.uses_subgroups else replace(behaviour, subgroup_size=None)

    def under(self, behaviour: Behaviour, work_limit: float = inf) -> "PreparedJob":
        limit = None if work_limit == inf else work_limit
        job = replace(self.job, behaviour=self.relevant(behaviour), work_limit=limit)
        return replace(self, job=job)


def split_entry(sources: Mapping[str, Source], entry: str) -> tuple[str, str]:
    """The key of the source that a pass names, and the entry point in it."""
    file, _, name = entry.rpartition(":")
    if not file and len(sources) == 1:
        return next(iter(sources)), name
    matches = [file] if file in sources else [key for key in sources if Path(key).name == file]
    if len(matches) != 1:
        forms = " or ".join(f'"{key}:{name}"' for key in sources)
        raise SpecError(f"entry={entry!r} names no source of this kernel; write {forms}")
    return matches[0], name


def source_for(source: Source, step: Pass) -> Source:
    told = {SUBGROUP_SIZE_MACRO: step.subgroup_size} if step.subgroup_size else {}
    return replace(source, defines={**told, **source.defines})


def array_lengths(step: Pass) -> dict[BindKey, int]:
    return {
        key: len(value)
        for key, value in step.bind.items()
        if isinstance(value, list) and value and all(isinstance(each, Buffer) for each in value)
    }


class BackendRunner:
    def __init__(
        self,
        sources: Mapping[str, Source],
        worker: Worker,
        timeout: float,
        compiler_timeout: CompilerTimeout | None = None,
    ) -> None:
        """A kernel's runners share a `compiler_timeout`, so a hung compiler is waited for once."""
        self._compiler_timeout = compiler_timeout or CompilerTimeout(timeout)
        self.sources = sources
        self.worker = worker
        self.timeout = timeout
        self.backend = worker.backend
        self.device = worker.device
        self.name = worker.backend.name
        self.warnings: dict[str, None] = {}
        self.keeps_names = False
        """Set before anything is compiled, for code that is to be explained."""
        self._earlier: dict[Revision, BackendRunner] = {}
        self._built: dict[object, tuple[Source, Artifact, EntryPoint] | LocatedError] = {}

    def at(self, revision: Revision) -> "BackendRunner":
        """For the same sources as they were then."""
        if revision not in self._earlier:
            sources = {key: revision.of(source) for key, source in self.sources.items()}
            self._earlier[revision] = BackendRunner(sources, self.worker, self.timeout)
        return self._earlier[revision]

    @property
    def first_source(self) -> Path:
        """Where a finding that has no file of its own is reported."""
        return next(iter(self.sources.values())).path

    def prepare(
        self,
        plan: Plan,
        *,
        second_poison: bool = False,
        inputs_may_change: bool = False,
        plain_path: bool = False,
    ) -> PreparedJob:
        """Raises `CompileError`, `UnsupportedError`, `SpecError` or `ToolError`.

        `plain_path` asks for the code of a device without cooperative matrices, if there is any.
        """
        plan = self._with_subgroup_size(plan)
        plain_path = self._takes_plain_path(plan, plain_path)
        memories = MemoryTable(second_poison, "state" if inputs_may_change else "input")
        builder = JobBuilder(self.backend, memories)
        artifacts, entries, writers = [], [], {}
        for step in plan.steps:
            if isinstance(step, Buffer):
                builder.snapshot(step)
                continue
            try:
                source, artifact, entry = self._code_for(step, plain_path)
                step = replace(step, constants={**_varied(source, artifact), **step.constants})
                written = builder.launch(step, artifact, entry, self._mentions)
            except SpecError as error:
                raise SpecError(f"{step.place}: {error}") from None
            artifacts.append(artifact)
            entries.append(entry)
            writers.update(dict.fromkeys(written, source.path))
        job = builder.job(plan)
        fit.check_sizes(self.device, job)
        return PreparedJob(
            job,
            tuple(artifacts),
            bool(plan.subgroup_size) or any(entry.uses_subgroups for entry in entries),
            any(entry.adds_in_f16 for entry in entries),
            any(entry.rounds_to_f16 for entry in entries),
            memories.memory_of,
            tuple(memory.padded for memory in memories),
            memories.names,
            tuple(builder.null_addresses),
            tuple(dict.fromkeys(builder.reinterpreted)),
            tuple(builder.snapshots),
            {b: writers[index] for b, index in memories.memory_of.items() if index in writers},
            any(entry.matrices.types for entry in entries),
            plain_path,
        )

    @cached_property
    def has_plain_path(self) -> bool:
        """Whether the sources test for the cooperative matrices that this device has."""
        is_set = any(_MATRIX_MACRO in source.defines for source in self.sources.values())
        offered = "cooperative-matrix" in self.device.features
        return offered and not is_set and self._mentions(_MATRIX_MACRO)

    def _takes_plain_path(self, plan: Plan, asked: bool) -> bool:
        """Also if the device cannot run the matrix path. All passes go the same way."""
        refusal = None
        try:
            codes = [self._code_for(step, False) for step in plan.passes]
            if not (asked and any(entry.matrices.types for _, _, entry in codes)):
                return False
        except UnsupportedError as error:
            refusal = error
        except SpecError:
            return False  # `prepare` says at which pass
        if not self.has_plain_path:
            return False
        try:
            for step in plan.passes:
                self._code_for(step, True)
        except (UnsupportedError, SpecError):
            return False
        except CompileError as error:
            return not error.is_error_directive  # which says that there is no such path
        if refusal:
            self.warnings[f"only its plain path ran, with {_MATRIX_MACRO} 0: {refusal}"] = None
        return True

    @cached_property
    def asks_subgroup_size(self) -> bool:
        return any(map(compiler.asks_subgroup_size, self.sources.values()))

    @cached_property
    def wave_sizes(self) -> dict[str, dict[str, tuple[int, ...]]]:
        """By source and entry point."""
        return {name: compiler.wave_sizes(source) for name, source in self.sources.items()}

    def _with_subgroup_size(self, plan: Plan) -> Plan:
        if not (plan.subgroup_size and self.asks_subgroup_size):
            return plan
        steps = (
            replace(step, subgroup_size=plan.subgroup_size) if isinstance(step, Pass) else step
            for step in plan.steps
        )
        return replace(plan, steps=tuple(steps))

    def submit(self, prepared: PreparedJob) -> None:
        self.worker.submit("run", prepared.job, prepared.artifacts, self.timeout)

    def collect(self) -> Outcome:
        """Raises `HangError` and `CrashError` too."""
        outcome: Outcome = self.worker.collect()
        return outcome

    def run(self, prepared: PreparedJob) -> Outcome:
        self.submit(prepared)
        return self.collect()

    def measure(self, prepared: PreparedJob) -> Samples:
        self.worker.submit("measure", prepared.job, prepared.artifacts, self.timeout * _RUNS_TIMED)
        samples: Samples = self.worker.collect()
        return samples

    def measure_in_turns(self, one: PreparedJob, other: PreparedJob) -> tuple[Samples, Samples]:
        jobs, artifacts = (one.job, other.job), one.artifacts + other.artifacts
        timeout = self.timeout * _RUNS_TIMED * 4  # both, whole and by passes
        self.worker.submit("measure_in_turns", jobs, artifacts, timeout)
        samples: tuple[Samples, Samples] = self.worker.collect()
        return samples

    def profile(self, prepared: PreparedJob) -> JobCounts:
        self.worker.submit("profile", prepared.job, prepared.artifacts, self.timeout * _RUNS_TIMED)
        counts: JobCounts = self.worker.collect()
        return counts

    def statistics(self, prepared: PreparedJob) -> tuple[PipelineStatistics, ...]:
        """Of each distinct pipeline, if the driver reports any."""
        if not self.device.reports_statistics:
            return ()
        job = replace(prepared.job, memories=())
        self.worker.submit("statistics", job, prepared.artifacts, self.timeout)
        found: tuple[PipelineStatistics, ...] = self.worker.collect()
        return found

    def is_compiled_for(self, plan: Plan) -> bool:
        return all(
            build_key(step, False) in self._built for step in self._with_subgroup_size(plan).passes
        )

    def build(self, source: Source, step: Pass, entry: str, plain_path: bool) -> Artifact:
        features = self.device.features
        return compiler.build(
            source,
            self.backend.target,
            features=features - {"cooperative-matrix"} if plain_path else features,
            constants=step.constants,
            array_lengths=array_lengths(step),
            entries=[entry],
            named=self.keeps_names,
        )

    def _code_for(self, step: Pass, plain_path: bool) -> tuple[Source, Artifact, EntryPoint]:
        key = build_key(step, plain_path)
        if key not in self._built:
            try:
                self._built[key] = self._compile(step, plain_path)
            except LocatedError as error:
                self._built[key] = error
        built = self._built[key]
        if isinstance(built, LocatedError):
            raise built.with_traceback(None)
        return built

    def _compile(self, step: Pass, plain_path: bool) -> tuple[Source, Artifact, EntryPoint]:
        file, name = split_entry(self.sources, step.entry)
        source = source_for(self.sources[file], step)
        if not source.path.is_file():
            raise SpecError(f"the source {shown(source.path)} does not exist")
        try:
            with self._compiler_timeout.applied():
                artifact = self.build(source, step, name, plain_path)
        except CompileError as error:
            raise CompileError(error.message, error.file or str(source.path), error.line) from None
        entry = next((each for each in artifact.entry_points if each.name == name), None)
        if entry is None:
            declared = ", ".join(each.name for each in artifact.entry_points)
            raise SpecError(f"{file} has no entry point {name!r}; it declares {declared}")
        fit.check_entry(self.device, artifact, entry)
        prefix = f"{file}: " if len(self.sources) > 1 else ""
        self.warnings |= dict.fromkeys(prefix + warning for warning in artifact.warnings)
        return source, artifact, entry

    def _mentions(self, name: str) -> bool:
        return name in self._conditional_words

    @cached_property
    def _conditional_words(self) -> set[str]:
        """The words that a define or a template could have removed from the compiled code."""
        words: set[str] = set()
        for source in self.sources.values():
            for path in compiler.dependencies(source):
                if path.is_file() and path.suffix.lower() != ".spv":
                    text = read_text(path)
                    if source.preprocess is None:
                        text = " ".join(re.findall(r"(?s)#\s*if.*#\s*endif", text))
                    words.update(re.findall(r"\w+", text))
        return words


def build_key(step: Pass, plain_path: bool) -> object:
    return (
        step.entry,
        step.subgroup_size,
        plain_path,
        tuple(step.constants.items()),
        tuple(array_lengths(step).items()),
    )


def _varied(source: Source, artifact: Artifact) -> Constants:
    """What the variant sets of the constants that are still open."""
    values = ((each.name, source.defines.get(each.name or "")) for each in artifact.constants)
    return {name: x for name, x in values if name in source.varied and isinstance(x, int | float)}
