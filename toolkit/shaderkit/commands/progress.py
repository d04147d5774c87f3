"""How a command tells what it is doing, and ends tidily when it is interrupted."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from shaderkit.gate import known, verdict
from shaderkit.model.result import Report, Result
from shaderkit.settings import Settings

_INTERRUPTED = "interrupted: these are only the results that had finished"


class Listener(Protocol):
    def begin(self, steps: int, seed: int | None, devices: Mapping[str, str]) -> None: ...

    def note(self, text: str) -> None: ...

    def status(self, text: str) -> None:
        """What is going on just now; gone at the next call."""

    def step(self, results: Sequence[Result]) -> None: ...


@dataclass
class ReportBuilder:
    """The results so far."""

    command: str
    listener: Listener
    results: list[Result] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    interrupted: bool = False

    def note(self, text: str) -> None:
        self.notes.append(text)
        self.listener.note(text)

    def gather(self, steps: Iterable[Sequence[Result]]) -> None:
        """Ctrl-C keeps what has finished."""
        try:
            for results in steps:
                self.results += results
                self.listener.step(results)
        except KeyboardInterrupt:
            self.interrupted = True

    def warn_of_known_failures(self, settings: Settings, *, has_every_kernel: bool) -> None:
        """Of those that now pass, which only the whole run can tell."""
        if self.interrupted:
            return
        warnings = known.now_passing(self.results, settings, has_every_kernel=has_every_kernel)
        for index, warning in warnings.items():
            result = self.results[index]
            self.results[index] = replace(result, warnings=(*result.warnings, warning))
            if (note := f"{result.title}: {warning}") not in self.notes:
                self.notes.append(note)

    def report(self, tools: Mapping[str, str], seed: int | None = None) -> Report:
        code = verdict.exit_code(self.results, self.problems)
        return Report(
            self.command,
            tuple(self.results),
            verdict.INTERRUPTED if self.interrupted else code,
            seed,
            tools,
            (_INTERRUPTED,) if self.interrupted else tuple(self.problems),
            tuple(self.notes),
        )


def status_of(subject: str, listener: Listener) -> Callable[[str], None]:
    return lambda text: listener.status(f"{subject}: {text}")
