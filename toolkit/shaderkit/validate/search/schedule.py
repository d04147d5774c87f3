"""Which cases the simulator gets, and as which devices it runs them."""

from dataclasses import dataclass, replace

from shaderkit.model.behaviour import Behaviour
from shaderkit.spec import values
from shaderkit.spec.kernel import Kernel
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.check.execution import Execution
from shaderkit.validate.search.budget import Budget, CaseSize


def behaviours_for(kernel: Kernel) -> list[Behaviour]:
    """The devices that the kernel must work on."""
    return [Behaviour(subgroup_size=size) for size in kernel.subgroup_sizes]


@dataclass
class _FinishedCase:
    case: CaseId
    size: CaseSize
    work: float
    untried: list[Behaviour]


class Schedule:
    """A case gets one behaviour at first. `follow_ups` then fills in what the budget left."""

    def __init__(
        self, behaviours: list[Behaviour], first_seed: int, cases: int, timeout: float
    ) -> None:
        self._first_round = range(first_seed, first_seed + values.ROUND)
        self._behaviours = behaviours
        self._budget = Budget(cases, timeout)
        self._turn = 0
        self._done: list[_FinishedCase] = []
        self._passed_over: list[CaseId] = []

    def next(self, case: CaseId, size: CaseSize) -> tuple[Behaviour, float]:
        """The behaviour and the work limit."""
        count = len(self._behaviours)
        # The extra step keeps the behaviours from locking on to the seeds' round of value classes.
        turn = self._turn + self._turn // count
        limit = self._budget.grant(case, size)
        self._turn += limit > 0
        if not limit:
            self._pass_over(case)
        return case.behaviour.filled_from(self._behaviours[turn % count]), limit

    def record(self, case: CaseId, execution: Execution) -> None:
        prepared, outcome = execution.prepared, execution.outcome
        if not (prepared and outcome):
            return
        size = CaseSize.of(execution.plan)
        self._budget.spend(case, size, outcome)
        if not outcome.finished:
            self._pass_over(case)
        elif len(self._done) < 100 and case.origin != "saved":
            allowed = map(case.behaviour.filled_from, self._behaviours)
            distinct = dict.fromkeys(map(prepared.relevant, allowed))
            untried = [each for each in distinct if each != execution.behaviour]
            self._done.append(_FinishedCase(case, size, outcome.work, untried))

    def follow_ups(self) -> list[tuple[CaseId, bool]]:
        """Cases to see to their end, each with whether it is a new one."""
        if not self._done:
            return []
        by_work = sorted(self._done, key=lambda done: done.work)
        cheap = max(by_work[: -(-len(by_work) // 3)], key=lambda done: done.size.bytes)
        plans = [
            (replace(cheap.case, seed=case.seed, origin="drawn"), True)
            for case in self._passed_over
        ]

        left = self._budget.left
        by_size = sorted(
            self._done, key=lambda done: (done.case.origin != "example", -done.size.bytes)
        )
        for done in (cheap, *by_size):
            is_required = done is cheap or done.case.origin == "given"
            while done.untried and (is_required or done.work <= left):
                left -= done.work
                plans.append((done.case.under(done.untried.pop(0)), False))
        return plans

    def _pass_over(self, case: CaseId) -> None:
        """The first round of seeds holds every value class, so each of its hard ones must run."""
        is_drawn = case.origin in ("edge", "drawn")
        if is_drawn and not values.is_ordinary(case.seed) and case.seed in self._first_round:
            self._passed_over.append(case)
