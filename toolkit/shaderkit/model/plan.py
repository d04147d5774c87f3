"""What one case of a spec recorded. It names no device, target or layout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.files import shown
from shaderkit.model.behaviour import Assumption
from shaderkit.model.job import Role
from shaderkit.model.source import BindKey, Constants

SPECIAL = "special values"
"""Among a plan's value classes, when `random` has put some in."""


@dataclass(frozen=True, eq=False, repr=False)
class Buffer:
    """Stands for device memory in `bind`, `expect` and `check`. A `Case` makes these."""

    role: Role
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    initial: NDArray[Any] | None = None
    snapshot_of: "Buffer | None" = None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"<{'snapshot' if self.snapshot_of else self.role} {self.dtype} {list(self.shape)}>"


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
    """Arrays have become input buffers, alone or in a list."""
    constants: Constants
    place: Place

    def buffers_at(self, key: BindKey) -> list[Buffer]:
        value = self.bind.get(key)
        items = value if isinstance(value, list) else [value]
        return [each for each in items if isinstance(each, Buffer)]

    def buffers(self) -> dict[Buffer, BindKey]:
        return {buffer: key for key in self.bind for buffer in self.buffers_at(key)}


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
    assumes: frozenset[Assumption] = frozenset()

    @property
    def passes(self) -> list[Pass]:
        return [step for step in self.steps if isinstance(step, Pass)]
