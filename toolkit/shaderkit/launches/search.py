"""Looks for a few launches that together run all of an entry point's code."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from math import prod

from shaderkit.launches.launcher import USUAL, Launcher, Run
from shaderkit.launches.parameters import Parameter, Values
from shaderkit.model.behaviour import Behaviour
from shaderkit.sim.ir.nodes import If, Loop, Step, escapes, steps_in
from shaderkit.sim.ir.operations import Barrier, MemoryOperation, ReadRegister

LAUNCH_WORK = 0.06
"""In the simulator's units, as are the next: counted, so that every machine tries the same."""
LONG_WORK = 8 * LAUNCH_WORK
_SEARCH_WORK = 0.2
_STRESS_WORK = 0.15
_SHORT = 0.05
"""Launches that take less than this count as about equally quick."""
_FEW = 6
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

    def stress(self) -> None:
        """Adds what brings out faults where coverage does not: full workgroups, ragged ends,
        loops that go round, and indices that collide."""
        launcher, limit = self.launcher, self._spent + _STRESS_WORK
        if not any(map(_can_fail, launcher.dependence.steps)) and not launcher.uses_subgroups:
            return
        for values in chain(
            map(launcher.usual, (32, 5)),
            self._second_workgroups(),
            self._unset_flags(),
            self._past_barriers(),
            *map(self._longer, launcher.dependence.loop_exits),
            self._extremes(),
        ):
            if self._spent < limit:
                self.attempt(values)
        self._outlast_a_trip()

    def broadest(self, count: int) -> list[Run]:
        """A few that together do the most for their work, among those that ended if any did."""
        runs = [run for run in self.runs if run.outcome.finished] or self.runs[:1]
        features = {run: {*run.paths.arms, *run.paths.repeated, *run.paths.whole} for run in runs}
        chosen: list[Run] = []
        while (
            features and len(chosen) < count and sum(r.outcome.work for r in chosen) < LAUNCH_WORK
        ):
            chosen.append(
                max(features, key=lambda run: len(features[run]) / (run.outcome.work + _SHORT))
            )
            done = features[chosen[-1]]
            features = {run: own - done for run, own in features.items() if own - done}
        return chosen

    def _outlast_a_trip(self) -> None:
        """One trip of a tile's loop can use up a launch, and its races are with the next trip."""
        for loop in self.launcher.dependence.loop_exits:
            has_barrier = any(isinstance(step.op, Barrier) for step in steps_in(loop.body))
            for values in islice(self._longer(loop), _FEW * has_barrier):
                if not self.attempt(values).outcome.finished and next(self._longer(loop), None):
                    self._run(values, LONG_WORK)
                    return

    def _run(self, values: Values, work_limit: float) -> Run:
        run = self._tried[_key(values)] = self.launcher.run(values, self.behaviour, work_limit)
        self._record(run)
        return run

    def _unset_flags(self) -> Iterator[Values]:
        """What a flag turns on may have no line of its own."""
        for each in self.launcher.parameters.values():
            if (
                each.is_flag
                and each.use.decides
                and not any(r.values[each.name] for r in self.runs)
            ):
                yield {**self.broadest(1)[0].values, each.name: 1}

    def _second_workgroups(self) -> Iterator[Values]:
        """Usual launches have only one where a global id indexes workgroup or private memory."""
        size = 2 * max(self.launcher.entry.workgroup_size)
        for each in self.launcher.parameters.values():
            if each.input.kind == "groups" and each.use.indexes_locally:
                yield {**self.launcher.usual(size), each.name: 2}

    def _past_barriers(self) -> Iterator[Values]:
        """The way round a barrier has no line of its own."""
        for branch in self.launcher.dependence.branches:
            arm = branch, bool(branch.otherwise)
            skipped = steps_in(branch.otherwise or branch.then)
            base = next((r for r in self.runs if (branch, not arm[1]) in r.paths.arms), None)
            if base and any(isinstance(step.op, Barrier) for step in skipped):
                for values in islice(self._variations(branch, base.values), _FEW):
                    if arm not in self._taken:
                        yield values

    def _longer(self, loop: Loop) -> Iterator[Values]:
        """For as long as it has not gone round."""
        exits = self.launcher.dependence.loop_exits[loop]
        arms = {(branch, side) for branch in exits for side in (True, False)}
        reaching = [run for run in self.runs if not arms.isdisjoint(run.paths.arms)]
        if not reaching or not any(map(_can_fail, steps_in(loop.body))):
            return
        base = min(reaching, key=lambda run: (not run.outcome.finished, run.outcome.work))
        sizes = [each for each in self._deciding(exits) if each.is_size]
        for size in (self._large, 8 * self._large, 64 * self._large):
            for each in sizes:
                if not any(loop in run.paths.repeated for run in self.runs):
                    yield {**base.values, each.name: each.fitted(size)}

    def _extremes(self) -> Iterator[Values]:
        base = self.broadest(1)[0].values
        small = {k: min(v, 32) if type(v) is int else v for k, v in base.items()}
        deciding = [each for each in self.launcher.parameters.values() if each.use.decides]
        for each in deciding:
            if each.is_size:
                yield {**small, each.name: each.fitted(self._large)}
            elif each.input.kind == "elements" and not each.is_float:
                yield from ({**base, each.name: pattern} for pattern in ("small", "swapped"))
        yield self.launcher.usual(self._large)

    @property
    def _large(self) -> int:
        """More than two workgroups' worth, with a ragged end, but round enough for vectors."""
        return max(2 * prod(self.launcher.entry.workgroup_size), 256) + 32

    @property
    def _spent(self) -> float:
        return sum(run.outcome.work for run in self.runs)

    def _deciding(self, branches: list[If]) -> list[Parameter]:
        inputs = self.launcher.dependence.of(branch.condition for branch in branches)
        known = self.launcher.parameters
        return sorted(
            (known[x] for x in inputs if x in known), key=lambda p: p.input.kind != "field"
        )

    def attempt(self, values: Values) -> Run:
        return self._tried.get(_key(values)) or self._run(values, self.work_limit)

    def _start(self) -> None:
        """Deep loops get less to do, and code that its constants make long gets more time."""
        if self.attempt(self.launcher.usual(_SIZES[0])).outcome.finished:
            return
        least = self.launcher.usual(2)
        least = {name: 1 if name == "groups.x" else value for name, value in least.items()}
        if not self.attempt(least).outcome.finished:
            self.work_limit = LONG_WORK
            if not self._run(least, LONG_WORK).outcome.finished:
                self.work_limit = LAUNCH_WORK

    def _has_budget(self) -> bool:
        # Where much of the code has not run, a pass would say little.
        factor = 3 if len(self._reached) < 0.8 * len(self._lines) else 1
        has_room = self._spent < _SEARCH_WORK * factor and len(self.runs) < _MOST_LAUNCHES * factor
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
        deciding = self._deciding([branch])
        for row in zip_longest(*map(Parameter.choices, deciding)):
            for parameter, value in zip(deciding, row, strict=True):
                if value is not None:
                    yield {**values, parameter.name: value}
        sizes = [each for each in deciding if each.is_size]
        for large in sizes if len(sizes) > 1 else ():
            for size in (256, 8):
                yield {**values, **{each.name: 1 for each in sizes}, large.name: large.fitted(size)}


def _can_fail(step: Step) -> bool:
    """In a way that made-up launches can show."""
    if isinstance(step.op, MemoryOperation):
        return step.op.access.variable.space in ("workgroup", "private")
    return isinstance(step.op, Barrier | ReadRegister)


def _key(values: Values) -> object:
    return tuple(sorted(values.items()))
