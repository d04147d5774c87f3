"""What one backend has shown so far in the search."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from shaderkit.backends.pool import Pool
from shaderkit.errors import SpecError, ToolError, UnsupportedError
from shaderkit.model.result import Finding, Result, Status
from shaderkit.run.lane import Lane
from shaderkit.spec.kernel import Variant
from shaderkit.toolchain.timeout import CompilerTimeout
from shaderkit.validate.budget import Size
from shaderkit.validate.cases import CaseId
from shaderkit.validate.judge import Failures, Signature
from shaderkit.validate.tester import Attempt, Tester

_MOST_CRASHES = 3


@dataclass(frozen=True)
class Sighting:
    case: CaseId
    size: int
    failures: Failures


@dataclass
class Track:
    tester: Tester
    cases: int = 0
    compared: int = 0
    left_out: int = 0
    unsupported: str | None = None
    error: str | None = None
    crashes: int = 0
    sightings: dict[Signature, Sighting] = field(default_factory=dict)
    """The smallest failing case of each fault."""
    largest: dict[Signature, Sighting] = field(default_factory=dict)
    """A fault that needs a larger shape at a larger subgroup size shows at most sizes here."""
    subgroup_sizes: dict[Signature, set[int | None]] = field(default_factory=dict)
    warnings: dict[str, None] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        """Whether more cases could still tell something, in reasonable time."""
        is_stuck = any(kind in ("compile", "timeout") for kind, _ in self.sightings)
        return not (self.error or is_stuck or self.crashes >= _MOST_CRASHES)

    @contextmanager
    def guard(self) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            self.leave_out(str(error))
        except (SpecError, ToolError) as error:
            self.error = str(error)

    def leave_out(self, reason: str) -> None:
        self.left_out += 1
        self.unsupported = self.unsupported or reason

    def record(self, case: CaseId, attempt: Attempt, *, count: bool = True) -> None:
        size = Size.of(attempt.oracle.plan).bytes
        for signature, finding in attempt.failures.items():
            self.crashes += finding.kind == "crash"
            here = Sighting(
                replace(case, subgroup_size=attempt.subgroup_size), size, attempt.failures
            )
            if size > self.largest.setdefault(signature, here).size:
                self.largest[signature] = here
            self.subgroup_sizes.setdefault(signature, set()).add(attempt.subgroup_size)
            seen = self.sightings.get(signature)
            # A saved failure is shrunk already; keeping to it keeps the file from growing.
            if seen is None or (size < seen.size and seen.case.origin != "saved"):
                self.sightings[signature] = here
        finished = bool(attempt.outcome and attempt.outcome.finished)
        self.cases += count and bool(attempt.prepared) and (finished or bool(attempt.failures))
        self.compared += finished and attempt.oracle.compares_anything

    def result(self, findings: list[Finding], problem: str | None) -> Result:
        """`problem`: why nothing was compared, if the spec is to blame."""
        status: Status = "pass"
        reason = None
        if self.error:
            status, reason = "error", self.error
        elif findings:
            status = "fail"
        elif not self.compared:
            status, reason = ("skip", self.unsupported) if self.unsupported else ("error", problem)
        if self.left_out and status in ("pass", "fail"):
            self.warnings[f"{self.left_out} cases were left out: {self.unsupported}"] = None
        variant, device = self.tester.variant, self.tester.lane.device
        return Result(
            variant.kernel.name,
            status,
            variant.values,
            backend=self.tester.name,
            device=device.name,
            cases=self.cases,
            reason=reason,
            findings=tuple(findings),
            warnings=tuple(self.warnings),
            driver=device.driver,
            software=device.software,
            left_out=self.left_out,
        )


def tracks_for(
    variant: Variant, backends: Iterable[str], pool: Pool, timeout: float
) -> list[Track]:
    """For those of `backends` that the kernel is meant for."""
    patience = CompilerTimeout(timeout)
    return [
        Track(Tester(variant, Lane(variant.sources, pool[name], timeout, patience), pool))
        for name in filter(variant.kernel.is_meant_for, backends)
    ]
