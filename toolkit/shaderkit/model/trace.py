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
    """`None` keeps the shader's own `printf`s silent too."""
    prints_all: bool = False
    """Whether invocations that did not feed the element print too."""


class Event(NamedTuple):
    place: SourcePlace | None
    text: str


@dataclass(frozen=True)
class AccessSite:
    """A load, store or subgroup operation that the element's value went through."""

    place: SourcePlace
    name: str
    writes: bool
    index_lines: tuple[SourcePlace, ...]
    """Those that its index was computed on, nearest first."""
    guard_lines: tuple[SourcePlace, ...]
    """Likewise for the conditions under which it ran."""
    route: tuple[int, ...]
    """The sites that what it read went through next, as indices into `Trace.sites`."""
    reads: Mapping[int, NDArray[np.intp]]
    """By memory: where each scalar starts that it read of the first contents."""
    width: int


@dataclass(frozen=True)
class Trace:
    store: Event | None
    non_finite: Event | None = None
    """Where the element's NaN or infinity arose."""
    story: tuple[StoryLine, ...] = ()
    sites: tuple[AccessSite, ...] = ()
    loaded: Mapping[tuple[int, SourcePlace | None], NDArray[np.bool_]] = field(default_factory=dict)
    """By memory and line: the bytes that were read there, for whichever element."""
    printed: tuple[Printed, ...] = ()
    unprinted: int = 0
    names: Mapping[SourcePlace, frozenset[str]] = field(default_factory=dict)
    """For each line that ran, the variables that are known there."""
    is_cut: bool = False
    """Set when the run was too long to record."""
