"""Tells the faults of a shader from those of the values that were made up for it.

A fault is the host's if some other launch runs the same code without it. What counts as the same
code differs by the kind of fault, since any fault goes away in a launch that does next to nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from math import prod

from shaderkit.errors import LocatedError, SpecError
from shaderkit.launches import Run, Values
from shaderkit.launches.constants import key_of, open_constants
from shaderkit.launches.parameters import Parameter, Value
from shaderkit.model.behaviour import SUBGROUP_SIZES
from shaderkit.model.job import Fault
from shaderkit.model.result import FindingKind
from shaderkit.model.source import Constants
from shaderkit.sim.ir.operations import Barrier
from shaderkit.validate.bare.devices import macro_numbers
from shaderkit.validate.bare.sites import FaultCode, reaches
from shaderkit.validate.bare.trials import Trials

_KINDS: tuple[FindingKind, ...] = (
    "out-of-bounds",
    "divergent-barrier",
    "race",
    "uninitialized",
    "undefined",
    "timeout",
)
"""Each may be a mere consequence of those before it."""
_SIZES = (8, 32, 64, 4, 16, 128, 256, 512, 1024, 2)
_UNEVEN = ("ascending", "swapped", "normal", "bits")
"""The patterns whose elements differ."""
_WORK = 1.0
"""For one fault."""
_MOST_WORK = 5.0
_HARMLESS_RUNS = 6

FaultKey = tuple[FindingKind, tuple[str, ...]]


def key_of_fault(fault: Fault) -> FaultKey:
    return fault.kind, fault.sites


def shows(run: Run, key: FaultKey) -> bool:
    return key in map(key_of_fault, run.outcome.faults)


@dataclass(frozen=True)
class Verdict:
    fault: Fault
    witness: Run
    variable: str
    indexing: tuple[str, ...]
    """The parameters that its indices depend on."""
    is_shaders: bool
    cure: Run | None = None
    """A launch that runs the same code without it."""
    is_harmless: bool = False
    """For a race: no launch let the order change a result."""
    sizes: tuple[int, ...] = ()
    """The subgroup sizes at which it shows, where launches hold no record of that."""


def verdicts(trials: Trials) -> Iterator[Verdict]:
    """One for each fault, but for those that only ever come with another that is the host's."""
    found = {key_of_fault(f): f for run in trials.runs for f in run.outcome.faults}
    excused: set[FaultKey] = set()
    settled: set[tuple[FindingKind, str]] = set()
    before = _spent(trials)
    faults = [fault for fault in found.values() if fault.kind in _KINDS]
    for key in map(key_of_fault, sorted(faults, key=_order)):
        witnesses = [
            run
            for run in trials.runs
            if shows(run, key) and excused.isdisjoint(map(key_of_fault, run.outcome.faults))
        ]
        if not witnesses or _spent(trials) - before > _MOST_WORK:
            excused.add(key)
            continue
        witness = min(witnesses, key=partial(_oddity, trials.usual_size))
        fault = next(each for each in witness.outcome.faults if key_of_fault(each) == key)
        code = FaultCode(fault, witness)
        if fault.kind in ("race", "divergent-barrier") or (key[0], code.variable) not in settled:
            verdict = _Defence(trials, fault, witness, code).verdict()
            if verdict.is_shaders:
                settled.add((fault.kind, code.variable))
            elif not verdict.is_harmless:
                excused.add(key)
            yield verdict


def is_meant_for(trials: Trials, clean: set[int]) -> bool:
    """Whether the host may well keep to the subgroup sizes at which a fault does not show: it has
    asked its device, or it sets a macro or a constant that is just where those sizes end."""
    if trials.is_fitted_to_device:
        return trials.usual_size in clean
    ends = {min(clean), max(clean)} - {SUBGROUP_SIZES[0], SUBGROUP_SIZES[-1]} if clean else set()
    used = (trials.bare.constants[index] for index in trials.entry.constants)
    settings = [trials.given.get(key_of(each), each.default) for each in used]
    return not ends.isdisjoint([*settings, *macro_numbers(trials.source).values()])


