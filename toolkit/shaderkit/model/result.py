"""What a command found. Reports are made from these alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shaderkit.model.source import Scalar

Status = Literal["pass", "fail", "skip", "error"]
AccessKind = Literal["read", "write"]
FindingKind = Literal[
    "compile",
    "mismatch",
    "unwritten",
    "out-of-bounds",
    "input-modified",
    "race",
    "uninitialized",
    "undefined",
    "divergent-barrier",
    "limit",
    "timeout",
    "crash",
]
NO_ENTRY_POINT = "-"
"""Stands for the kernel, in the result of a bare shader that did not compile."""


def written(values: Mapping[str, Scalar]) -> str:
    """A shape or variant as `--shape` takes it."""
    return ",".join(f"{name}={value}" for name, value in values.items())


def titled(kernel: str, variant: Mapping[str, Scalar]) -> str:
    return f"{kernel}[{written(variant)}]" if variant else kernel


@dataclass(frozen=True)
class SourceLine:
    number: int
    text: str
    marked: bool


@dataclass(frozen=True)
class ErrorMap:
    """Where an output is wrong: its last axis across, the others down, in at most 64 × 64 cells."""

    buffer: str
    shape: tuple[int, ...]
    wrong: tuple[tuple[float, ...], ...]
    """The share of wrong elements in each cell."""


@dataclass(frozen=True)
class Suspect:
    file: str
    line: int
    why: str


@dataclass(frozen=True)
class Finding:
    """One fault. Paths are as `files.shown` gives them."""

    kind: FindingKind
    message: str
    shape: Mapping[str, Scalar] | None = None
    file: str | None = None
    line: int | None = None
    other_line: int | None = None
    seed: int | None = None
    subgroup_size: int | None = None
    replay: str | None = None
    other_file: str | None = None
    """Set when `other_line` is not in `file`."""
    excerpt: tuple[SourceLine, ...] = ()
    error_map: ErrorMap | None = None
    subgroup_sizes: tuple[int, ...] = ()
    """Those at which the simulator finds it."""
    fails_on: tuple[str, ...] = ()
    passes_on: tuple[str, ...] = ()
    """The backends that pass this very case."""
    diagnosis: str | None = None
    """What those two lists say of where the fault lies: the source, a translation or a driver."""
    condition: str | None = None
    """The simulator's freedom without which it does not fail."""
    access: AccessKind | None = None
    profile: str | None = None
    """The one that the kernel breaches."""
    suspects: tuple[Suspect, ...] = ()
    """For a mismatch, likeliest first."""


@dataclass(frozen=True)
class PassTiming:
    entry: str
    median_us: float
    against_us: float


@dataclass(frozen=True)
class Timing:
    """One bench shape. Times are for one run of all its passes."""

    label: str
    median_us: float | None = None
    p25_us: float | None = None
    p75_us: float | None = None
    samples: int = 0
    clock: Literal["gpu", "wall"] | None = None
    build_ms: float | None = None
    gbps: float | None = None
    tflops: float | None = None
    copy_gbps: float | None = None
    peak_tflops: float | None = None
    floor_us: float | None = None
    matrix_tflops: float | None = None
    move_us: float | None = None
    """The time of a kernel that only moves the same bytes."""
    best: bool = False
    """The fastest of several variants on this backend."""
    baseline_us: float | None = None
    against_us: float | None = None
    """The median of the shaders at an earlier commit, which were timed in turns with these."""
    against_ratio: float | None = None
    """Today's time over theirs: the median of the turns."""
    against_spread: float | None = None
    """Half the interquartile range of that ratio."""
    passes: tuple[PassTiming, ...] = ()


@dataclass(frozen=True, order=True)
class FileLine:
    file: str
    line: int


@dataclass(frozen=True)
class Coverage:
    lines: int
    """That hold code, less what defines and constants switch off."""
    missed: tuple[FileLine, ...]


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    operator: str
    change: str
    text: str
    ran: bool | None = None
    """Whether any case ran the code that it changes; `None` in a report that does not say."""


