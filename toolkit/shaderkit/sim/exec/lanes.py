"""The invocations that run together, with their registers.

A branch applies its mask once, by making a smaller set of active lanes for each side. So no
instruction ever sees an idle invocation, and what is uniform on one side stays a scalar.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shaderkit.sim.exec.values import Indices, LaneData, merge


class ActiveLanes(dict[int, LaneData]):
    """Registers by number. One that is missing is fetched from the parent on first use."""

    __slots__ = ("count", "indices", "memo", "parent", "pick", "selector")

    def __init__(self, indices: Indices, parent: "ActiveLanes | None", pick: Indices) -> None:
        self.indices = indices
        """The invocations' places in the batch, ascending."""
        self.count = len(indices)
        self.parent = parent
        self.pick = pick
        """Their places in the parent."""
        self.selector: Any = int(pick[0]) if len(pick) == 1 else pick
        self.memo: dict[Any, Any] = {}
        """What others have derived from `indices`."""

    def __missing__(self, key: int) -> LaneData:
        chain = [self]
        holder = self.parent
        while holder is not None and key not in holder:
            chain.append(holder)
            holder = holder.parent
        if holder is None:
            raise KeyError(key)
        value = holder[key]
        for link in reversed(chain):
            if not isinstance(value, np.generic):
                value = value[link.selector] if value.ndim < 2 else value[:, link.pick]
            link[key] = value
        return value

    def subset(self, pick: Indices) -> "ActiveLanes":
        return ActiveLanes(self.indices[pick], self, pick)

    def places_in(self, ancestor: "ActiveLanes") -> Indices:
        places, holder = self.pick, self.parent
        while holder is not ancestor:
            assert holder is not None
            places, holder = holder.pick[places], holder.parent
        return places

    def moved_under(self, ancestor: "ActiveLanes", changed: Sequence[int]) -> "ActiveLanes":
        """The same invocations, without the sets in between, which can then be freed."""
        if self is ancestor or self.parent is ancestor:
            return self
        moved = ActiveLanes(self.indices, ancestor, self.places_in(ancestor))
        for key in changed:
            moved[key] = self[key]
        return moved

    def rejoin(self, parts: Sequence["ActiveLanes"], changed: Sequence[int]) -> "ActiveLanes":
        """Unites sets that split from this one, keeping the registers that they changed."""
        if len(parts) == 1:
            return parts[0]
        count = sum(part.count for part in parts)
        if count == self.count and not changed:
            return self
        places = [part.places_in(self) for part in parts]
        united = self
        if count < self.count:
            present = np.zeros(self.count, np.bool_)
            present[np.concatenate(places)] = True
            united = self.subset(present.nonzero()[0])
            rank = np.empty(self.count, np.intp)
            rank[united.pick] = np.arange(count)
            places = [rank[place] for place in places]
        for key in changed:
            united[key] = merge([part[key] for part in parts], places, count)
        return united

    def absorb(self, part: "ActiveLanes", changed: Sequence[int]) -> None:
        """Takes back a direct subset while the others stood still."""
        places = (slice(None), part.pick)
        for key in changed:
            self[key] = merge((self[key], part[key]), places, self.count)
