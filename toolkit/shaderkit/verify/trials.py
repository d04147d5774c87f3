"""The launches on which a source and its translations are compared."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle, islice, zip_longest
from math import isfinite, prod

import numpy as np

from shaderkit.launches import Launcher, LaunchSearch, Run, Values
from shaderkit.launches.parameters import Parameter, ParameterValue
from shaderkit.launches.recording import Recorder, Recording
from shaderkit.model.behaviour import Behaviour, Freedom

_SIZES = (13, 7, 11, 5, 17, 9, 6, 10)
_OFFSETS = (4, 1, 3, 2)
_FLOATS = (1.625, 0.3, 2.75, 0.1, 1.1)
_MOST_TIES = 3
_MOST_LENGTHENED = 4
_OTHER_SUBGROUP_SIZE = 8
_CHECKS = 6
"""A launch may take this many times the work with every check on."""

_ROUNDINGS: tuple[frozenset[Freedom], ...] = (
    frozenset({"unfused-fma"}),
    frozenset({"fused-products"}),
    frozenset({"reciprocal-division", "reciprocal-sqrt", "from-exponentials"}),
    frozenset({"nan-operand", "median-clamp"}),
    frozenset({"widened-float16"}),
)
_ORDERS: tuple[frozenset[Freedom], ...] = (
    frozenset({"reversed-atomics", "reversed-workgroups"}),
    frozenset({"shuffled-atomics"}),
)


@dataclass(frozen=True, eq=False)
class SourceTrial:
    """One launch of the source."""

    values: Values
    recording: Recording
    recorder: Recorder

    @cached_property
    def other_roundings(self) -> list[Recording]:
        return self._under(_ROUNDINGS)

    @cached_property
    def other_orders(self) -> list[Recording]:
        return self._under(_ORDERS) if self._can_differ(_ORDERS[1]) else []

    def _can_differ(self, freedoms: frozenset[Freedom]) -> bool:
        return not freedoms.isdisjoint(self.recording.outcome.sensitive_to)

    def _under(self, choices: tuple[frozenset[Freedom], ...]) -> list[Recording]:
        job = self.recording.job
        devices = (replace(job.behaviour, freedoms=each) for each in choices)
        runs = (self.recorder.run(replace(job, behaviour=each)) for each in devices)
        return [run for run in runs if run.outcome.finished]


def trials_of(launcher: Launcher, behaviour: Behaviour) -> list[SourceTrial]:
    """Those that the search needed for coverage, and some that tell values apart."""
    search = LaunchSearch(launcher, behaviour)
    search.explore()
    useful = [run for run in search.useful if run.outcome.finished]
    useful = useful or [run for run in search.runs if run.outcome.finished][:1]
    useful = [_within_buffers(search, run) for run in useful]
    launches = [(run.values, behaviour) for run in useful]
    if useful:
        best = max(useful, key=lambda run: (bool(run.paths.written), len(run.paths.steps))).values
        launches += [(values, behaviour) for values in _longer_loops(search, useful, best)]
        launches += [(values, behaviour) for values in _variations(launcher, best)]
        if launcher.uses_subgroups:
            launches.append((best, replace(behaviour, subgroup_size=_OTHER_SUBGROUP_SIZE)))
    recorder, trials = Recorder(launcher.artifact), []
    distinct = {(tuple(sorted(values.items())), device): values for values, device in launches}
    for (_, device), values in distinct.items():
        # Without robust access, a read out of bounds is a fault in every language alike.
        job = replace(launcher.job(values, device), assumes=frozenset())
        recording = recorder.run(replace(job, work_limit=_CHECKS * search.work_limit))
        if recording.outcome.finished:
            trials.append(SourceTrial(values, recording, recorder))
    return trials


def _within_buffers(search: LaunchSearch, run: Run) -> Run:
    """Large strides lead past the buffers, where all is undefined, and decide no branch."""
    if not run.paths.overran:
        return run
    sizes = (each for each in search.launcher.parameters.values() if each.is_size)
    other = search.attempt({**run.values, **{x.name: 2 for x in sizes if not x.use.decides}})
    return other if other.outcome.finished else run


def _longer_loops(search: LaunchSearch, useful: list[Run], base: Values) -> Iterator[Values]:
    """A loop that strides by the workgroup's size goes round only past that."""
    launcher = search.launcher
    large = 2 * prod(launcher.entry.workgroup_size) + 292  # also past a block of 256
    repeated = {loop for run in useful for loop in run.paths.repeated}
    sizes = (each for each in launcher.parameters.values() if each.is_size and each.use.decides)
    for each in islice(sizes, _MOST_LENGTHENED):
        if repeated.issuperset(launcher.dependence.loop_exits):
            return
        run = search.attempt({**base, each.name: each.fitted(large)})
        if run.outcome.finished and not run.paths.repeated <= repeated:
            repeated |= run.paths.repeated
            yield run.values


def _variations(launcher: Launcher, base: Values) -> Iterator[Values]:
    """Where fields are all alike, one may be taken for another; mild data hides signs and ties."""
    parameters = list(launcher.parameters.values())
    sizes, offsets, floats = cycle(_SIZES), cycle(_OFFSETS), cycle(_FLOATS)

    def apart(each: Parameter) -> ParameterValue:
        if each.input.kind == "groups":
            return 2 if each.input.offset else 3
        if each.is_size:
            return next(sizes)
        if each.input.kind == "elements" or (each.use.decides and not each.use.indexes):
            return base[each.name]
        return next(floats if each.is_float else offsets)

    def at_edges(each: Parameter) -> ParameterValue:
        if each.input.kind == "elements" and not each.use.indexes:
            return "edges"
        is_signed = each.input.kind == "field" and each.input.dtype.kind in "if"
        is_operand = not (each.use.indexes or each.use.decides)
        return -3 if is_signed and is_operand else base[each.name]

    alone = {each.name: 1 for each in parameters if each.input.kind == "groups"}
    deciding = [each for each in parameters if each.is_size and each.use.decides]
    larger = {each.name: each.fitted(100) for each in deciding}
    yield {each.name: apart(each) for each in parameters}
    yield {**base, **larger, **alone}
    yield {**{each.name: at_edges(each) for each in parameters}, **larger}
    yield {**{each.name: at_edges(each) for each in parameters}, **alone}
    tested = {each: _tested(each) for each in parameters if each.input.kind == "elements"}
    for row in islice(zip_longest(*tested.values()), _MOST_TIES):
        ties = {each.name: tie for each, tie in zip(tested, row, strict=True) if tie is not None}
        yield {**base, **ties}


def _tested(each: Parameter) -> list[ParameterValue]:
    """The constants that it is compared with, at which `<` differs from `<=`."""
    finite = sorted(filter(isfinite, each.use.constants), key=abs)
    if each.is_float:
        return list(finite)
    return [int(x) for x in finite if 0 <= x <= np.iinfo(each.input.dtype).max]
