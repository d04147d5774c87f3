"""Collects a job's faults: one for each kind, variable and line."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np

from shaderkit.model.job import Fault
from shaderkit.model.result import FindingKind
from shaderkit.sim.values import Value
from shaderkit.spirv.module import Location

_ORIGIN_BITS = 63


@dataclass(frozen=True)
class Line(Location):
    caller: "Line | None" = field(default=None, compare=False)
    """The call that led here. A faulty helper is one fault, however often it is called."""

    def calls(self) -> str:
        lines, caller = [], self.caller
        while caller:
            lines.append(f"{PurePath(caller.file).name}:{caller.line}")
            caller = caller.caller
        return " from ".join(lines)


@dataclass(frozen=True)
class Site:
    """A variable on a line. Without lines, the variable alone tells faults apart."""

    name: str
    location: Line | None

    def __str__(self) -> str:
        place = f"{self.location.file}:{self.location.line}" if self.location else ""
        return f"{self.name}@{place}"

    @property
    def order(self) -> tuple[str, int, str]:
        return (
            (self.location.file, self.location.line, self.name)
            if self.location
            else ("", 0, self.name)
        )


def fault_at(kind: FindingKind, message: str, site: Site, other: Site | None = None) -> Fault:
    here, there = site.location, other.location if other else None
    if calls := dict.fromkeys(line.calls() for line in (here, there) if line and line.caller):
        message += f" (called from {' and from '.join(calls)})"
    return Fault(
        kind,
        message,
        file=here.file if here else None,
        line=here.line if here else None,
        other_line=there.line if there else None,
        other_file=there.file if there else None,
        identity=f"{site} {other}" if other else str(site),
    )


class Faults:
    def __init__(self) -> None:
        self.overruns = 0
        """How many steps have gone out of bounds."""
        self._found: dict[tuple[FindingKind, Site, Site | None], Fault] = {}
        self._origins: dict[Site, tuple[int, str]] = {}
        self._reported_origins = 0

    def add(
        self, kind: FindingKind, site: Site, describe: Callable[[], str], other: Site | None = None
    ) -> None:
        if (kind, site, other) not in self._found:
            self._found[kind, site, other] = fault_at(kind, describe(), site, other)

    def has(self, kind: FindingKind) -> bool:
        return any(found == kind for found, _, _ in self._found)

    def origin(self, site: Site, describe: Callable[[], str]) -> np.uint64:
        """The bit that marks the values which a read of unwritten memory gave."""
        if site not in self._origins:
            self._origins[site] = 1 << len(self._origins) % _ORIGIN_BITS, describe()
        return np.uint64(self._origins[site][0])

    def depends(self, origins: Value, outcome: str) -> None:
        """Reports the reads from which a value stems, now that it matters."""
        new = int(np.bitwise_or.reduce(origins, axis=None)) & ~self._reported_origins
        self._reported_origins |= new
        for site, (bit, read) in self._origins.items():
            if new & bit:
                new &= ~bit
                message = f"{read}, and the value {outcome}"
                self._found["uninitialized", site, None] = fault_at("uninitialized", message, site)

    def all(self) -> list[Fault]:
        # A read that races with its write may well come first here; the race is the fault.
        racing = {site for kind, *sites in self._found if kind == "race" for site in sites}
        return [
            fault
            for (kind, site, _), fault in self._found.items()
            if kind != "uninitialized" or site not in racing
        ]
