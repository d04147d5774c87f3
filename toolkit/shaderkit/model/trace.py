"""Following one element back through a run of the simulator: the question, and the answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.result import Printed, StoryLine

SourcePlace = tuple[str, int]
"""An absolute file and a line."""


class Watch(NamedTuple):
    """A variable to print each time that a line has run."""

    place: SourcePlace
    name: str


@dataclass(frozen=True)
class TraceRequest:
    memory: int
    start: int
    size: int
    """The element's bytes, in the memory's contents."""
    launches: int
    """How many have run when the element is taken."""
    most_steps: int
    """Past this many, only the last store is found."""
    is_non_finite: bool = False
    watches: tuple[Watch, ...] | None = None
    """With these, even none, it asks for the story and the printing, and else for the sites."""
    prints_all: bool = False
    """Whether invocations that did not feed the element print too."""
    right: NDArray[np.intp] | None = None
    """Where elements of the same size start whose values are right."""


class Event(NamedTuple):
    place: SourcePlace | None
    text: str


@dataclass(frozen=True)
class AccessSite:
    """A load, store or shuffle that ran."""

    place: SourcePlace
    name: str
    writes: bool
    in_slice: bool
    """Whether the element's value went through it."""
    index_lines: tuple[SourcePlace, ...]
    """Those that its index was computed on, nearest first."""
    guard_lines: tuple[SourcePlace, ...]
    """Likewise for the conditions under which it ran."""
    route: tuple[int, ...]
    """The sites that what it read went through next, as indices into `Trace.sites`."""
    reads: Mapping[int, NDArray[np.intp]]
    """By memory: where each scalar starts that it read of the first contents, for the element."""
    width: int


class Operator(NamedTuple):
    """One of the source's, in every call that runs it."""

    place: SourcePlace
    name: str
    """As SPIR-V has it."""
    occurrence: int


@dataclass(frozen=True)
class TrialEdit:
    """A small change to an integer operation that an index or a condition is computed by."""

    operator: Operator
    becomes: str
    operand: tuple[int, int | str] | None
    """The number of one that is replaced, and the constant or parameter in its place."""
    text: str
    weight: float
    """How likely it is to be the repair, among those of its line."""


@dataclass(frozen=True)
class Trace:
    store: Event | None
    nearest: Event | None = None
    """If nothing stored the element: the closest store, of which the rest then tells."""
    non_finite: Event | None = None
    """Where the element's NaN or infinity arose."""
    story: tuple[StoryLine, ...] = ()
    sites: tuple[AccessSite, ...] = ()
    loaded: Mapping[tuple[int, SourcePlace | None], NDArray[np.bool_]] = field(default_factory=dict)
    """By memory and line: the bytes that were read there, for whichever element."""
    branches: tuple[SourcePlace, ...] = ()
    """The lines behind the slice's conditions, latest first."""
    edits: tuple[TrialEdit, ...] = ()
    underflows: Mapping[SourcePlace, str] = field(default_factory=dict)
    """The unsigned subtractions in the slice that went below zero."""
    vouched: frozenset[SourcePlace] = frozenset()
    """Lines that computed no index or condition for it but those that right elements need too."""
    peculiar: frozenset[SourcePlace] = frozenset()
    """Lines with such an operation that no right element needs at all."""
    printed: tuple[Printed, ...] = ()
    unprinted: int = 0
    names: Mapping[SourcePlace, frozenset[str]] = field(default_factory=dict)
    """For each line that ran, the variables that are known there."""
    is_cut: bool = False
    """Set when the run was too long to record."""
