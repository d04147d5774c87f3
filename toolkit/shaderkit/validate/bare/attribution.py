"""Looks for the launch that would clear a shader of one fault.

A fault is the host's if some other launch runs the same code without it. What counts as the same
code differs by the kind of fault, since any fault goes away in a launch that does next to nothing.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

from shaderkit.errors import LocatedError, SpecError
from shaderkit.launches import Run, Values
from shaderkit.launches.constants import key_of
from shaderkit.launches.parameters import Parameter
from shaderkit.model.behaviour import SUBGROUP_SIZES
from shaderkit.model.job import Fault
from shaderkit.model.source import Constants
from shaderkit.sim.ir.operations import Barrier
from shaderkit.validate.bare.alternatives import Alternatives
from shaderkit.validate.bare.devices import macro_numbers
from shaderkit.validate.bare.faults import AttributedFault, is_unordered_read, key_of_fault, shows
from shaderkit.validate.bare.runs import EntryPointRuns
from shaderkit.validate.bare.sites import FaultCode, reaches, site_of

_WORK = 1.0
"""For one fault."""
_HARMLESS_RUNS = 3
_MOST_BUILDS = 24


def is_meant_for(tried: EntryPointRuns, clean: set[int]) -> bool:
    """Whether the host may well keep to the subgroup sizes at which a fault does not show: it has
    asked its device, or it sets a macro or a constant that is just where those sizes end."""
    if tried.is_fitted_to_device:
        return tried.usual_size in clean
    ends = {min(clean), max(clean)} - {SUBGROUP_SIZES[0], SUBGROUP_SIZES[-1]} if clean else set()
    used = (tried.bare.constants[index] for index in tried.entry.constants)
    settings = [tried.given.get(key_of(each), each.default) for each in used]
    return not ends.isdisjoint([*settings, *macro_numbers(tried.source).values()])


class Attribution:
    def __init__(self, tried: EntryPointRuns, fault: Fault, witness: Run, code: FaultCode) -> None:
        self._tried, self._fault, self._witness, self._code = tried, fault, witness, code
        self._key = key_of_fault(fault)
        self._is_unordered_read = is_unordered_read(fault)
        self._alternatives = Alternatives(fault, witness, code)

    def attributed(self) -> AttributedFault:
        fault, code = self._fault, self._code
        is_hosts = self._is_hosts_anyway()
        clean_run = (
            None if is_hosts else self._by_equal_keys() or self._by_constants() or self._by_values()
        )
        names = tuple(each.name for each in code.parameters(only_indices=True))
        attributed = AttributedFault(
            fault, self._witness, code.variable, names, not (is_hosts or clean_run), clean_run
        )
        if attributed.is_shaders and self._is_unordered_read and not self._matters():
            return replace(attributed, is_shaders=False, is_harmless=True)
        return attributed

    def _matters(self) -> bool:
        """A launch that was cut short, or that lost writes, cannot show that it does not."""
        showing = [run for run in self._tried.runs if shows(run, self._key)]
        whole = [run for run in showing if run.outcome.finished and not run.paths.overran]
        whole.sort(key=lambda run: -len(run.paths.arms) - len(run.paths.repeated))
        fullest = sorted(whole, key=lambda run: sum(run.paths.read.values()))[-1:]
        chosen = dict.fromkeys(fullest + whole[:: len(whole) // _HARMLESS_RUNS + 1])
        return not whole or any(run.launcher.race_matters(run, self._key[1]) for run in chosen)

    def _is_hosts_anyway(self) -> bool:
        fault, witness, code = self._fault, self._witness, self._code
        if witness.behaviour.freedoms:  # a host can require full subgroups
            return True
        if is_meant_for(self._tried, self._clean_sizes()):
            return True
        if fault.kind == "timeout" and self._tried.open_integers:
            return True  # a step of zero, from defaults that do not go together
        if fault.kind == "uninitialized" and code.is_never_set:
            return False
        is_of_places = fault.kind in ("uninitialized", "out-of-bounds") or fault.both_write
        if is_of_places and self._tried.count_made_up(witness) > 1:
            return True  # they may be related in more ways than can be tried
        if fault.kind == "uninitialized" or (fault.both_write and not code.is_histogram):
            return code.is_indexed_by_data or code.is_guarded_by_data
        return fault.kind == "out-of-bounds" and code.is_indexed_by_data

    def _clean_sizes(self) -> set[int]:
        runs = (self._tried.at_size(self._witness, size) for size in self._tried.sizes)
        return {run.behaviour.subgroup_size or 0 for run in runs if not shows(run, self._key)}

    def _attempt(self, values: Values, constants: Constants) -> Run:
        """The witness, with these changed."""
        witness = self._witness
        constants = {**witness.launcher.constants, **constants}
        return self._tried.attempt({**witness.values, **values}, witness.behaviour, constants)

    def _by_equal_keys(self) -> Run | None:
        """They are a histogram's worst case, unless each invocation has bins of its own."""
        if self._fault.kind != "race" or not self._code.is_histogram:
            return None
        keys = (p for p in self._code.parameters(only_indices=True) if p.input.kind == "elements")
        run = self._attempt({each.name: "zeros" for each in keys}, {})
        return run if self._is_clean(run) else None

    def _by_constants(self) -> Run | None:
        for constants in islice(
            self._alternatives.constants(self._tried.open_integers), _MOST_BUILDS
        ):
            with suppress(LocatedError, SpecError):
                if self._is_clean(run := self._attempt({}, constants)):
                    return run
        return None

    def _by_values(self) -> Run | None:
        tried, witness = self._tried, self._witness
        if self._fault.kind != "race":
            alike = (run for run in tried.runs if run.launcher is witness.launcher)
            alike = (run for run in alike if run.behaviour == witness.behaviour)
            if clean_runs := list(filter(self._rules_it_out, alike)):
                return min(
                    clean_runs, key=lambda run: len(run.values.items() - witness.values.items())
                )
        if self._is_unordered_read and not self._code.parameters(only_indices=True):
            steps = witness.launcher.dependence_under(witness.behaviour).steps
            idle = (step for step in steps if step not in witness.paths.steps)
            if not any(isinstance(step.op, Barrier) for step in idle):
                return None
        limit = tried.spent + _WORK
        for values in self._alternatives.values():
            if self._rules_it_out(run := self._attempt(values, {})):
                return run
            if tried.spent > limit:
                break
        return None

    def _is_clean(self, run: Run) -> bool:
        wrote_as_much = (
            run.paths.overran or run.paths.written.keys() >= self._witness.paths.written.keys()
        )
        return (
            run.outcome.finished
            and not shows(run, self._key)
            and reaches(run, self._fault)
            and (self._moves_it(run) or not any(map(self._hides_it, run.outcome.faults)))
            and (wrote_as_much or self._fault.kind not in ("uninitialized", "undefined"))
        )

    def _moves_it(self, run: Run) -> bool:
        """A stride may be right somewhere between one that overlaps and one that overruns."""
        fields = (
            p.name for p in self._code.parameters(only_indices=True) if p.input.kind == "field"
        )
        return not self._is_unordered_read and any(
            run.values.get(name) != self._witness.values[name] for name in fields
        )

    def _hides_it(self, other: Fault) -> bool:
        """As an overrun does, whose access is then left out, or an add to what is unwritten."""
        if other.kind == self._fault.kind == "uninitialized":
            return other.sites[0] in {str(site_of(step)) for step in self._code.writes}
        is_new = not shows(self._witness, key_of_fault(other))
        return is_new and other.kind != self._fault.kind and bool({*other.sites} & {*self._key[1]})

    def _rules_it_out(self, run: Run) -> bool:
        if not self._is_clean(run):
            return False
        code, witness = self._code, self._witness
        changed = [
            p
            for p in run.launcher.parameters.values()
            if run.values[p.name] != witness.values[p.name]
        ]
        if any(self._is_expected(each, run) for each in changed):
            return False
        if self._needs_as_large_a_grid:
            bounds = (p for p in changed if p.is_size and code.only_bounds_the_grid(p))
            if any(int(run.values[p.name]) < int(witness.values[p.name]) for p in bounds):
                return False
        if self._fault.kind == "out-of-bounds":
            return code.barrier_loops & code.loops_around <= run.paths.repeated
        if self._fault.kind != "race":
            # A guard says that its author expects values on both sides of it.
            return code.guards <= run.paths.split
        loops = code.barrier_loops | (code.loops_around if self._is_unordered_read else set())
        if code.is_histogram or not loops <= run.paths.repeated:
            return False
        if self._is_unordered_read and not any(map(self._code.is_index, changed)):
            # Nothing but a barrier mends it, such as one in a loop that had no trip.
            return any(
                isinstance(step.op, Barrier) for step in run.paths.steps - witness.paths.steps
            )
        # One invocation has nobody to race with.
        sizes = (p for p in changed if p.is_size)
        sizes = (p for p in sizes if self._is_unordered_read or not self._code.is_index(p))
        return all(run.values[each.name] not in (0, 1) for each in sizes)

    @cached_property
    def _needs_as_large_a_grid(self) -> bool:
        """Not where memory stays unwritten at unequal sizes, which the host may keep equal."""
        if self._fault.kind != "uninitialized":
            return self._fault.kind == "out-of-bounds"
        sizes = (each for each in self._code.parameters() if each.is_size)
        return len({self._witness.values[each.name] for each in sizes}) <= 1

    def _is_expected(self, parameter: Parameter, run: Run) -> bool:
        """Whether the code asks for what the witness has of it, and `run` has not."""
        if parameter.is_flag:  # but two flags may not go together
            flags = (p for p in run.launcher.parameters.values() if p.is_flag)
            return [p for p in flags if self._witness.values[p.name]] == [parameter]
        is_one = run.values[parameter.name] == 1 and self._code.is_index(parameter)
        return is_one and self._code.expects_workgroups(parameter.input)
