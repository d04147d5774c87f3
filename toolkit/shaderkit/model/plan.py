"""What one case of a spec recorded. It names no device, target or layout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from shaderkit.files import shown
from shaderkit.model.behaviour import Assumption
from shaderkit.model.buffer import Buffer as Buffer
from shaderkit.model.buffer import buffers_in, on_device
from shaderkit.model.source import BindKey, Constants, Revision

SPECIAL = "special values"
"""Among a plan's value classes, when `random` has put some in."""


@dataclass(frozen=True)
class Place:
    """A line of a spec."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{shown(self.file)}:{self.line}"


@dataclass(frozen=True)
class Pass:
    entry: str
    groups: tuple[int, int, int]
    bind: Mapping[BindKey, Any]
    """Arrays have become input buffers, also in lists and fields."""
    constants: Constants
    place: Place
    indirect: Buffer | None = None
    """Holds the counts, if `groups` only stands in for them."""
    subgroup_size: int | None = None
    """What its shader is told."""

    def buffers(self) -> dict[Buffer, BindKey]:
        """The whole ones that it is given in any way."""
        given = [("groups", self.indirect), *self.bind.items()]
        return {on_device(each): key for key, value in given for each in buffers_in(value)}


@dataclass(frozen=True, eq=False)
class Expectation:
    buffers: tuple[Buffer, ...]
    several: bool
    """Whether the reference returns a tuple."""
    reference: Callable[..., Any]
    args: tuple[Any, ...]
    rtol: float | None
    atol: float | None
    precision: str | None
    place: Place


@dataclass(frozen=True)
class Check:
    function: Callable[..., object]
    buffers: tuple[Buffer, ...]
    place: Place


@dataclass(frozen=True)
class Plan:
    buffers: tuple[Buffer, ...]
    steps: tuple[Pass | Buffer, ...]
    """A buffer here is a snapshot, taken at that point."""
    expectations: tuple[Expectation, ...] = ()
    checks: tuple[Check, ...] = ()
    flops: float = 0
    bytes: float = 0
    value_classes: tuple[str, ...] = ()
    """Of the float arrays that `random` drew, other than standard normal."""
    reads_variant: bool = False
    subgroup_sizes: tuple[int, ...] | None = None
    """Those that the kernel is meant for; `None` for any."""
    against: Revision | None = None
    """The earlier shaders whose results it must also match."""
    reseeded: "Callable[[int], Plan] | None" = None
    """The plan of the same shape for another seed."""
    assumes: frozenset[Assumption] = frozenset()
    subgroup_size: int | None = None
    """The one that it must run with, if the spec or a shader asked."""
    replan: "Callable[[int, bool], Plan] | None" = None
    """If the spec asked: its plan for another size, and whether that is a dry run."""
    needs_comparison: bool = True
    """False where the spec says that it has no reference."""

    @property
    def compared(self) -> list[Buffer]:
        """The buffers, views and snapshots that an `expect` or `check` looks at."""
        named = [(each.buffers, each.args) for each in self.expectations]
        return buffers_in([named, [each.buffers for each in self.checks]])

    @property
    def passes(self) -> list[Pass]:
        return [step for step in self.steps if isinstance(step, Pass)]