def seen_in(run: Run, verdicts: list[Verdict]) -> Iterator[Verdict]:
    """Those whose faults this launch has, as it has them."""
    own = {key_of_fault(fault): fault for fault in run.outcome.faults}
    for verdict in verdicts:
        if fault := own.get(key_of_fault(verdict.fault)):
            yield replace(verdict, fault=fault, witness=run)


def _spent(trials: Trials) -> float:
    return sum(run.outcome.work for run in trials.runs)


def _order(fault: Fault) -> tuple[int, bool, int]:
    is_write = fault.access == "write" or fault.both_write
    return _KINDS.index(fault.kind), not is_write, fault.line or 0


def _oddity(usual_size: int, run: Run) -> tuple[object, ...]:
    """The usual device first, and then the most usual values."""
    size, usual = run.behaviour.subgroup_size or 0, run.launcher.usual(8)
    odd = sum(value not in (usual[name], 32, 256) for name, value in run.values.items())
    return bool(run.behaviour.freedoms), abs(size - usual_size), odd, run.outcome.work


class _Defence:
    """Looks for the launch that would clear the shader of one fault."""

    def __init__(self, trials: Trials, fault: Fault, witness: Run, code: FaultCode) -> None:
        self._trials, self._fault, self._witness, self._code = trials, fault, witness, code
        self._key = key_of_fault(fault)
        self._is_unordered_read = fault.kind == "race" and not fault.both_write

    def verdict(self) -> Verdict:
        fault, code = self._fault, self._code
        is_hosts = self._is_hosts_anyway()
        cure = None if is_hosts else self._by_constants() or self._by_values()
        names = tuple(each.name for each in code.parameters(only_indices=True))
        verdict = Verdict(fault, self._witness, code.variable, names, not (is_hosts or cure), cure)
        if verdict.is_shaders and self._is_unordered_read and not self._matters():
            return replace(verdict, is_shaders=False, is_harmless=True)
        return verdict

    def _matters(self) -> bool:
        """A launch that was cut short, or that lost writes, cannot show that it does not."""
        showing = [run for run in self._trials.runs if shows(run, self._key)]
        whole = [run for run in showing if run.outcome.finished and not run.paths.overran]
        whole.sort(key=lambda run: -len(run.paths.arms) - len(run.paths.repeated))
        chosen = dict.fromkeys(whole[:1] + whole[:: len(whole) // _HARMLESS_RUNS + 1])
        return not whole or any(run.launcher.race_matters(run, self._key[1]) for run in chosen)

    def _is_hosts_anyway(self) -> bool:
        fault, witness, code = self._fault, self._witness, self._code
        if witness.behaviour.freedoms:  # a host can require full subgroups
            return True
        if is_meant_for(self._trials, self._clean_sizes()):
            return True
        is_aimed = fault.kind in ("out-of-bounds", "uninitialized")
        return code.is_indexed_by_data and (is_aimed or (fault.both_write and not code.is_update))

    def _clean_sizes(self) -> set[int]:
        runs = (self._trials.at_size(self._witness, size) for size in self._trials.sizes)
        return {run.behaviour.subgroup_size or 0 for run in runs if not shows(run, self._key)}

    def _by_constants(self) -> Run | None:
        for constants in self._other_constants():
            with suppress(LocatedError, SpecError):
                run = self._trials.attempt(self._witness.values, self._witness.behaviour, constants)
                if self._is_clean(run):
                    return run
        return None

    def _other_constants(self) -> Iterator[Constants]:
        """A default may be a placeholder."""
        trials, size = self._trials, self._witness.behaviour.subgroup_size or 0
        unset = open_constants(trials.bare, trials.entry, trials.given)
        unset = [each for each in unset if "int" in each.dtype]
        width = prod(self._witness.launcher.entry.workgroup_size)
        for each in unset:
            is_made_up = key_of(each) in self._witness.launcher.constants
            if is_made_up or (each.default in (0, 1) and not self._is_unordered_read):
                values = dict.fromkeys((width, size, *SUBGROUP_SIZES[:2:-1], 256, 16, 1024, 8))
                yield from ({key_of(each): value} for value in values)

    def _by_values(self) -> Run | None:
        trials, witness = self._trials, self._witness
        if self._fault.kind != "race":
            alike = (run for run in trials.runs if run.launcher is witness.launcher)
            alike = (run for run in alike if run.behaviour == witness.behaviour)
            if cures := list(filter(self._cures, alike)):
                return min(cures, key=lambda run: len(run.values.items() - witness.values.items()))
        limit = _spent(trials) + _WORK
        for values in self._other_values():
            if self._cures(run := trials.attempt(values, witness.behaviour, {})):
                return run
            if _spent(trials) > limit:
                break
        return None

    def _other_values(self) -> Iterator[Values]:
        values, parameters = self._witness.values, self._code.parameters()
        if self._fault.kind == "out-of-bounds":
            # A grid's bound is no cap: a shader with one is meant to fill its workgroups.
            parameters = [p for p in parameters if p.use.in_local_test or self._is_index(p)]
        sizes = [each for each in parameters if each.is_size]
        for row, size in zip_longest(zip_longest(*map(self._choices, parameters)), _SIZES):
            if size:
                yield {**values, **{each.name: each.fitted(size) for each in sizes}}
            for parameter, value in zip(parameters, row or (), strict=False):
                if value is not None:
                    yield {**values, parameter.name: value}

    def _is_index(self, parameter: Parameter) -> bool:
        return parameter.input in self._code.indices

    def _choices(self, parameter: Parameter) -> list[Value]:
        choices = parameter.choices()
        if parameter.is_size:
            width = prod(self._witness.launcher.entry.workgroup_size)
            choices = [*map(parameter.fitted, (*_SIZES[:4], width)), *choices]
        if self._fault.kind == "race" and parameter.input.kind == "elements":
            # Equal values cannot race, and to read one's own place is no use of an index.
            choices = [each for each in choices if each in _UNEVEN[self._is_unordered_read :]]
        if self._is_unordered_read and not self._is_index(parameter):
            least = self._witness.values[parameter.name] if parameter.is_size else None
            choices = [x for x in choices if isinstance(least, int) and int(x) > least]
        return list(dict.fromkeys(choices))

    def _is_clean(self, run: Run) -> bool:
        wrote_as_much = (
            run.paths.overran or run.paths.written.keys() >= self._witness.paths.written.keys()
        )
        return (
            run.outcome.finished
            and not shows(run, self._key)
            and reaches(run, self._fault)
            and not any(map(self._hides_it, run.outcome.faults))
            and (wrote_as_much or self._fault.kind not in ("uninitialized", "undefined"))
        )

    def _hides_it(self, other: Fault) -> bool:
        """As an overrun does, whose access is then left out."""
        is_new = not shows(self._witness, key_of_fault(other))
        return is_new and other.kind != self._fault.kind and bool({*other.sites} & {*self._key[1]})

    def _cures(self, run: Run) -> bool:
        if not self._is_clean(run):
            return False
        code, witness = self._code, self._witness
        changed = [
            p
            for p in run.launcher.parameters.values()
            if run.values[p.name] != witness.values[p.name]
        ]
        if self._fault.kind == "out-of-bounds":
            return all(
                p.use.in_local_test
                or self._is_index(p)
                or not p.use.decides
                or not p.is_size
                or int(run.values[p.name]) > int(witness.values[p.name])
                for p in changed
            )
        if self._fault.kind != "race":
            # A guard says that its author expects values on both sides of it.
            return code.guards <= run.paths.split
        if code.is_update and code.is_indexed_by_data:
            return False
        if not code.barrier_loops <= run.paths.repeated:
            return False
        if self._is_unordered_read and not any(map(self._is_index, changed)):
            # Nothing but a barrier mends it, such as one in a loop that had no trip.
            return any(
                isinstance(step.op, Barrier) for step in run.paths.steps - witness.paths.steps
            )
        # One invocation has nobody to race with.
        sizes = (p for p in changed if p.is_size)
        sizes = (p for p in sizes if self._is_unordered_read or not self._is_index(p))
        return all(run.values[each.name] not in (0, 1) for each in sizes)
