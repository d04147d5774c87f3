"""Which cases and subgroup sizes the simulator gets."""

from dataclasses import dataclass, replace

from shaderkit.spec import values
from shaderkit.validate.budget import Budget, Size
from shaderkit.validate.cases import CaseId
from shaderkit.validate.tester import Attempt


@dataclass
class _Done:
    case: CaseId
    size: Size
    work: float
    subgroup_sizes: set[int | None]


class Schedule:
    """A case gets one subgroup size at first. `follow_ups` then fills in what the budget left."""

    def __init__(
        self, subgroup_sizes: tuple[int, ...], first_seed: int, cases: int, timeout: float
    ) -> None:
        self._first_round = range(first_seed, first_seed + values.ROUND)
        self._sizes = subgroup_sizes
        self._budget = Budget(cases, timeout)
        self._turn = 0
        self._done: list[_Done] = []
        self._passed_over: list[CaseId] = []

    def next(self, case: CaseId, size: Size) -> tuple[int, float]:
        """The subgroup size and the work limit."""
        # The extra step keeps the sizes from locking on to the seeds' round of value classes.
        turn = self._turn + self._turn // len(self._sizes)
        limit = self._budget.grant(case, size)
        self._turn += limit > 0
        if not limit:
            self._pass_over(case)
        return case.subgroup_size or self._sizes[turn % len(self._sizes)], limit

    def record(self, case: CaseId, attempt: Attempt) -> None:
        if not attempt.outcome:
            return
        size = Size.of(attempt.oracle.plan)
        self._budget.spend(case, size, attempt.outcome)
        if not attempt.outcome.finished:
            self._pass_over(case)
        elif len(self._done) < 100 and case.origin != "saved":
            self._done.append(_Done(case, size, attempt.outcome.work, {attempt.subgroup_size}))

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
            if None in done.subgroup_sizes or done.case.subgroup_size:
                continue
            is_owed = done is cheap or done.case.origin == "given"
            for size in self._sizes:
                if size not in done.subgroup_sizes and (is_owed or done.work <= left):
                    left -= done.work
                    done.subgroup_sizes.add(size)
                    plans.append((replace(done.case, subgroup_size=size), False))
        return plans

    def _pass_over(self, case: CaseId) -> None:
        """The first round of seeds holds every value class, so each of its hard ones is owed."""
        is_drawn = case.origin in ("edge", "drawn")
        if is_drawn and not values.is_ordinary(case.seed) and case.seed in self._first_round:
            self._passed_over.append(case)
