"""What one backend has shown so far for one variant."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from shaderkit.backends.pool import Pool
from shaderkit.errors import SpecError, ToolError, UnsupportedError
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.result import Finding, Result, Status
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.kernel import Variant
from shaderkit.spec.values import FAR_NEGATIVE
from shaderkit.toolchain.timeout import CompilerTimeout
from shaderkit.validate.cases.case_id import CaseId
from shaderkit.validate.check.coverage import CoverageCollector
from shaderkit.validate.check.execution import Execution
from shaderkit.validate.check.failures import Failures, Signature
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.search.budget import CaseSize

_MOST_CRASHES = 3
QUICK_BYTES = 1 << 15


@dataclass(frozen=True)
class FailingCase:
    case: CaseId
    size: int
    failures: Failures

    @property
    def rank(self) -> tuple[bool, bool, int]:
        """A case that needs no freedom and no extreme inputs shows the plainer fault."""
        return bool(self.case.behaviour.freedoms), self.case.seed >= FAR_NEGATIVE, self.size


@dataclass
class BackendResults:
    variant: Variant
    runner: BackendRunner
    cases: int = 0
    compared: int = 0
    left_out: int = 0
    unsupported: str | None = None
    discarded: str | None = None
    """Why cases that other backends ran were not planned for this one."""
    error: str | None = None
    crashes: int = 0
    smallest: dict[Signature, FailingCase] = field(default_factory=dict)
    """The smallest failing case of each fault."""
    largest: dict[Signature, FailingCase] = field(default_factory=dict)
    """A fault that needs a larger shape at a larger subgroup size shows at most sizes here."""
    quick: dict[Signature, FailingCase] = field(default_factory=dict)
    """The largest that has at most `QUICK_BYTES`."""
    behaviours: dict[Signature, set[Behaviour]] = field(default_factory=dict)
    """Those under which each fault has shown."""
    warnings: dict[str, None] = field(default_factory=dict)
    worst_error: float | None = None
    coverage: CoverageCollector = field(default_factory=CoverageCollector)

    @property
    def is_active(self) -> bool:
        """Whether more cases could still tell something, in reasonable time."""
        is_stuck = any(kind in ("compile", "timeout") for kind, _ in self.smallest)
        return not (self.error or is_stuck or self.crashes >= _MOST_CRASHES)

    @contextmanager
    def recording_errors(self) -> Iterator[None]:
        try:
            yield
        except UnsupportedError as error:
            self.leave_out(str(error))
        except (SpecError, ToolError) as error:
            self.error = str(error)

    def leave_out(self, reason: str) -> None:
        self.left_out += 1
        self.unsupported = self.unsupported or reason

    def record(
        self, case: CaseId, execution: Execution, oracle: Oracle, *, count: bool = True
    ) -> None:
        size = CaseSize.of(execution.plan).bytes
        for signature, finding in execution.failures.items():
            self.crashes += finding.kind == "crash"
            here = FailingCase(case.under(execution.behaviour), size, execution.failures)
            if size > self.largest.setdefault(signature, here).size:
                self.largest[signature] = here
            if size <= QUICK_BYTES and size > self.quick.setdefault(signature, here).size:
                self.quick[signature] = here
            self.behaviours.setdefault(signature, set()).add(execution.behaviour)
            seen = self.smallest.get(signature)
            # A saved failure is shrunk already; keeping to it keeps the file from growing.
            if seen is None or (here.rank < seen.rank and seen.case.origin != "saved"):
                self.smallest[signature] = here
        for each in execution.errors:
            self.worst_error = max(self.worst_error or 0, float(f"{each.share:.3g}"))
        self.coverage.add(execution.outcome)
        self.warnings |= dict.fromkeys(execution.outcome.warnings if execution.outcome else ())
        finished = execution.finished
        self.cases += count and bool(execution.prepared) and (finished or bool(execution.failures))
        self.compared += finished and oracle.compares_anything

    def result(self, findings: list[Finding], problem: str | None) -> Result:
        """`problem`: why nothing was compared, if the spec is to blame."""
        status: Status = "pass"
        reason = None
        if self.error:
            status, reason = "error", self.error
        elif findings:
            status = "fail"
        elif not self.compared:
            excuse = self.unsupported or self.discarded
            status, reason = ("skip", excuse) if excuse else ("error", problem)
        if self.left_out and status in ("pass", "fail"):
            self.warnings[f"{self.left_out} cases were left out: {self.unsupported}"] = None
        self.warnings |= self.runner.warnings
        variant, device = self.variant, self.runner.device
        result = Result(
            variant.kernel.name,
            status,
            variant.values,
            backend=self.runner.name,
            device=device.name,
            cases=self.cases,
            reason=reason,
            findings=tuple(findings),
            warnings=tuple(self.warnings),
            driver=device.driver,
            software=device.software,
            left_out=self.left_out,
            worst_error=self.worst_error,
        )
        return self.coverage.added_to(result) if self.runner.backend.records_coverage else result


def joined(first: Result, later: Result) -> Result:
    """Of two searches on one backend; the later one's coverage holds both."""
    seen = {(each.kind, each.file, each.line, each.access) for each in first.findings}
    new = (f for f in later.findings if (f.kind, f.file, f.line, f.access) not in seen)
    worse = min(first, later, key=lambda each: ("error", "fail", "pass", "skip").index(each.status))
    skips = [each for each in (first, later) if each.status == "skip" and each is not worse]
    left_out = (f"some profiles were not simulated: {each.reason}" for each in skips)
    return replace(
        later,
        status=worse.status,
        reason=worse.reason,
        cases=first.cases + later.cases,
        findings=(*first.findings, *new),
        warnings=tuple(dict.fromkeys((*first.warnings, *later.warnings, *left_out))),
        left_out=first.left_out + later.left_out,
        worst_error=max(first.worst_error or 0, later.worst_error or 0) or later.worst_error,
    )


def runners_for(
    variant: Variant, backends: Iterable[str], pool: Pool, timeout: float
) -> list[BackendRunner]:
    """For those of `backends` that the kernel is meant for."""
    compiler_timeout = CompilerTimeout(timeout)
    return [
        BackendRunner(variant.sources, pool[name], timeout, compiler_timeout)
        for name in filter(variant.kernel.is_meant_for, backends)
    ]
