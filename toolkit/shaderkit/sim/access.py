"""The effects that touch a variable, as the translation describes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from shaderkit.sim.cohort import Cohort
from shaderkit.sim.faults import Line, Site
from shaderkit.sim.ir import Effect
from shaderkit.sim.ports import Port, connect
from shaderkit.sim.types import Variable
from shaderkit.sim.values import NO_ORIGIN, Dtype, Undefined, Value, known

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

Phase = Literal["reset", "store", "add", "fold", "claim", "read off"]
"""The part that an atomic plays in a tally; see `idioms`. Only a claim's result is used."""


@dataclass(frozen=True)
class Axis:
    """An index that is known only at run time, or that may be out of bounds."""

    stride: int
    count: int | None
    """`None` where the binding decides."""
    start: int
    """The offset of element 0."""
    path: str
    """That of the array."""
    dtype: Dtype


@dataclass(frozen=True)
class Access:
    """Scalars of one dtype, at each of `offsets` plus what the axes add."""

    variable: Variable
    dtype: Dtype
    offsets: tuple[int, ...]
    axes: tuple[Axis, ...]
    path: str
    location: Line | None

    @cached_property
    def name(self) -> str:
        """The variable, or the member of a block that has no name of its own."""
        if self.variable.name:
            return self.variable.name
        return self.variable.spell(self.path.partition("[")[0])

    @cached_property
    def site(self) -> Site:
        return Site(self.name, self.location)


@dataclass(eq=False)
class MemoryEffect(Effect):
    access: Access
    reads = True
    writes = False
    atomic = False
    is_guess = False
    """Set for a plain read that a compare-and-exchange puts to the test."""
    is_discarded = False
    phase: Phase | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.weight = (1 + len(self.access.offsets)) / 2

    @property
    def verb(self) -> str:
        action = "reads" if not self.writes else "updates" if self.reads else "writes"
        return f"atomically {action}" if self.atomic else action


class Load(MemoryEffect):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.access.variable.space in ("uniform", "push") and not self.access.axes:
            self.steady, self.weight = True, 0.0

    def link(self, machine: Machine) -> Callable[..., Any]:
        load = connect(self, machine, Port.load)
        if not self.steady:
            return load
        values = load(machine.root)
        return lambda cohort: values

    def narrowed(self, used: Sequence[bool]) -> Load:
        """What is loaded and dropped takes part in no race, but must still be within bounds."""
        if not any(used):
            return DiscardedLoad(self.access)
        return Load(replace(self.access, offsets=tuple(compress(self.access.offsets, used))))


class DiscardedLoad(Load):
    is_discarded = True


class Store(MemoryEffect):
    reads = False
    writes = True

    def link(self, machine: Machine) -> Callable[..., Any]:
        return connect(self, machine, Port.store)


@dataclass(eq=False)
class Forget(Effect):
    """An invocation's own variable comes into being, with nothing in it."""

    variable: Variable

    def __post_init__(self) -> None:
        self.weight = 0.5 + self.variable.type.size / 64

    def link(self, machine: Machine) -> Callable[..., Any]:
        region = machine.views(self.variable)[0].region
        # A function's cohort runs to its return, so no other invocation still needs the variable.
        return lambda cohort: region.forget(slice(None))


@dataclass(eq=False)
class Blame(Effect):
    """The read of a variable that is kept in a register, and that may not have been set."""

    what: str
    location: Line | None
    name: str = ""
    removable = True
    weight = 0.0

    def link(self, machine: Machine) -> Callable[..., Any]:
        site = Site(self.name, self.location)

        def read(cohort: Cohort, value: Value) -> tuple[Value]:
            if type(value) is not Undefined:
                return (value,)
            fresh = (value.bits != 0) & (value.origins == NO_ORIGIN)
            if not fresh.any():
                return (value,)
            bit = machine.faults.origin(
                site,
                lambda: f"{machine.name(cohort, fresh)} reads {self.what}, which nothing has set",
            )
            return (Undefined(value.value, value.bits, value.origins | fresh * bit),)

        return read


@dataclass(eq=False)
class ArrayLength(Effect):
    variable: Variable
    start: int
    stride: int
    steady = True
    weight = 0.0

    def link(self, machine: Machine) -> Callable[..., Any]:
        sizes = [view.size for view in machine.views(self.variable)]
        lengths = np.array([max(0, size - self.start) // self.stride for size in [*sizes, 0]], "u4")
        if self.variable.arrayed:
            return lambda cohort, index: (lengths[np.minimum(known(index), len(sizes))],)
        length = (lengths[0],)
        return lambda cohort: length
