"""Spending the simulator's effort: by what cases cost, never by capping their sizes."""

from collections import deque
from dataclasses import dataclass
from math import inf, prod

from shaderkit.model.job import Outcome
from shaderkit.model.plan import Plan
from shaderkit.validate.cases.case_id import CaseId

WORK_PER_CASE = 0.06
"""In `Outcome.work`: about seconds."""


@dataclass(frozen=True)
class CaseSize:
    bytes: int
    groups: int

    @staticmethod
    def of(plan: Plan) -> "CaseSize":
        groups = sum(prod(step.groups) for step in plan.passes)
        return CaseSize(64 + sum(buffer.nbytes for buffer in plan.buffers), max(1, groups))


class Budget:
    def __init__(self, cases: int, timeout: float) -> None:
        self._total = max(cases, 12) * WORK_PER_CASE
        self.left = self._total
        self._cases_left = cases
        self._longest = timeout / 4
        self._finished: deque[tuple[CaseSize, float]] = deque(maxlen=32)
        self._abandoned: deque[tuple[CaseSize, float]] = deque(maxlen=32)

    def grant(self, case: CaseId, size: CaseSize) -> float:
        """The most work for this case: 0 to pass it over, infinite to see it to its end.

        A case that ought to be cheap gets no limit, so that if it hangs, that is a finding.
        """
        if case.origin in ("simplest", "edge", "drawn"):
            self._cases_left -= 1
        share = max(4 * self.left / max(4, self._cases_left), WORK_PER_CASE / 2)
        predicted = self._predict(size)
        if case.origin in ("given", "simplest") or predicted <= min(share, self._longest):
            return inf
        if case.origin in ("example", "saved"):
            return self._longest
        if case.origin == "edge":
            return min(self._total / 2, self._longest)
        hopeless = any(
            size.bytes >= other.bytes and size.groups >= other.groups and share < 2 * work
            for other, work in self._abandoned
        )
        return 0 if hopeless or self.left <= 0 else min(share, self._longest)

    def spend(self, case: CaseId, size: CaseSize, outcome: Outcome) -> None:
        if case.origin not in ("example", "saved"):
            self.left -= outcome.work
        (self._finished if outcome.finished else self._abandoned).append((size, outcome.work))

    def _predict(self, size: CaseSize) -> float:
        """Pessimistic: work may grow faster than the data, as a matrix product's does."""
        return min(
            (
                work * max(1, (size.bytes / other.bytes) ** 1.5, size.groups / other.groups)
                for other, work in self._finished
            ),
            default=inf,
        )
