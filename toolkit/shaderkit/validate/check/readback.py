"""The buffers as one finished run left them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from shaderkit.files import shown
from shaderkit.model.job import Outcome
from shaderkit.model.plan import Buffer, Plan
from shaderkit.model.result import Finding, FindingKind
from shaderkit.run.runner import BackendRunner, PreparedJob
from shaderkit.validate.check.elements import Mask, error_map
from shaderkit.validate.check.failures import Failure


@dataclass(frozen=True)
class Readback:
    runner: BackendRunner
    plan: Plan
    prepared: PreparedJob
    outcome: Outcome

    def read(self, buffer: Buffer) -> NDArray[Any]:
        return self.prepared.read(self.outcome, buffer)

    def failure(
        self,
        kind: FindingKind,
        identity: str,
        message: str,
        buffer: Buffer | None,
        wrong: Mask | None = None,
    ) -> Failure:
        """At the source that last wrote the buffer."""
        writer = self.prepared.writers.get(buffer.snapshot_of or buffer) if buffer else None
        file = shown(writer or self.runner.first_source)
        picture = None
        if buffer and wrong is not None:
            picture = error_map(self.prepared.name(buffer), wrong)
        return (kind, identity), Finding(kind, message, file=file, error_map=picture)


ValueCheck = Callable[[Readback], Iterable[Failure]]
"""Says which values are wrong, by a reference or by another run."""
