"""Finds a launch that a draft can repeat without a fault, and sees what it does to each buffer."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from shaderkit.launches import Launcher, LaunchSearch, Values
from shaderkit.launches.launcher import USUAL
from shaderkit.launches.parameters import Parameter
from shaderkit.launches.recording import Recorder, Recording
from shaderkit.model.artifact import Layout
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Fault
from shaderkit.run import layouts
from shaderkit.scaffold.formulas import formula, rounded_up
from shaderkit.sim.ir.operations import MemoryOperation, UndefinedIf

LARGEST = 300
_PROBES = (8, LARGEST, 3, 1, 14, 67, 128, 257)
_COUNT = re.compile(r"(?i)(^|[._])(n|ne|k|len|length|size|count|cols|total|num\w*|n_\w+)$")
_OTHER_SIZES = (4, 128)
_VARIES = "how much of it is used varies"
_MILD = {"normal": "positive", "bits": "ones"}
_FIRST_ELEMENT = {"ascending": "zeros", "swapped": "zeros"}
"""For indices into a short table."""
_WORD = 4
_MOST_GROWN, _MOST_CANDIDATES = 4, 24
_LAUNCH_WORK, _SURVEY_WORK = 1.0, 4.0
"""In the simulator's units."""

DraftRole = Literal["input", "output", "state"]


@dataclass(frozen=True)
class SurveyedBuffer:
    use: DraftRole
    count: str
    """A formula, in the units of `unit_of`."""
    note: str = ""


@dataclass(frozen=True)
class Survey:
    launcher: Launcher
    values: Values
    recording: Recording
    faults: tuple[Fault, ...]
    """Also at other subgroup sizes."""
    buffers: Mapping[int, SurveyedBuffer]
    """By memory."""
    takes_any_floats: bool
    domain_limited: frozenset[Parameter]
    """Those with which an operation can be undefined."""
    formulas: Mapping[str, str] = field(default_factory=dict)
    """For the parameters that follow `n`."""


def unit_of(layout: Layout | None) -> int:
    """The bytes in which a buffer's size is counted: its array's element, else one.

    What an address leads to has no layout, and is counted in words.
    """
    offset, inner = layouts.unwrapped(layout) if layout else (0, None)
    if inner is None:
        return _WORD
    return inner.stride if inner.count is None and inner.element and not offset else 1


def survey(launcher: Launcher, *, at_one_size: bool) -> Survey:
    """`at_one_size`: the code is built for subgroups of the usual size."""
    return _Surveyor(launcher, at_one_size).survey()


