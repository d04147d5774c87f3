"""Control and memory barriers. A cohort runs in step, so they only leave a record."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shaderkit.sim.builder import Builder, Lowering
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.faults import Line, Site
from shaderkit.sim.ir import Effect, Scalar
from shaderkit.sim.ordering import Reach
from shaderkit.sim.types import Space
from shaderkit.sim.values import Indices

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

_WORKGROUP_SCOPE, _SUBGROUP_SCOPE, _INVOCATION_SCOPE = 2, 3, 4
_REACHES = {_WORKGROUP_SCOPE: Reach.WORKGROUP, _SUBGROUP_SCOPE: Reach.SUBGROUP}
_RELEASES = 0x4 | 0x8 | 0x10
# naga's subgroup barrier names only "subgroup memory" (0x80), and means all that a subgroup shares.
_SPACE_BITS: dict[Space, int] = {"buffer": 0x40 | 0x80, "workgroup": 0x100 | 0x80}


@dataclass(eq=False)
class Fence(Effect):
    """Makes an invocation's earlier writes fit to be handed on."""

    spaces: tuple[Space, ...]
    reach: Reach
    weight = 0.5

    def link(self, machine: Machine) -> Callable[..., Any]:
        return lambda cohort: machine.ordering.fence(self, machine.invocations(cohort))


@dataclass(eq=False)
class SubgroupBarrier(Effect):
    fence: Fence

    def link(self, machine: Machine) -> Callable[..., Any]:
        return lambda cohort: machine.ordering.subgroup_barrier(
            self.fence, machine.invocations(cohort)
        )


@dataclass(eq=False)
class WorkgroupBarrier(Effect):
    fence: Fence
    location: Line | None

    def link(self, machine: Machine) -> Callable[..., Any]:
        def wait(cohort: Cohort) -> None:
            if "attendance" not in cohort.memo:
                cohort.memo["attendance"] = _attendance(machine, cohort)
            groups, counts, whole = cohort.memo["attendance"]
            if not whole:
                self._diverge(machine, cohort, groups, counts)
            machine.ordering.workgroup_barrier(self.fence, groups)
            if "workgroup" in self.fence.spaces and self.fence.reach > Reach.SUBGROUP:
                for log in machine.workgroup_logs:
                    log.close_interval(cohort, groups)

        return wait

    def _diverge(self, machine: Machine, cohort: Cohort, groups: Indices, counts: Indices) -> None:
        geometry = machine.geometry
        split = counts < geometry.group_size

        def describe() -> str:
            group, count = int(groups[split.argmax()]), counts[split.argmax()]
            members = group * geometry.group_size + np.arange(geometry.group_size)
            absent = np.setdiff1d(members, machine.invocations(cohort))[0]
            return (
                f"only {count} of {geometry.group_size} invocations reach this barrier together; "
                f"{geometry.name(absent)} does not"
            )

        if not _has_diverged(cohort, groups, counts):
            machine.faults.add("divergent-barrier", Site("", self.location), describe)
            cohort.memo["diverged"] = True
        machine.ordering.diverge(machine.invocations(cohort))
        machine.excuse_unwritten(groups[split])


def _has_diverged(cohort: Cohort, groups: Indices, counts: Indices) -> bool:
    """Whether the same invocations have been missing since an earlier barrier."""
    holder: Cohort | None = cohort
    while holder is not None and "diverged" not in holder.memo:
        holder = holder.parent
    if holder is None:
        return False
    groups_then, counts_then, _ = holder.memo["attendance"]
    return np.array_equal(counts_then[groups_then.searchsorted(groups)], counts)


def _attendance(machine: Machine, cohort: Cohort) -> tuple[Indices, Indices, bool]:
    """The workgroups present, how many of each, and whether all of each."""
    size = machine.geometry.group_size
    counts = np.diff(cohort.lanes.searchsorted(np.arange(machine.groups + 1) * size))
    present = counts.nonzero()[0]
    return present + machine.first_group, counts[present], len(present) * size == cohort.count


def _fence(scope: Scalar, semantics: Scalar) -> Fence:
    spaces = tuple(space for space, bit in _SPACE_BITS.items() if semantics.value & bit)
    reach = _REACHES.get(int(scope.value), Reach.DEVICE)
    return Fence(spaces if scope.value != _INVOCATION_SCOPE else (), reach)


def release(b: Builder, scope: Scalar, semantics: Scalar) -> None:
    """The fence that comes with an atomic instruction which releases."""
    if semantics.value & _RELEASES:
        b.perform(_fence(scope, semantics), ())


def _control_barrier(b: Builder, result: None, execution: Scalar, *memory: Scalar) -> None:
    fence = _fence(*memory)
    if execution.value == _SUBGROUP_SCOPE:
        b.perform(SubgroupBarrier(fence), ())
    elif execution.value == _WORKGROUP_SCOPE:
        b.perform(WorkgroupBarrier(fence, b.location), ())
    else:
        raise b.unsupported(f"OpControlBarrier with execution scope {execution.value}")


LOWERINGS: dict[str, Lowering] = {
    "ControlBarrier": _control_barrier,
    "MemoryBarrier": lambda b, result, *memory: b.perform(_fence(*memory), ()),
}
