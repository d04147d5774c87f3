"""Branches that only choose values. One that is decided by unwritten memory acts as a selection.

Idle invocations often compute on leftovers, compare them, and store nothing. So such a branch is no
fault yet: what it chose becomes undefined, and is a fault if it comes to matter.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shaderkit.sim.access import Blame, Load
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.ir import Block, If, Loop, Node, bodies, escapes, steps_in, walk
from shaderkit.sim.values import Indices, Value, identical, tainted, take


class Doubt(NamedTuple):
    """Invocations that met a branch with an undefined condition."""

    lanes: Indices
    origins: Value
    other_way: Sequence[Value] | None
    """What they would have chosen otherwise, where that is known."""


def mark_choices(body: list[Node], around: Block | None = None) -> None:
    for node in body:
        if isinstance(node, If):
            node.choice = node if _only_chooses(node) else around
            if node.choice:
                node.choice.is_choice = True
        inner_around = node if isinstance(node, Block) and _only_chooses(node) else around
        for inner in bodies(node):
            mark_choices(inner, inner_around)


def _only_chooses(node: If | Block) -> bool:
    return (
        all(step.pure or isinstance(step.action, Load | Blame) for step in steps_in([node]))
        and not any(isinstance(inner, Loop) for inner in walk([node]))
        and not escapes([node])
    )


def settle(cohort: Cohort, chosen: Sequence[int], doubts: Sequence[Doubt]) -> None:
    """What is the same either way stays defined, as `leftover > 0 && false` does."""
    for doubt in doubts:
        places = cohort.lanes.searchsorted(doubt.lanes)
        for number, key in enumerate(chosen):
            origins = np.zeros(cohort.count, np.uint64)
            origins[places] = doubt.origins
            if doubt.other_way is not None:
                origins[places] *= ~identical(take(cohort[key], places), doubt.other_way[number])
            cohort[key] = tainted(cohort[key], origins)
