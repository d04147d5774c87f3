"""From the counts of each launch to one record for each line."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from shaderkit.files import shown
from shaderkit.model.counts import LANES, SECTOR_BYTES, LaunchCounts, LineCounts
from shaderkit.model.result import ProfiledLine
from shaderkit.profiling.advice import advice, main_cause
from shaderkit.profiling.costs import WASTE, costs_of

_COSTLIEST, _WASTEFUL = 3, 3
"""How many lines get advice: the costliest, and then those that waste most."""
_LEAST_COST, _LEAST_WASTE = 0.05, 0.01
"""As shares of all cost. The costliest line gets advice in any case."""


class _InLaunch(NamedTuple):
    counts: LineCounts
    launch: LaunchCounts

    def cost(self, *, wasted: bool = False) -> float:
        """Of all the launch's workgroups."""
        costs = costs_of(self.counts)
        cost = sum(costs[cause] for cause in WASTE) if wasted else costs.total()
        return cost * self.launch.workgroups / self.launch.simulated


def profiled_lines(launches: Sequence[LaunchCounts]) -> tuple[ProfiledLine, ...]:
    parts: dict[tuple[str, int], list[_InLaunch]] = defaultdict(list)
    for launch in launches:
        for place, counts in launch.lines.items():
            parts[place].append(_InLaunch(counts, launch))
    costs = {place: sum(part.cost() for part in each) for place, each in parts.items()}
    total = sum(costs.values()) or 1
    ranked = sorted(costs, key=lambda place: (-costs[place], place))
    costliest = {place: max(each, key=_InLaunch.cost) for place, each in parts.items()}
    causes = {place: main_cause(part.counts) for place, part in costliest.items()}
    advised = ranked[:1] + [x for x in ranked[1:_COSTLIEST] if costs[x] >= _LEAST_COST * total]
    waste = {
        place: sum(part.cost(wasted=True) for part in parts[place])
        for place in ranked[len(advised) :]
        if causes[place] in WASTE
    }
    wasteful = sorted(waste, key=lambda place: -waste[place])[:_WASTEFUL]
    advised += [place for place in wasteful if waste[place] >= _LEAST_WASTE * total]

    def advice_for(place: tuple[str, int]) -> str | None:
        if place not in advised:
            return None
        counts, launch = costliest[place]
        return advice(counts, causes[place], launch.workgroup_size)

    return tuple(
        _line(place, [part.counts for part in each], costs[place] / total, advice_for(place))
        for place, each in sorted(parts.items())
    )


def _line(
    place: tuple[str, int], parts: Sequence[LineCounts], cost_share: float, said: str | None
) -> ProfiledLine:
    executions = sum(part.executions for part in parts)
    accesses = [access for part in parts for access in part.accesses]
    banked = [each for each in accesses if each.space == "workgroup"]
    sectored = [each for each in accesses if each.space == "buffer"]
    passes, fewest = sum(each.transfers for each in banked), sum(each.fewest for each in banked)
    touched = SECTOR_BYTES * sum(each.transfers for each in sectored)
    return ProfiledLine(
        shown(place[0]),
        place[1],
        executions,
        sum(part.active_lanes for part in parts) / (LANES * executions),
        passes / fewest if banked else None,
        sum(each.bytes for each in sectored) / touched if sectored else None,
        sum(part.barriers for part in parts),
        cost_share,
        said,
    )
