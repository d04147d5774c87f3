"""What a backend is asked to run, in bytes and slots, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.artifact import Feature, Slot
from shaderkit.model.behaviour import Assumption, Behaviour, Freedom
from shaderkit.model.limits import Limits
from shaderkit.model.matrices import MatrixSupport
from shaderkit.model.result import AccessKind, FindingKind
from shaderkit.model.source import Number
from shaderkit.model.subgroups import SubgroupSupport
from shaderkit.model.trace import Trace, TraceRequest, TrialEdit

Bytes = NDArray[np.uint8]
Role = Literal["input", "output", "state", "scratch"]

GUARD = 256
"""Bytes before a buffer's contents, and at least as many after. Meets every offset alignment."""

DROPPED = " dropped"
"""Ends the `Fault.identity` of a read out of bounds whose value came to nothing."""

NULL = " null"
"""In the `Fault.identity` of an access through a null address."""

OUTSIDE_VIEWS = (
    "outside the views that the spec compares; the rest of an output must stay unwritten"
)

UNTOUCHED: Bytes = np.empty(0, np.uint8)
"""A driver's answer for a memory that no launch could write; it is not worth reading back."""


@dataclass(frozen=True)
class View:
    """`size` bytes of a memory's contents and padding, as a binding or an address sees them."""

    memory: int
    size: int
    offset: int = 0
    name: str = field(default="", compare=False)

    @property
    def start(self) -> int:
        """In `Memory.data`."""
        return GUARD + self.offset

    @property
    def end(self) -> int:
        return self.start + self.size


Addresses = tuple[tuple[int, View], ...]
"""The bytes of a block at which a backend is to put the device address of each view."""


@dataclass(frozen=True)
class Memory:
    """One device buffer: a guard band, the contents, zero padding, a guard band."""

    name: str
    role: Role
    """The contents of an output or scratch buffer are poison: nothing has written them."""
    data: Bytes
    size: int
    """Bytes of contents, which start at `GUARD`."""
    addresses: Addresses = ()
    off_limits: NDArray[np.bool_] | None = None
    """Which bytes of the contents must stay unwritten."""


@dataclass(frozen=True)
class Binding:
    slot: Slot
    views: tuple[View, ...]
    """One, or one per buffer for a native array. Uniform blocks are input memories too."""
    min_size: int = 4
    """What a driver binds in place of a smaller view, since none takes an empty range."""


@dataclass(frozen=True)
class Indirect:
    """Where a launch finds its three counts, and the line of the spec that says so."""

    view: View
    file: str
    line: int


@dataclass(frozen=True)
class Launch:
    artifact: str
    """An `Artifact.key`."""
    entry: str
    """An `EntryPoint.name`."""
    groups: tuple[int, int, int]
    bindings: tuple[Binding, ...]
    push: bytes = b""
    constants: Mapping[str, Number] = field(default_factory=dict)
    """By `Constant.key`."""
    addresses: Addresses = ()
    """In `push`."""
    reachable: tuple[View, ...] = ()
    """Every view of the job that has an address, which a shader may keep for a later launch."""
    indirect: Indirect | None = None
    copies: tuple[tuple[int, int], ...] = ()
    """Memories to copy first, from and to: some APIs cannot read a buffer that they may write."""

    @property
    def writable(self) -> set[int]:
        """The memories that it may change."""
        bound = (view for each in self.bindings if each.slot.writable for view in each.views)
        return {view.memory for view in (*bound, *self.reachable)}


@dataclass(frozen=True)
class Snapshot:
    """Keeps a memory's bytes as they are at this point."""

    memory: int


@dataclass(frozen=True)
class Job:
    memories: tuple[Memory, ...]
    steps: tuple[Launch | Snapshot, ...]
    behaviour: Behaviour = field(default_factory=Behaviour)
    work_limit: float | None = None
    """For the simulator: give up, with `Outcome.finished` false, past this much `Outcome.work`."""
    assumes: frozenset[Assumption] = frozenset()
    trace: TraceRequest | None = None
    """For the simulator, which then looks for no faults."""
    edit: TrialEdit | None = None
    """Likewise."""

    @property
    def launches(self) -> list[Launch]:
        return [step for step in self.steps if isinstance(step, Launch)]


@dataclass(frozen=True)
class Fault:
    """Something that the simulator saw go wrong; one per place in the source."""

    kind: FindingKind
    message: str
    file: str | None = None
    """Absolute."""
    line: int | None = None
    other_line: int | None = None
    other_file: str | None = None
    identity: str = ""
    """Equal, within a kind, for the same fault at any shape and subgroup size."""
    access: AccessKind | None = None
    sites: tuple[str, ...] = ()
    """The variable and place of each access or operation that has a part in it."""
    both_write: bool = False
    """Whether a race is between two plain stores."""


@dataclass(frozen=True)
class Executed:
    """Which code a job ran. Lines are (absolute file, number), as the author wrote them."""

    lines: frozenset[tuple[str, int]]
    """All that hold code of the launched entry points, unless constants switch it off."""
    reached: frozenset[tuple[str, int]]
    """Those of them on which some invocation ran something."""
    blocks: Mapping[str, frozenset[int]]
    """By `Artifact.key`: the labels of the SPIR-V blocks, with lines, that some invocation ran."""
    live_blocks: Mapping[str, frozenset[int]]
    """Likewise, all that constants do not switch off."""


@dataclass(frozen=True)
class Outcome:
    memories: tuple[Bytes, ...]
    """Each `Memory.data` afterwards, guard bands included."""
    snapshots: tuple[Bytes, ...] = ()
    faults: tuple[Fault, ...] = ()
    finished: bool = True
    """False when the simulator stopped early, so that the memories mean nothing."""
    work: float = 0.0
    """The simulator's effort, counted and not timed; one unit takes about a second."""
    loop_trips: int = 0
    """From the simulator: no subgroup of any launch went round loops more often, in all."""
    executed: Executed | None = None
    """From the simulator, unless it stopped early."""
    sensitive_to: frozenset[Freedom] = frozenset()
    """From the simulator: the freedoms that could make a difference to this code."""
    float16_roundings: int = 0
    """From the simulator, with float16 widened: how many values were rounded to it all the same."""
    trace: Trace | None = None
    warnings: tuple[str, ...] = ()
    """From the simulator: what a device may do otherwise with this code, and it does not try."""


@dataclass(frozen=True)
class Device:
    name: str
    driver: str
    software: bool
    features: frozenset[Feature]
    limits: Limits
    timestamps: bool = False
    matrices: MatrixSupport = field(default_factory=MatrixSupport)
    reports_statistics: bool = False
    """Whether it tells the registers and the like that a pipeline takes."""
    discrete: bool = False
    """Whether it is known to share no memory or power with the CPU."""
    subgroups: SubgroupSupport = field(default_factory=SubgroupSupport)

    @property
    def description(self) -> str:
        return f"{self.name}, {self.driver}{' (software)' if self.software else ''}"


@dataclass(frozen=True)
class Samples:
    """A job, timed."""

    seconds: tuple[float, ...]
    """Each the mean of one batch of runs."""
    build_seconds: float
    """To make its pipelines."""
    passes: tuple[tuple[float, ...], ...] = ()
    """The seconds of each launch by itself, if they were asked for."""
