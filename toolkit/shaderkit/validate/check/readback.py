"""The buffers as one finished run left them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from shaderkit.errors import CrashError, HangError
from shaderkit.files import shown
from shaderkit.model.buffer import on_device
from shaderkit.model.job import Outcome
from shaderkit.model.plan import Buffer, Expectation, Place, Plan
from shaderkit.model.result import Finding, FindingKind
from shaderkit.run import guards
from shaderkit.run.runner import BackendRunner, PreparedJob
from shaderkit.validate.check.elements import Mask, error_map, first
from shaderkit.validate.check.failures import Failure


@dataclass(frozen=True)
class ErrorSample:
    """How far one buffer of floats was from its reference."""

    place: Place
    share: float
    """Of the bound, at the worst finite element."""
    rtol: float = 0
    atol: float = 0
    """Numbers that would just hold; worked out only where the bound may be loose."""


@dataclass(frozen=True)
class WrongElement:
    """The worst of a mismatch, or the first unwritten one. A failed `check` has only its buffer."""

    buffer: Buffer
    index: tuple[int, ...] | None = None
    expected: Any = None
    """For all of the buffer."""
    all_wrong: Mask | None = None
    expectation: Expectation | None = None


@dataclass(frozen=True)
class Readback:
    runner: BackendRunner
    plan: Plan
    prepared: PreparedJob
    outcome: Outcome
    roundings: int | None = None
    """Set where float16's own rounding is no excuse, to `Outcome.float16_roundings`."""
    errors: list[ErrorSample] = field(default_factory=list)
    """For a `ValueCheck` to add to."""
    wrong_elements: dict[str, WrongElement] = field(default_factory=dict)
    """Likewise, by the mismatch's identity."""

    def with_float16(self, *, widened: bool) -> "Readback | None":
        """The same run on the simulator with one freedom changed, if it comes to its end."""
        behaviour = self.prepared.job.behaviour
        freedoms = (behaviour.freedoms or frozenset()) - {"widened-float16"}
        behaviour = replace(behaviour, freedoms=freedoms.union(["widened-float16"] * widened))
        prepared = self.prepared.under(behaviour, 4 * self.outcome.work + 1)
        outcome = self.runner.run(prepared)
        roundings = outcome.float16_roundings if widened else self.roundings
        again = Readback(self.runner, self.plan, prepared, outcome, roundings)
        return again if outcome.finished else None

    def with_inputs(
        self, values: Mapping[Buffer, NDArray[Any]], **changes: Any
    ) -> "Readback | None":
        """`again`, on other contents."""
        memories = list(self.prepared.job.memories)
        for buffer, array in values.items():
            index = self.prepared.memory_of[buffer]
            memories[index] = replace(memories[index], data=memories[index].data.copy())
            guards.contents_of(memories[index].data, buffer)[...] = array
        return self.again(memories=tuple(memories), **changes)

    def again(self, **changes: Any) -> "Readback | None":
        """`rerun`, if it comes to its end."""
        try:
            again = self.rerun(**changes)
        except (CrashError, HangError):
            return None
        return again if again.outcome.finished else None

    def rerun(self, **changes: Any) -> "Readback":
        """The same run with these fields of its job changed."""
        prepared = replace(self.prepared, job=replace(self.prepared.job, **changes))
        return Readback(self.runner, self.plan, prepared, self.runner.run(prepared), self.roundings)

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
        writer = self.prepared.writers.get(on_device(buffer)) if buffer else None
        file = shown(writer or self.runner.first_source)
        if kind == "mismatch" and buffer:
            self.wrong_elements.setdefault(identity, WrongElement(buffer))
        picture = None
        if buffer and wrong is not None:
            picture = error_map(self.prepared.name(buffer), wrong)
            if kind == "unwritten":
                self.wrong_elements[identity] = WrongElement(buffer, first(wrong))
        return (kind, identity), Finding(kind, message, file=file, error_map=picture)


ValueCheck = Callable[[Readback], Iterable[Failure]]
"""Says which values are wrong, by a reference or by another run."""
