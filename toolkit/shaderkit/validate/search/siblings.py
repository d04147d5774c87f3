"""Validating the variants of a kernel, so that a case which fails in one is tried in all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from shaderkit.backends.pool import Pool
from shaderkit.model.result import Result
from shaderkit.spec.kernel import Variant
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.search.variant import SearchOptions, validate_variant

_MOST_SHARED = 8


def validate_siblings(
    work: Sequence[tuple[Variant, SearchOptions]], backends: Sequence[str], pool: Pool
) -> Iterator[list[Result]]:
    """Each variant's results, in order, once all are known."""
    shared: dict[str, CaseId] = {}
    done: list[tuple[list[Result], int]] = []
    """With how many of the shared cases the variant has seen."""

    def share(case: CaseId) -> None:
        if len(shared) < _MOST_SHARED:
            shared.setdefault(case.key, replace(case, origin="saved", batch=None))

    try:
        for variant, options in work:
            options = replace(options, also=tuple(shared.values()), on_failure=share)
            done.append((validate_variant(variant, backends, pool, options), len(shared)))
        for (variant, options), (results, seen) in zip(work, done, strict=True):
            passed = [each.backend for each in results if each.status == "pass" and each.backend]
            if passed and seen < len(shared):
                options = replace(options, also=tuple(shared.values())[seen:], cases=0)
                later = {r.backend: r for r in validate_variant(variant, passed, pool, options)}
                results[:] = [_with_failures(each, later.get(each.backend)) for each in results]
    except KeyboardInterrupt:
        yield from (results for results, _ in done)
        raise
    yield from (results for results, _ in done)


def _with_failures(result: Result, later: Result | None) -> Result:
    if later is None or later.status != "fail":
        return result
    worst = max(result.worst_error or 0, later.worst_error or 0) or None
    return replace(result, status="fail", findings=later.findings, worst_error=worst)
