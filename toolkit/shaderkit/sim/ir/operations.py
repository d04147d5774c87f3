"""What a step can do besides arithmetic, which goes by its name alone."""

from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Literal

from shaderkit.sim.ir.dtypes import Dtype
from shaderkit.sim.ir.types import Space, Variable

CounterPhase = Literal["reset", "store", "add", "update", "fetch", "final read"]
"""The part that an atomic plays in the life of a counter. A fetch is an update whose result is
used; an add is one whose result is not."""


class Scope(IntEnum):
    SUBGROUP = 0
    WORKGROUP = 1
    DEVICE = 2


class Operation:
    """Needs more than its operands: memory, or other invocations."""

    removable = False
    """Whether it may be left out when nothing uses its results."""
    pure = False
    """Whether its operands decide its results throughout a launch."""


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
class MemoryPath:
    """Scalars of one dtype, at each of `offsets` plus what the axes add."""

    variable: Variable
    dtype: Dtype
    offsets: tuple[int, ...]
    axes: tuple[Axis, ...]
    path: str
    """As the source spells it, with `{}` for each axis."""
    coherent: bool = False
    """Whether fences can make it available and visible to other workgroups."""
    alignment: tuple[int, int] = (1, 0)
    """Through a device address: what it is declared to be a multiple of, and at which offset."""
    length: int = 0
    """Where a cooperative matrix starts at each offset: the elements that an invocation holds."""
    non_private: bool = False
    """Under Vulkan's memory model: whether it is coherent by fences that ask for that."""
    footprint: tuple[tuple[int, int], ...] = ()
    """In code that is to be profiled: the offset and size of each scalar that the source asks for.
    Only the first step of an access to a buffer or to workgroup memory has them."""

    @property
    def is_matrix_element(self) -> bool:
        """Or a scalar beside a cooperative matrix, in a struct."""
        return not self.length and bool(self.variable.type.lengths)

    @cached_property
    def name(self) -> str:
        """The variable, or the member of a block that has no name of its own."""
        if self.variable.name:
            return self.variable.name
        return self.variable.spell(self.path.partition("[")[0])


@dataclass(eq=False)
class MemoryOperation(Operation):
    """Its operands are an index for each axis, and then the values that it writes."""

    access: MemoryPath
    reads = True
    writes = False
    atomic = False
    cooperative = False
    """Whether a subgroup makes it, through invocations of the device's choice."""
    feeds_exchange = False
    """Set for a plain read that a compare-and-exchange puts to the test."""
    phase: CounterPhase | None = field(default=None, init=False)
    scope: Scope = field(default=Scope.DEVICE, init=False)
    """Less for an atomic that is none to some of the invocations that share its memory."""

    @property
    def verb(self) -> str:
        action = "reads" if not self.writes else "updates" if self.reads else "writes"
        return f"atomically {action}" if self.atomic else action


@dataclass(eq=False)
class Load(MemoryOperation):
    discarded: bool = False
    """Set when nothing uses the value. It takes part in no race, but must be within bounds."""

    def __post_init__(self) -> None:
        self.pure = self.access.variable.space in ("uniform", "push") and not self.access.axes


class Store(MemoryOperation):
    reads = False
    writes = True


@dataclass(eq=False)
class Atomic(MemoryOperation):
    operator: str
    """A reduction's name, "Exchange", or "CompareExchange" with a new and an expected value."""
    reads: bool = True
    writes: bool = True
    atomic = True
    acquires = False
    """Whether anything uses what it read."""


@dataclass(eq=False)
class Declare(Operation):
    """An invocation's own variable comes into being, with nothing in it."""

    variable: Variable


@dataclass(eq=False)
class ReadRegister(Operation):
    """The read of a variable that is kept in a register, and that may not have been set."""

    what: str
    name: str = ""
    removable = True


@dataclass(eq=False)
class UndefinedIf(Operation):
    """Gives its first operand, undefined where the second holds. The rest are for the message."""

    action: str
    """Such as "divides {} by zero"."""
    advice: str
    pure = True


@dataclass(eq=False)
class Named(Operation):
    """Gives its operand, which the source calls this. Only code that is to be explained has it."""

    name: str
    path: str = ""


@dataclass(eq=False)
class Printf(Operation):
    template: str


@dataclass(eq=False)
class ArrayLength(Operation):
    variable: Variable
    start: int
    stride: int
    pure = True


@dataclass(eq=False)
class Builtin(Operation):
    name: str
    axis: int
    removable = True


@dataclass(eq=False)
class Barrier(Operation):
    """A memory barrier, and a control barrier too if it has an `execution` scope."""

    spaces: tuple[Space, ...]
    scope: Scope
    """To whom it makes earlier writes available."""
    execution: Scope | None = None
    releases: bool = True
    acquires: bool = True


@dataclass(eq=False)
class SubgroupOperation(Operation):
    name: str
    operator: str | None = None
    """Of a reduction or scan."""
    cluster: int | None = None
    removable = True
