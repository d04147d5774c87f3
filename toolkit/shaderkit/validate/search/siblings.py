"""Validating the variants of a kernel, so that a case which fails in one is tried in all.

Each is first searched by itself, so they may run in any order, or at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from shaderkit.backends.pool import Pool
from shaderkit.model.result import Result
from shaderkit.spec.kernel import Variant
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.search.variant import SearchOptions, validate_variant

_MOST_SHARED = 8


@dataclass(frozen=True)
class Searched:
    """One variant's results, and the cases of their findings."""

    results: list[Result]
    failing: tuple[CaseId, ...] = ()

    @property
    def passed(self) -> list[str]:
        return [each.backend for each in self.results if each.status == "pass" and each.backend]

    def untried(self, siblings: Sequence["Searched"]) -> tuple[CaseId, ...]:
        """Their failing cases, if it has passed anywhere."""
        shared = list({case.key: case for each in siblings for case in each.failing}.values())
        own = {case.key for case in self.failing}
        return tuple(case for case in shared[:_MOST_SHARED] if self.passed and case.key not in own)

    def with_failures(self, later: "Searched") -> "Searched":
        failed = {each.backend: each for each in later.results if each.status == "fail"}
        return replace(self, results=[_merged(r, failed.get(r.backend)) for r in self.results])


def search(
    variant: Variant, backends: Sequence[str], pool: Pool, options: SearchOptions
) -> Searched:
    failing: list[CaseId] = []
    results = validate_variant(variant, backends, pool, replace(options, on_failure=failing.append))
    return Searched(results, tuple(replace(case, origin="saved", batch=None) for case in failing))


def _merged(result: Result, later: Result | None) -> Result:
    if later is None:
        return result
    worst = max(result.worst_error or 0, later.worst_error or 0) or None
    return replace(result, status="fail", findings=later.findings, worst_error=worst)
