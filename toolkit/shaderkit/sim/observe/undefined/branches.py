"""A branch that only selects values acts as a selection when its condition is undefined.

Idle invocations often compute on leftovers, compare them, and store nothing. So such a branch is no
fault yet: what it selected becomes undefined, and is a fault if it comes to matter.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from shaderkit.sim.exec.events import Rerun
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.values import (
    Indices,
    LaneData,
    Undefined,
    identical,
    known,
    select,
    spread,
    tainted,
    take,
)
from shaderkit.sim.ir.nodes import If, LabeledBlock, assigned_in


class _UndefinedBranch(NamedTuple):
    indices: Indices
    """Of the invocations whose condition was undefined."""
    origins: LaneData
    other_way: dict[int, LaneData]
    """What they would have selected otherwise, where that is known."""


class Selections:
    def __init__(self) -> None:
        self._open: dict[If | LabeledBlock, list[_UndefinedBranch]] = defaultdict(list)

    def branch(
        self, machine: Machine, node: If, active: ActiveLanes, condition: Undefined, rerun: Rerun
    ) -> None:
        assert node.selection is not None
        unsure = active.subset(spread(condition.bits, active.count).nonzero()[0])
        other_way: dict[int, LaneData] = {}
        origins = take(condition.origins, unsure.pick)
        self._open[node.selection].append(_UndefinedBranch(unsure.indices, origins, other_way))
        if node.selection is node and node.condition.key:
            unsure[node.condition.key] = ~take(condition.value, unsure.pick)
            with machine.speculation():
                ended = rerun(unsure)
            assert ended is not None
            other_way.update({key: ended[key] for key in assigned_in([node]) & node.live})

    def stored(self, active: ActiveLanes, values: Sequence[LaneData]) -> Sequence[LaneData]:
        """What either way of an undefined branch stores is undefined."""
        for branch in chain.from_iterable(self._open.values()):
            places = branch.indices.searchsorted(active.indices) % len(branch.indices)
            origins = take(branch.origins, places) * (branch.indices[places] == active.indices)
            values = [tainted(select(origins != 0, known(x), x), origins) for x in values]
        return values

    def settle(self, node: If | LabeledBlock, active: ActiveLanes, selected: Sequence[int]) -> None:
        """What is the same either way stays defined, as `leftover > 0 && false` does."""
        for branch in self._open.pop(node, ()):
            places = active.indices.searchsorted(branch.indices)
            for key in selected:
                origins = np.zeros(active.count, np.uint64)
                origins[places] = branch.origins
                if key in branch.other_way:
                    same = identical(take(active[key], places), branch.other_way[key])
                    origins[places] *= ~np.atleast_2d(same).all(axis=0)
                active[key] = tainted(active[key], origins)
