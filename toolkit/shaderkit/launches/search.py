"""Looks for a few launches that together run all of an entry point's code."""

from collections.abc import Iterator
from itertools import zip_longest

from shaderkit.launches.launcher import USUAL, Launcher, Run
from shaderkit.launches.parameters import Parameter, Values
from shaderkit.model.behaviour import Behaviour
from shaderkit.sim.ir.nodes import If, escapes

LAUNCH_WORK = 0.12
"""In the simulator's units, as is the next: counted, so that every machine tries the same."""
_SEARCH_WORK = 0.45
_MOST_LAUNCHES = 64
_SIZES = (8, 32, 256)

_Arm = tuple[If, bool]


class LaunchSearch:
    """`explore` fills `runs` with all that was tried, and `useful` with what ran something new."""

    def __init__(self, launcher: Launcher, behaviour: Behaviour = USUAL) -> None:
        self.launcher, self.behaviour = launcher, behaviour
        self.runs: list[Run] = []
        self.useful: list[Run] = []
        self.work_limit = LAUNCH_WORK
        self._tried: dict[object, Run] = {}
        self._taken: set[_Arm] = set()
        self._reached: set[tuple[str, int]] = set()
        self._lines: set[tuple[str, int]] = set()
        self._goals: dict[_Arm, Iterator[Values]] = {}

    @property
    def is_complete(self) -> bool:
        """Never for code without lines, whose branches then guide the search alone."""
        return bool(self._lines) and self._lines <= self._reached

    def explore(self) -> None:
        self._start()
        for size in _SIZES[1:]:
            if not self.is_complete:
                self.attempt(self.launcher.usual(size))
        while self._goals and self._has_budget():
            for arm, attempts in list(self._goals.items()):
                if arm in self._taken or (values := self._next_new(attempts)) is None:
                    del self._goals[arm]
                elif self._has_budget():
                    self.attempt(values)

    def attempt(self, values: Values) -> Run:
        if (key := _key(values)) not in self._tried:
            run = self._tried[key] = self.launcher.run(values, self.behaviour, self.work_limit)
            self._record(run)
        return self._tried[key]

    def _start(self) -> None:
        """Deep loops get less to do, and code that its constants make long gets more time."""
        if self.attempt(self.launcher.usual(_SIZES[0])).outcome.finished:
            return
        least = self.launcher.usual(2)
        least = {name: 1 if name == "groups.x" else value for name, value in least.items()}
        if not self.attempt(least).outcome.finished:
            self.work_limit *= 8
            del self._tried[_key(least)]
            self.attempt(least)

    def _has_budget(self) -> bool:
        spent = sum(run.outcome.work for run in self.runs)
        # Where much of the code has not run, a pass would say little.
        patience = 3 if len(self._reached) < 0.8 * len(self._lines) else 1
        has_room = spent < _SEARCH_WORK * patience and len(self.runs) < _MOST_LAUNCHES * patience
        return has_room and not self.is_complete

    def _next_new(self, attempts: Iterator[Values]) -> Values | None:
        return next((each for each in attempts if _key(each) not in self._tried), None)

    def _record(self, run: Run) -> None:
        self.runs.append(run)
        executed = run.outcome.executed
        assert executed is not None
        new = run.paths.arms - self._taken
        if new or not executed.reached <= self._reached or not self.useful:
            self.useful.append(run)
        self._taken |= new
        self._reached |= executed.reached
        self._lines |= executed.lines
        for branch in self.launcher.dependence.branches if new else ():
            for side in (True, False):
                own, other = (branch.then, branch.otherwise)[:: 1 if side else -1]
                is_open = (branch, not side) in new and (branch, side) not in self._taken
                if is_open and (own or escapes(other)):
                    self._goals[branch, side] = self._variations(branch, run.values)

    def _variations(self, branch: If, values: Values) -> Iterator[Values]:
        """One of the parameters that decide it at a time, and then all the others with that."""
        known = self.launcher.parameters
        deciding = [known[x] for x in self.launcher.dependence.of([branch.condition]) if x in known]
        deciding.sort(key=lambda each: each.input.kind != "field")
        for row in zip_longest(*map(Parameter.choices, deciding)):
            for parameter, value in zip(deciding, row, strict=True):
                if value is not None:
                    yield {**values, parameter.name: value}
        sizes = [each for each in deciding if each.is_size]
        for large in sizes if len(sizes) > 1 else ():
            for size in (256, 8):
                yield {**values, **{each.name: 1 for each in sizes}, large.name: large.fitted(size)}


def _key(values: Values) -> object:
    return tuple(sorted(values.items()))
