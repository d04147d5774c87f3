"""What the simulator counts for `profile`, and the model of a GPU under which it does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shaderkit.model.job import Fault

LANES = 32
BANKS, BANK_BYTES = 32, 4
SECTOR_BYTES = 32


@dataclass(frozen=True)
class AccessPattern:
    """The bytes that one subgroup asked for, as runs of consecutive ones."""

    runs: int
    run_bytes: int
    stride: int | None
    """From the start of a run to that of the next; `None` if there is no usual distance."""


@dataclass
class AccessCounts:
    """Of one load, store or atomic in the source, summed over the subgroups that made it."""

    space: Literal["workgroup", "buffer"]
    variable: str
    writes: bool
    lane_bytes: int
    """What each lane asks for; 0 for a cooperative matrix."""
    element_bytes: int
    """Of the variable's innermost array: the least by which its rows can be padded."""
    consecutive: bool = True
    """Whether neighbouring lanes mostly took neighbouring elements."""
    bytes: int = 0
    """Those that several lanes of a subgroup ask for count once."""
    transfers: int = 0
    """Passes through the banks, or sectors."""
    fewest: int = 0
    """The transfers that would hold as many bytes."""
    atomics: int = 0
    atomic_turns: int = 0
    """For each atomic, the most lanes that meet at one address."""
    worst: AccessPattern | None = None
    """The usual one of the subgroups that made more transfers than the fewest."""


@dataclass
class LineCounts:
    """Each is summed over subgroups."""

    executions: int = 0
    active_lanes: int = 0
    barriers: int = 0
    operations: int = 0
    """On scalars, after constants are folded and invariants hoisted."""
    idle_operations: float = 0
    """The part of them that fell to idle lanes."""
    matrix_terms: int = 0
    """The multiply-adds of cooperative matrix products."""
    accesses: list[AccessCounts] = field(default_factory=list)


@dataclass(frozen=True)
class LaunchCounts:
    entry: str
    workgroups: int
    simulated: int
    workgroup_size: int
    lines: Mapping[tuple[str, int], LineCounts]
    """By absolute file and line."""


@dataclass(frozen=True)
class JobCounts:
    launches: tuple[LaunchCounts, ...]
    faults: tuple[Fault, ...]
    """Only those that stopped it."""
    warnings: tuple[str, ...]