@dataclass(frozen=True)
class Mutation:
    killed: int
    survived: tuple[Mutant, ...]

    @property
    def total(self) -> int:
        return self.killed + len(self.survived)

    @property
    def never_ran(self) -> list[Mutant]:
        return [each for each in self.survived if each.ran is False]


@dataclass(frozen=True)
class StoryLine:
    """A line that the element depends on, with its trips folded."""

    entry: str
    file: str
    line: int
    invocation: str
    """The one whose values these are; none for a line whose results nothing uses."""
    values: tuple[str, ...]
    """From the last time."""
    times: int = 1
    first_values: tuple[str, ...] = ()
    invocations: int = 1
    """How many ran it for this element."""
    text: str = ""


@dataclass(frozen=True)
class Printed:
    file: str | None
    line: int | None
    invocation: str
    text: str


@dataclass(frozen=True)
class Explanation:
    """How one element came by its value."""

    element: str
    got: str
    expected: str | None
    story: tuple[StoryLine, ...]
    printed: tuple[Printed, ...]
    cuts: tuple[str, ...]
    """What was left out, in words."""


@dataclass(frozen=True)
class ProfiledLine:
    file: str
    line: int
    executions: int
    """By a subgroup of the simulated workgroups, as are `barriers`."""
    active_share: float
    bank_conflicts: float | None
    sectors_needed_share: float | None
    barriers: int
    cost_share: float
    advice: str | None
    """Only for the few lines that cost or waste most."""


@dataclass(frozen=True)
class SampledPass:
    entry: str
    workgroups: int
    simulated: int


@dataclass(frozen=True)
class LineProfile:
    shape: Mapping[str, Scalar]
    passes: tuple[SampledPass, ...]
    lines: tuple[ProfiledLine, ...]
    """Those that ran, in order."""


@dataclass(frozen=True)
class PipelineStatistics:
    entry: str
    statistics: Mapping[str, float]
    """By the driver's own names."""


@dataclass(frozen=True)
class Verification:
    verified: bool | None
    """Whether the emitted code computes what its source does; `None` if nothing could tell."""


@dataclass(frozen=True)
class Result:
    """One kernel variant on one backend, or one source for one target."""

    kernel: str
    status: Status
    variant: Mapping[str, Scalar] = field(default_factory=dict)
    backend: str | None = None
    device: str | None = None
    target: str | None = None
    source: str | None = None
    files: tuple[str, ...] = ()
    cases: int = 0
    reason: str | None = None
    findings: tuple[Finding, ...] = ()
    warnings: tuple[str, ...] = ()
    driver: str | None = None
    software: bool | None = None
    left_out: int = 0
    """Cases that the spec allows but that were too much for this backend."""
    known_failure: str | None = None
    """The reason that the settings give for expecting this failure."""
    timing: Timing | None = None
    mutation: Mutation | None = None
    coverage: Coverage | None = None
    covered_lines: Mapping[str, tuple[int, ...]] | None = None
    """By file, the lines that ran: with `coverage.missed`, all that `coverage.lines` counts."""
    worst_error: float | None = None
    """The largest finite error of a float, as a share of its bound."""
    explanation: Explanation | None = None
    line_profile: LineProfile | None = None
    pipelines: tuple[PipelineStatistics, ...] = ()
    verification: Verification | None = None
    unchecked: tuple[str, ...] = ()
    """Set for an entry point of a bare shader: what its made-up launches cannot tell."""
    notes: tuple[str, ...] = ()
    """Faults that only some of those launches have, and that the host may well rule out."""

    @property
    def title(self) -> str:
        if self.unchecked:
            return f"{self.source}:{self.kernel}".removesuffix(f":{NO_ENTRY_POINT}")
        return titled(self.kernel, self.variant)


@dataclass(frozen=True)
class Report:
    """All that one command has to say."""

    command: str
    results: tuple[Result, ...]
    exit_code: int
    seed: int | None = None
    tools: Mapping[str, str] = field(default_factory=dict)
    problems: tuple[str, ...] = ()
    """What fails the run besides the results themselves."""
    notes: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    selection: str | None = None
    """Of a shard: the same for all that divide the same kernels and backends."""
