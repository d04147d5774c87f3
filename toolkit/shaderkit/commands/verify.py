"""`compile --verify`: adds a verdict to the result of each source and target."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs.messages import ShowStatus
from shaderkit.commands.jobs.scheduler import Scheduler, Task
from shaderkit.commands.progress import Listener
from shaderkit.compile import Delivery
from shaderkit.model.result import Result, Verification
from shaderkit.toolchain.timeout import CompilerTimeout
from shaderkit.verify.verifier import Verifier


def verified(
    rows: Sequence[Sequence[Delivery]], timeout: float, listener: Listener
) -> Iterator[list[Result]]:
    """A row has one source's results for all targets."""
    tasks = [
        Task(partial(_row, timeout), row, row[0].result.title, partial(_lost, row)) for row in rows
    ]
    units = (unit for row in rows for each in row for unit in each.units)
    # A spec's own function cannot be sent to another process.
    jobs = 1 if any(unit.source.preprocess for unit in units) else None
    with Pool() as pool, Scheduler(jobs, pool, listener) as scheduler:
        yield from scheduler.map(tasks)


def _row(timeout: float, row: Sequence[Delivery], pool: Pool, status: ShowStatus) -> list[Result]:
    status("verifying")
    verifier = Verifier()
    with CompilerTimeout(timeout).applied():
        return [_result(each, verifier) for each in row]


def _lost(row: Sequence[Delivery], reason: str) -> list[Result]:
    return [
        replace(each.result, status="error", reason=reason, verification=Verification(None))
        for each in row
    ]


def _result(delivery: Delivery, verifier: Verifier) -> Result:
    result, artifact = delivery.result, delivery.artifact
    if artifact is None or result.status != "pass":
        reason = result.reason or "not verified: it does not compile"
        return replace(result, reason=reason, verification=Verification(None))
    files = {
        key: Path(name).absolute() for key, name in zip(artifact.files, result.files, strict=True)
    }
    verdicts = [v for unit in delivery.units for v in verifier.verdicts(unit, artifact, files)]
    if findings := tuple(each.finding for each in verdicts if each.finding):
        return replace(result, status="fail", findings=findings, verification=Verification(False))
    reasons = "; ".join(dict.fromkeys(each.reason for each in verdicts if each.reason))
    return replace(
        result,
        reason=f"not verified: {reasons}" if reasons else None,
        warnings=(*result.warnings, *(each.warning for each in verdicts if each.warning)),
        verification=Verification(None if reasons else True),
    )