class _Surveyor:
    def __init__(self, launcher: Launcher, at_one_size: bool) -> None:
        self._launcher, self._recorder = launcher, Recorder(launcher.artifact)
        self._parameters = list(launcher.parameters.values())
        self._elements = [each for each in self._parameters if each.input.kind == "elements"]
        self._resources = {
            memory: launcher.artifact.resources[index]
            for index, memories in launcher.memories_of.items()
            for memory in memories
        }
        self._work = 0.0
        self._other_sizes = _OTHER_SIZES if launcher.uses_subgroups and not at_one_size else ()

    def survey(self) -> Survey:
        values, recording = self._chosen()
        domain_limited = self._domain_limited()
        # A few normal numbers may all be positive by chance.
        if any(each.is_float for each in domain_limited):
            positive = {k: "positive" if v == "normal" else v for k, v in values.items()}
            if _is_clean(other := self._run(positive)):
                values, recording = positive, other
        others = self._with_other_floats(values) if _is_clean(recording) else []
        sized = self._at_other_sizes(values)
        buffers = {
            m: self._buffer(m, [recording, *others, *sized]) for m in self._buffers(recording)
        }
        is_steady = all(
            self._buffer(m, [recording, *sized]) == each for m, each in buffers.items()
        ) and all(map(_is_clean, others))
        is_robust = is_steady and not any(each.is_float for each in domain_limited)
        faults = tuple(fault for each in (recording, *sized) for fault in each.faults)
        fixed = Survey(
            self._launcher, values, recording, faults, buffers, is_robust, domain_limited
        )
        has_table = any(each.addresses and each.role == "state" for each in recording.job.memories)
        can_grow = (
            _is_clean(recording)
            and not faults
            and not has_table
            and (is_steady or bool(domain_limited))
        )
        grown = (self._grown(fixed, each) for each in self._growths(values) if can_grow)
        return next(filter(None, grown), fixed)

    def _at_other_sizes(self, values: Values) -> list[Recording]:
        return [self._run(values, replace(USUAL, subgroup_size=n)) for n in self._other_sizes]

    def _run(self, values: Values, device: Behaviour = USUAL) -> Recording:
        job = self._launcher.job(values, device)
        job = replace(job, assumes=frozenset(), work_limit=_LAUNCH_WORK)
        recording = self._recorder.run(job)
        self._work += recording.outcome.work
        return recording

    def _chosen(self) -> tuple[Values, Recording]:
        """The faultless launch that runs the most code, or else the least faulty."""
        tried: dict[object, tuple[Values, Recording]] = {}
        for values in self._candidates():
            for each in (values, _with(values, _MILD), _with(values, _FIRST_ELEMENT)):
                if (key := tuple(each.items())) not in tried:
                    tried[key] = each, self._run(each)
                recording = tried[key][1]
                is_fit = _is_clean(recording) and recording.written
                if is_fit and all(map(_is_clean, self._at_other_sizes(each))):
                    return tried[key]
                if not any(
                    fault.kind in ("undefined", "out-of-bounds") for fault in recording.faults
                ):
                    break
        return min(tried.values(), key=lambda pair: _badness(pair[1]))

    def _candidates(self) -> Iterator[Values]:
        search = LaunchSearch(self._launcher)
        search.explore()
        runs = [run for run in search.runs if run.outcome.finished and not run.paths.overran]
        runs.sort(key=lambda run: -len(run.paths.steps))
        alone = {each.name: 1 for each in self._parameters if each.input.kind == "groups"}
        for run in runs[: _MOST_CANDIDATES // 2]:
            if self._work < _SURVEY_WORK:
                yield from map(self._repeatable, (run.values, {**run.values, **alone}))
        for size in (8, 32, 256, 4, 1):
            yield self._repeatable({**self._launcher.usual(size), **alone})

    def _repeatable(self, values: Values) -> Values:
        """A draft draws other random numbers, so none may be an index."""
        chosen = dict(values)
        for each in self._elements:
            is_random = values[each.name] in ("small", "bits")
            if is_random and (each.use.indexes or each.use.decides):
                chosen[each.name] = "ascending"
        return chosen

    def _with_other_floats(self, values: Values) -> list[Recording]:
        floats = [each.name for each in self._elements if values[each.name] == "normal"]
        patterns = ("edges", "zeros", "positive") if floats else ()
        return [self._run({**values, **dict.fromkeys(floats, each)}) for each in patterns]

    def _domain_limited(self) -> frozenset[Parameter]:
        dependence, known = self._launcher.dependence, self._launcher.parameters
        risky = (step for step in dependence.steps if isinstance(step.op, UndefinedIf))
        inputs = dependence.of(step.operands[1] for step in risky)
        return frozenset(known[each] for each in inputs if each.kind == "elements")

    def _buffers(self, recording: Recording) -> list[int]:
        memories = range(len(recording.job.memories))
        return [m for m in memories if m not in self._resources or self._is_storage(m)]

    def _is_storage(self, memory: int) -> bool:
        return self._resources[memory].kind == "storage"

    @cached_property
    def _stored_to(self) -> set[object]:
        operations = (step.op for step in self._launcher.dependence.steps)
        stores = (op for op in operations if isinstance(op, MemoryOperation) and op.writes)
        return {op.access.variable.binding for op in stores}

    def _bytes(self, memory: int, recording: Recording) -> int:
        usage, resource = recording.usage.buffers.get(memory), self._resources.get(memory)
        end, given = usage.end if usage else 0, recording.job.memories[memory].size
        if resource is None:
            return -(-end // _WORD) * _WORD
        places = {(slot.group, slot.binding) for slot in resource.slots}
        if any(each.is_length and each.input.binding in places for each in self._parameters):
            return given
        least = max(end, resource.layout.size)
        return min(given, layouts.padded_size(resource.layout, least)) if least else 0

    def _count(self, memory: int, recording: Recording) -> int:
        resource = self._resources.get(memory)
        return self._bytes(memory, recording) // unit_of(resource.layout if resource else None)

    def _use(self, memory: int, recordings: list[Recording]) -> tuple[DraftRole, str]:
        resource = self._resources.get(memory)
        if not any(memory in each.written for each in recordings):
            slots = resource.slots if resource and resource.length is None else ()
            if any((slot.group, slot.binding) in self._stored_to for slot in slots):
                return "state", "this launch never writes it"
            return "input", ""
        for recording in recordings:
            usage, size = recording.usage.buffers.get(memory), self._bytes(memory, recording)
            if usage and usage.reads_initial:
                return "state", "it is read and written"
            gaps = layouts.gaps(resource.layout, size) if resource else None
            filled = usage.store[:size] != 0 if usage else None
            if size and (filled is None or not (filled if gaps is None else filled | gaps).all()):
                return "state", "only part of it is written"
        return "output", ""

    def _buffer(self, memory: int, recordings: list[Recording]) -> SurveyedBuffer:
        use, note = self._use(memory, recordings)
        counts = {self._count(memory, each) for each in recordings}
        if len(counts) == 1:
            return SurveyedBuffer(use, str(counts.pop()), note)
        resource = self._resources.get(memory)
        unit = unit_of(resource.layout if resource else None)
        count = recordings[0].job.memories[memory].size // unit
        use = "input" if use == "input" else "state"
        return SurveyedBuffer(use, str(count), _VARIES)

    def _growths(self, values: Values) -> Iterator[dict[str, int]]:
        """Each gives the parameters that are to follow `n`, with what divides it for each."""
        lengths = {each.name: 1 for each in self._parameters if each.is_length}
        sizes = [each for each in self._parameters if each.is_size and not each.is_length]
        sizes = [each for each in sizes if each.fitted(LARGEST) == LARGEST and values[each.name]]
        sizes.sort(key=lambda each: (not _COUNT.search(each.name), not each.use.decides))
        width = self._launcher.entry.workgroup_size[0]
        has_grid = "groups.x" in values
        grids = [{"groups.x": width}, {}, {"groups.x": 1}] if has_grid else [{}]
        for chosen in [{each.name: 1} for each in sizes[:_MOST_GROWN]] or [{}]:
            yield from (
                {**lengths, **chosen, **grid} for grid in grids if lengths or chosen or grid
            )

    def _grown(self, fixed: Survey, divisors: Mapping[str, int]) -> Survey | None:
        probes: dict[int, Recording] = {}
        for n in _PROBES:
            if self._work > 2 * _SURVEY_WORK:
                return None
            grown = {name: -(-n // divisor) for name, divisor in divisors.items()}
            values = {**fixed.values, **grown}
            probes[n] = self._run(values)
            if not _is_clean(probes[n]):
                return None
            for other in self._at_other_sizes(values) if n in _PROBES[:3] else ():
                pair = [probes[n], other]
                if not _is_clean(other) or any(
                    self._buffer(m, pair) != self._buffer(m, pair[:1]) for m in fixed.buffers
                ):
                    return None
        buffers, width = {}, self._launcher.entry.workgroup_size[0]
        for memory, before in fixed.buffers.items():
            count = formula({n: self._count(memory, each) for n, each in probes.items()}, width)
            use, note = self._use(memory, list(probes.values()))
            if count is None or use != before.use or before.note == _VARIES:
                return None
            buffers[memory] = SurveyedBuffer(use, count, note)
        ran = set().union(*(each.usage.blocks for each in probes.values()))
        if not ran >= fixed.recording.usage.blocks:
            return None
        formulas = {name: rounded_up(divisor) for name, divisor in divisors.items()}
        return replace(fixed, buffers=buffers, formulas=formulas)


def _with(values: Values, patterns: Mapping[str, str]) -> Values:
    return {k: patterns.get(v, v) if isinstance(v, str) else v for k, v in values.items()}


def _badness(recording: Recording) -> tuple[bool, bool, int]:
    return not recording.outcome.finished, not recording.written, len(recording.faults)


def _is_clean(recording: Recording) -> bool:
    return recording.outcome.finished and not recording.faults
