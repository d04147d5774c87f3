"""Planned cases, one after another, until enough have proved something."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from shaderkit.errors import Discard, TooLarge
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding
from shaderkit.spec import values
from shaderkit.spec.kernel import Shape, Variant
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.check.limits import over_limit

MOST_CONSTANT_SETS = 24
"""Each distinct set of `constants` costs a compile or a pipeline on every backend."""
_TRIES_IF_TOO_LARGE = 4
"""If even the simplest shape is. A spec that makes its own arrays takes seconds to be refused."""


@dataclass(frozen=True)
class PlannedCase:
    case: CaseId
    plan: Plan


class CaseGenerator:
    """`fixed` cases run as they are; `wanted` more come from `stream`, with seeds in a row."""

    def __init__(
        self,
        variant: Variant,
        fixed: Sequence[CaseId],
        stream: Iterator[CaseId],
        first_seed: int,
        wanted: int,
    ) -> None:
        self._variant = variant
        self._fixed = iter(fixed)
        self._stream = stream
        self._seed = first_seed
        self._wanted = wanted
        self._tries_left = 200 + 20 * wanted
        self._tries_to_fit = inf
        self._by_constants: dict[object, CaseId] = {}
        self._over_limit_shapes: list[Shape] = []
        self.discards: Counter[str] = Counter()
        self.over_limit: tuple[CaseId, Finding] | None = None

    def next(self) -> PlannedCase | None:
        for case in self._fixed:
            if plan := self._plan(case):
                return PlannedCase(case, plan)
        while self._wanted > 0 and min(self._tries_left, self._tries_to_fit) > 0:
            self._tries_left -= 1
            self._tries_to_fit -= 1
            case = replace(next(self._stream), seed=values.nth_seed(self._seed))
            plan = self._plan(case)
            if plan and (substitute := self._substitute(case, plan)):
                case = substitute
                plan = self._plan(case)
            # A discarded shape hands its seed on, so that no value class is lost; but not for ever,
            # since it may be the values that the spec refuses.
            self._seed += bool(plan) or self._tries_left % 16 == 0
            if plan:
                self._wanted -= 1
                self._tries_to_fit = inf
                return PlannedCase(case, plan)
        return None

    def discard(self, reason: Discard) -> None:
        self.discards[str(reason)] += 1

    def make_up_for(self, case: CaseId) -> None:
        self._wanted += case.origin not in ("saved", "example")

    def _plan(self, case: CaseId) -> Plan | None:
        if case.shape in self._over_limit_shapes:
            return None
        try:
            plan = self._variant.plan(case.shape, case.seed)
        except Discard as reason:
            self.discard(reason)
            if isinstance(reason, TooLarge) and case.origin == "simplest":
                self._tries_to_fit = _TRIES_IF_TOO_LARGE
            return None
        if finding := over_limit(plan):
            self.over_limit = self.over_limit or (case, finding)
            self._over_limit_shapes.append(case.shape)
            return None
        return plan

    def _substitute(self, case: CaseId, plan: Plan) -> CaseId | None:
        """An earlier shape in place of one that would need one set of constants too many."""
        key = frozenset(tuple(step.constants.items()) for step in plan.passes)
        if key in self._by_constants or len(self._by_constants) < MOST_CONSTANT_SETS:
            self._by_constants[key] = case
            return None
        earlier = list(self._by_constants.values())[case.seed % MOST_CONSTANT_SETS]
        return replace(earlier, seed=case.seed, origin="drawn")
