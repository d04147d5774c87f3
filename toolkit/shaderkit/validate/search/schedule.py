"""Which cases the simulator gets, and as which devices it runs them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from shaderkit.model.behaviour import Behaviour
from shaderkit.spec import values
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.check.execution import Execution
from shaderkit.validate.search.behaviours import Behaviours, Freedoms
from shaderkit.validate.search.budget import Budget, CaseSize

_PLAIN_PATH_EVERY = 3


@dataclass(eq=False)
class _FinishedCase:
    case: CaseId
    size: CaseSize
    work: float
    behaviour: Behaviour
    """As it was asked for, but for a subgroup size that cannot matter."""
    sensitive_to: Freedoms
    plain_path: bool


def _cheap(by_work: list[_FinishedCase]) -> _FinishedCase:
    return max(by_work[: -(-len(by_work) // 3)], key=lambda done: done.size.bytes)


class Schedule:
    """A case gets one behaviour at first. `follow_ups` then fills in what the budget left."""

    def __init__(self, behaviours: Behaviours, cases: int, timeout: float) -> None:
        self._behaviours = behaviours
        self._budget = Budget(cases, timeout)
        self._turn = self._ordinary_turn = 0
        self._done: list[_FinishedCase] = []
        self._passed_over: list[CaseId] = []
        self._has_two_paths = False

    def next(self, case: CaseId, size: CaseSize) -> tuple[Behaviour, float]:
        """The behaviour and the work limit."""
        sizes = self._behaviours.sizes
        # The extra step keeps the sizes from locking on to the seeds' round of value classes.
        turn = self._turn + self._turn // len(sizes)
        freedoms = self._behaviours.freedoms(case.seed, self._ordinary_turn)
        behaviour = Behaviour(sizes[turn % len(sizes)], freedoms)
        if self._has_two_paths and self._turn % _PLAIN_PATH_EVERY == _PLAIN_PATH_EVERY - 1:
            behaviour = behaviour.on_plain_path()
        limit = self._budget.grant(case, size)
        self._turn += limit > 0
        self._ordinary_turn += limit > 0 and values.is_ordinary(case.seed)
        if not limit:
            self._pass_over(case)
        return case.behaviour.filled_from(behaviour), limit

    def record(self, case: CaseId, execution: Execution) -> None:
        prepared, outcome = execution.prepared, execution.outcome
        if not (prepared and outcome):
            return
        size = CaseSize.of(execution.plan)
        self._budget.spend(case, size, outcome)
        self._has_two_paths |= prepared.uses_matrices and execution.runner.has_plain_path
        if not outcome.finished:
            self._pass_over(case)
        elif len(self._done) < 100 and case.origin != "saved":
            done = _FinishedCase(
                case,
                size,
                outcome.work,
                prepared.job.behaviour,
                outcome.sensitive_to,
                prepared.plain_path,
            )
            self._done.append(done)

    def follow_ups(self) -> list[tuple[CaseId, bool]]:
        """Cases to see to their end, each with whether it is a new one."""
        if not self._done:
            return []
        by_work = sorted(self._done, key=lambda done: done.work)
        plain = [done for done in by_work if done.plain_path and self._has_two_paths]
        by_work = [done for done in by_work if done not in plain] or plain
        cheap = _cheap(by_work)
        plans = [
            (replace(cheap.case, seed=seed, origin="drawn").under(self._for_hard(seed)), True)
            for seed in (case.seed for case in self._passed_over)
        ]
        plans += [(case, False) for case in self._on_untried_devices(by_work)]
        if self._has_two_paths and not plain and cheap.case.behaviour.freedoms is None:
            plans.append((cheap.case.under(cheap.behaviour.on_plain_path()), False))

        left = self._budget.left
        required = [cheap, _cheap(plain)] if plain else [cheap]
        by_size = sorted(
            self._done, key=lambda done: (done.case.origin != "example", -done.size.bytes)
        )
        for done in dict.fromkeys((*required, *by_size)):
            is_required = done in required or done.case.origin == "given"
            for size in self._untried_sizes(done):
                if is_required or done.work <= left:
                    left -= done.work
                    plans.append(
                        (done.case.under(replace(done.behaviour, subgroup_size=size)), False)
                    )
        for done in (each for each in by_size if each.case.origin == "example"):
            for freedoms in self._untried_freedoms(done, [done]):
                if done.work <= left:
                    left -= done.work
                    plans.append(
                        (done.case.under(replace(done.behaviour, freedoms=freedoms)), False)
                    )
        return plans

    def _for_hard(self, seed: int) -> Behaviour:
        return Behaviour(freedoms=self._behaviours.freedoms(seed, 0))

    def _untried_sizes(self, done: _FinishedCase) -> list[int]:
        tried = done.behaviour.subgroup_size
        if tried is None or done.case.behaviour.subgroup_size:
            return []
        return [size for size in self._behaviours.sizes if size != tried]

    def _on_untried_devices(self, by_work: list[_FinishedCase]) -> Iterator[CaseId]:
        """Few cases may have run, and the simplest one proves little."""
        free = [done for done in by_work if done.case.behaviour.freedoms is None]
        ordinary = [done for done in free if values.is_ordinary(done.case.seed)]
        if not ordinary:
            return
        middling = ordinary[len(ordinary) // 2]
        telling = [done for done in free if done.case.origin != "simplest"] or free
        for freedoms in self._untried_freedoms(middling, telling):
            yield middling.case.under(replace(middling.behaviour, freedoms=freedoms))

    def _untried_freedoms(
        self, done: _FinishedCase, earlier: list[_FinishedCase]
    ) -> Iterator[Freedoms]:
        """The sets that hold one which matters to `done`, and which no `earlier` case had."""
        tried = {freedom for each in earlier for freedom in each.behaviour.freedoms or ()}
        for freedoms in self._behaviours.for_ordinary:
            if not tried.issuperset(freedoms & done.sensitive_to):
                tried |= freedoms
                yield freedoms

    def _pass_over(self, case: CaseId) -> None:
        """The first round of seeds holds every value class, so each of its hard ones must run."""
        is_drawn = case.origin in ("edge", "drawn")
        if (
            is_drawn
            and not values.is_ordinary(case.seed)
            and not self._behaviours.round_of(case.seed)
        ):
            self._passed_over.append(case)
