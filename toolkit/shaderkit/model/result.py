"""What a command found. Reports are made from these alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shaderkit.model.source import Scalar

Status = Literal["pass", "fail", "skip", "error"]
FindingKind = Literal[
    "compile",
    "mismatch",
    "unwritten",
    "out-of-bounds",
    "input-modified",
    "race",
    "uninitialized",
    "divergent-barrier",
    "limit",
    "timeout",
    "crash",
]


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
