"""All the launches that are tried on one entry point, at every subgroup size."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod

from shaderkit import compile as compiler
from shaderkit.errors import LocatedError, SpecError
from shaderkit.launches import Launcher, LaunchSearch, Run, Values, made_up_constants
from shaderkit.launches.constants import (
    key_of,
    names_subgroup_size,
    one_row,
    open_axes,
    open_constants,
)
from shaderkit.launches.search import LAUNCH_WORK, LONG_WORK
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.behaviour import SUBGROUP_SIZES, Behaviour, Freedom
from shaderkit.model.names import SUBGROUP_SIZE_MACRO, USUAL_SUBGROUP_SIZE
from shaderkit.model.source import Constants, Source

_OF_SUBGROUPS = re.compile("(?i)sub_?group|warp|wave|simd|(?<![a-z])(sg|lane)")
_RUNS_AT_OTHER_SIZES = 3


class EntryPointRuns:
    """`bare` is the source's artifact with the `given` constants alone."""

    def __init__(
        self, source: Source, bare: Artifact, entry: EntryPoint, given: Constants, seed: int
    ) -> None:
        self.source, self.bare, self.entry, self.given, self.seed = source, bare, entry, given, seed
        self._is_told_size = compiler.asks_subgroup_size(source)
        unset = open_constants(bare, entry, given)
        self.open_integers = [each for each in unset if "int" in each.dtype]
        self.size_constants = [each for each in unset if names_subgroup_size(each.name)]
        """Those through which the host tells it the subgroup size."""
        defaults = [each.default for each in self.size_constants]
        self.usual_size = next((x for x in SUBGROUP_SIZES if x in defaults), USUAL_SUBGROUP_SIZE)
        speaks_of_subgroups = any(_OF_SUBGROUPS.search(each.name or "") for each in unset)
        self.is_fitted_to_device = bool(entry.matrices.types) or speaks_of_subgroups
        """Whether its host must have asked the device about subgroups."""
        self.open_axes = open_axes(bare, entry, given)
        self._launchers: dict[object, Launcher] = {}
        self._searches: dict[tuple[Launcher, Behaviour], LaunchSearch] = {}
        self._work_limit: float | None = None
        self.sizes: Sequence[int] = ()
        """The subgroup sizes that were tried; none if the code cannot tell them apart."""

    @property
    def runs(self) -> list[Run]:
        return [run for search in self._searches.values() for run in search.runs]

    @property
    def spent(self) -> float:
        return sum(run.outcome.work for run in self.runs)

    def explore(self, sizes: Sequence[int], habits: Sequence[Freedom]) -> None:
        """`habits`: how else subgroups may be formed."""
        possible = self._possible(sizes)
        search = self._search(first := next(possible), {})
        search.explore()
        self._work_limit = search.work_limit
        if not any(run.outcome.finished for run in search.runs):
            return
        search.stress()
        if search.launcher.uses_subgroups or self._is_told_size:
            others = list(possible)
            self.sizes = sorted(each.subgroup_size or 0 for each in (first, *others))
            others += (replace(first, freedoms=frozenset({habit})) for habit in habits)
            for run in search.broadest(_RUNS_AT_OTHER_SIZES):
                for behaviour in others:
                    self.attempt(run.values, behaviour, {})

    def attempt(self, values: Values, behaviour: Behaviour, constants: Constants) -> Run:
        """Other constants may give other parameters, which then take usual values."""
        search = self._search(behaviour, constants)
        return search.attempt({k: values.get(k, v) for k, v in search.launcher.usual(8).items()})

    def count_made_up(self, run: Run) -> int:
        """The constants that it has a guess for, besides ones and the subgroup size."""
        known = {*self.given, *map(key_of, self.size_constants)}
        return sum(key not in known and x > 1 for key, x in run.launcher.constants.items())

    def at_size(self, run: Run, size: int) -> Run:
        return self.attempt(run.values, replace(run.behaviour, subgroup_size=size), {})

    def replay(self, size: int, values: Values, behaviour: Behaviour) -> Run:
        search = self._search(behaviour, {})
        search.work_limit = LONG_WORK
        run = self.attempt({**search.launcher.usual(size), **values}, behaviour, {})
        search.work_limit = LAUNCH_WORK
        return run

    def _possible(self, sizes: Sequence[int]) -> Iterator[Behaviour]:
        """The usual one first. No device runs cooperative matrices in a part of a subgroup, and
        no host tells a shader of subgroups that its workgroup or its other constants rule out."""
        first, *others = sorted(sizes, key=lambda size: abs(size - self.usual_size))
        yield Behaviour(first, frozenset())
        for size in others:
            behaviour, has_matrices = Behaviour(size, frozenset()), self.entry.matrices.types
            try:
                shape = self._launcher(behaviour, {}).entry.workgroup_size
            except (LocatedError, SpecError):
                continue
            if not (
                shape[0] % size if has_matrices else self.size_constants and prod(shape) % size
            ):
                yield behaviour

    @cached_property
    def _workgroup_shape(self) -> Constants:
        """Code that cannot tell the rows of a workgroup apart is meant for one."""
        if len(self.open_axes) < 2:
            return {}
        square = self._built(Behaviour(self.usual_size, frozenset()), {}).dependence
        has_rows = square.reads("LocalInvocationId", 1) or square.reads("LocalInvocationIndex", 0)
        return {} if has_rows else one_row(self.open_axes)

    def _search(self, behaviour: Behaviour, constants: Constants) -> LaunchSearch:
        key = self._launcher(behaviour, constants), behaviour
        if key not in self._searches:
            self._searches[key] = search = LaunchSearch(*key)
            search.work_limit = self._work_limit or search.work_limit
        return self._searches[key]

    def _launcher(self, behaviour: Behaviour, changed: Constants) -> Launcher:
        return self._built(behaviour, {**self._workgroup_shape, **changed})

    def _built(self, behaviour: Behaviour, changed: Constants) -> Launcher:
        size, source = behaviour.subgroup_size or USUAL_SUBGROUP_SIZE, self.source
        constants = {**made_up_constants(self.bare, self.entry, self.given, size), **changed}
        key = frozenset(constants.items()), size * self._is_told_size
        if key not in self._launchers:
            artifact, name = self.bare, self.entry.name
            if self._is_told_size:
                source = replace(source, defines={**source.defines, SUBGROUP_SIZE_MACRO: size})
            if self._is_told_size or constants != self.given:
                artifact = compiler.build(source, "sim", constants=constants, entries=[name])
            entry = next(each for each in artifact.entry_points if each.name == name)
            self._launchers[key] = Launcher(artifact, entry, constants, self.seed, behaviour)
        return self._launchers[key]
