"""Weighs a line's counts against each other, only to rank the lines. The unit is one operation."""

from collections import Counter
from typing import Literal

from shaderkit.model.counts import AccessCounts, LineCounts

Cause = Literal[
    "operations",
    "idle lanes",
    "matrix products",
    "passes",
    "bank conflicts",
    "sectors",
    "wasted sectors",
    "atomic turns",
    "barriers",
]
WASTE: tuple[Cause, ...] = ("idle lanes", "bank conflicts", "wasted sectors", "atomic turns")

_TRANSFER = 4
"""A core issues about four operations while its memory serves one pass or one sector."""
_BARRIER = 16
_MATRIX_TERMS_AN_OPERATION = 256


def costs_of(counts: LineCounts) -> Counter[Cause]:
    costs: Counter[Cause] = Counter()
    costs["operations"] = round(counts.operations - counts.idle_operations)
    costs["idle lanes"] = round(counts.idle_operations)
    costs["matrix products"] = counts.matrix_terms // _MATRIX_TERMS_AN_OPERATION
    costs["barriers"] = _BARRIER * counts.barriers
    for access in counts.accesses:
        costs += access_costs(access)
    return costs


def access_costs(access: AccessCounts) -> Counter[Cause]:
    banked = access.space == "workgroup"
    costs: Counter[Cause] = Counter()
    costs["passes" if banked else "sectors"] = _TRANSFER * access.fewest
    excess = access.transfers - access.fewest
    costs["bank conflicts" if banked else "wasted sectors"] = _TRANSFER * excess
    costs["atomic turns"] = _TRANSFER * (access.atomic_turns - access.atomics)
    return costs
