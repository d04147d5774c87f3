"""Which freedoms a failure needs, and what to say about each."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from shaderkit.model.behaviour import Freedom
from shaderkit.model.result import Finding
from shaderkit.validate.cases.case_id import CaseId


class _Condition(NamedTuple):
    words: str
    why: str
    """Why a device may do that, and what to write instead."""


_ATOMICS = (
    "No API orders the atomics of different invocations, so take a rank or an offset from a scan, "
    "or let the spec accept any order"
)
_WORKGROUPS = (
    "No API says which workgroup runs first, so draw a ticket with an atomic, "
    "or use a second dispatch"
)
_FULL_SUBGROUPS = ', or write assumes=["full-subgroups"] if your host requires them'

CONDITIONS: dict[Freedom, _Condition] = {
    "reciprocal-division": _Condition(
        "division by a reciprocal",
        "A quotient may err by 2.5 ULP even where it is whole, so divide integers, "
        "or keep it away from where it is rounded or compared",
    ),
    "reciprocal-sqrt": _Condition(
        "square roots by a reciprocal",
        "`sqrt` may be `1 / inversesqrt` and miss a whole root, so correct it in integers",
    ),
    "from-exponentials": _Condition(
        "`tanh`, `pow` and their kin from exponentials",
        "`tanh` may be `sinh / cosh`, NaN from 89 on (12 in float16), so clamp its argument to "
        "±10; `pow` may miss a whole power, so round it",
    ),
    "flushed-subnormals": _Condition(
        "subnormals flushed to zero",
        "A device may take any float under 1.2e-38 (6.1e-5 in float16) as 0, "
        "so use a larger constant or a wider type",
    ),
    "fused-products": _Condition(
        "products fused into sums",
        "A compiler may leave the product of `a * b + c` unrounded, so that equal terms no longer "
        "cancel; clamp the result, or mark it `precise`",
    ),
    "unfused-fma": _Condition(
        "`fma` as a product and a sum",
        "A device may round the product of an `fma`, so do not rely on its being exact",
    ),
    "nan-operand": _Condition(
        "`min` and `max` that give their NaN operand",
        "They may give either operand, so keep the NaN from arising, or test for it",
    ),
    "median-clamp": _Condition(
        "`clamp` as a median",
        "WGSL allows that, which differs when low is above high, so write `min(max(x, low), high)`",
    ),
    "widened-float16": _Condition(
        "float16 computed in float32",
        "Drivers may keep extra precision, and the bound is then tight, so this is no rounding "
        "error: check the formula, or pass `rtol` and `atol` if it approximates on purpose",
    ),
    "reversed-atomics": _Condition("atomics in reverse order", _ATOMICS),
    "shuffled-atomics": _Condition("atomics in shuffled order", _ATOMICS),
    "reversed-workgroups": _Condition("workgroups in reverse order", _WORKGROUPS),
    "shuffled-workgroups": _Condition("workgroups in shuffled order", _WORKGROUPS),
    "late-workgroup": _Condition(
        "an earlier workgroup that is late",
        "A device may hold up a workgroup at any point, so check the path that the others take "
        "when they find nothing from it",
    ),
    "partial-subgroups": _Condition(
        "subgroups with fewer invocations than their size",
        f"Intel's drivers may run them so; count the lanes with `subgroupAdd(1)`{_FULL_SUBGROUPS}",
    ),
    "column-lanes": _Condition(
        "lanes numbered by columns",
        "No API ties lanes to the local index, so take positions from the subgroup's own ids"
        + _FULL_SUBGROUPS,
    ),
    "starvation": _Condition(
        "no forward progress between workgroups",
        "A waiting workgroup may keep the other from ever running, so bound the wait and fall "
        'back, or write assumes=["forward-progress"]',
    ),
    "plain-path": _Condition(
        "no cooperative matrices", "`SK_COOPERATIVE_MATRIX` is 0 on such a device"
    ),
    "nvidia-matrix-layout": _Condition(
        "NVIDIA's layout of matrices",
        "Which invocation holds which element is the device's choice, so check the code that only "
        "this layout takes",
    ),
}


def isolated(case: CaseId, fails: Callable[[CaseId], bool]) -> CaseId:
    """The case, with no freedom that it fails without."""

    def under(freedoms: frozenset[Freedom]) -> CaseId:
        return case.under(replace(case.behaviour, freedoms=freedoms))

    needed = case.behaviour.freedoms
    if not needed:
        return case
    if fails(plain := under(frozenset())):
        return plain
    for freedom in reversed(CONDITIONS):
        if freedom in needed and len(needed) > 1 and fails(under(needed - {freedom})):
            needed -= {freedom}
    return under(needed)


def with_condition(finding: Finding, case: CaseId) -> Finding:
    needed = [each for freedom, each in CONDITIONS.items() if case.behaviour.takes(freedom)]
    if not needed:
        return finding
    condition = " and ".join(each.words for each in needed)
    reasons = ". ".join(dict.fromkeys(each.why for each in needed))
    message = f"{finding.message}. It fails only with {condition}. {reasons}"
    return replace(finding, message=message, condition=condition)
