"""Collects a job's faults: one for each kind, variable and line."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from shaderkit.model.job import Fault
from shaderkit.model.result import FindingKind
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.ir.lines import Line


class FaultSite(NamedTuple):
    """A variable on a line. Without lines, the variable alone tells faults apart."""

    name: str
    line: Line | None

    def __str__(self) -> str:
        place = f"{self.line.file}:{self.line.line}" if self.line else ""
        return f"{self.name}@{place}"

    @property
    def order(self) -> tuple[str, int, str]:
        return (self.line.file, self.line.line, self.name) if self.line else ("", 0, self.name)


def site_of(bound: BoundAccess) -> FaultSite:
    return FaultSite(bound.access.name, bound.line)


def fault_at(
    kind: FindingKind, message: str, site: FaultSite, other: FaultSite | None = None
) -> Fault:
    here, there = site.line, other.line if other else None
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
        sites=(str(site), str(other)) if other else (str(site),),
    )


class Faults:
    def __init__(self) -> None:
        self._found: dict[tuple[FindingKind, FaultSite, FaultSite | None], Fault] = {}

    def add(
        self,
        kind: FindingKind,
        site: FaultSite,
        describe: Callable[[], str],
        other: FaultSite | None = None,
        both_write: bool = False,
    ) -> None:
        if (kind, site, other) not in self._found:
            fault = fault_at(kind, describe(), site, other)
            self._found[kind, site, other] = replace(fault, both_write=both_write)

    def put(self, site: FaultSite, fault: Fault) -> None:
        self._found[fault.kind, site, None] = fault

    def has(self, *kinds: FindingKind) -> bool:
        return any(found in kinds for found, _, _ in self._found)

    def all(self) -> tuple[Fault, ...]:
        # A read that races with its write may well come first here; the race is the fault.
        racing = {site for kind, *sites in self._found if kind == "race" for site in sites}
        # So too, such a fault may have fed an operation its bad operand.
        unsound = self.has("race", "divergent-barrier")
        return tuple(
            fault
            for (kind, site, _), fault in self._found.items()
            if not (kind == "uninitialized" and site in racing)
            and not (kind == "undefined" and unsound)
        )
