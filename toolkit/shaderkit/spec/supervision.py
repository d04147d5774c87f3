"""Runs a spec's own code so that it can neither hang the run nor move its working folder."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shaderkit.errors import SpecError
from shaderkit.model.names import DEFAULT_TIMEOUT
from shaderkit.model.plan import Place
from shaderkit.spec import origin
from shaderkit.toolchain import contention
from shaderkit.toolchain.watchdog import Watchdog

LEAST_SECONDS = 20.0
"""A timeout that suits a kernel may be too short to import a large library."""


@dataclass(frozen=True)
class SpecTimeout:
    """For each call of a spec's code."""

    seconds: float = DEFAULT_TIMEOUT
    may_exit: bool = False
    """The process is shaderkit's own, and ends if the code cannot be interrupted."""


@dataclass(eq=False)
class Supervision:
    """Of the specs in one folder."""

    timeout: SpecTimeout
    folder: Path | None = None
    """Where their code has moved to with `os.chdir`, and so is to go on."""


class _TimedOut(SpecError):
    pass


ACTIVE: ContextVar[Supervision | None] = ContextVar("supervision", default=None)
_ONE_AT_A_TIME = threading.RLock()
"""Threads share the working folder."""


@contextmanager
def supervised(place: Place, state: Supervision | None = None) -> Iterator[None]:
    """Raises `SpecError` if the block takes too long, at `place` unless a nearer line is known."""
    state = state or ACTIVE.get() or Supervision(SpecTimeout())
    watchdog = Watchdog(max(state.timeout.seconds, LEAST_SECONDS), state.timeout.may_exit)
    with _ONE_AT_A_TIME, _in_their_folder(state), watchdog:
        yield
    if watchdog.stack:
        contention.suspect()
        cause = f"still running after {watchdog.seconds:g} s; if it is only slow, raise the timeout"
        raise _TimedOut(origin.at(origin.nearest(watchdog.stack) or place, cause))


@dataclass(eq=False)
class SupervisedFunction:
    """One that hung is not waited for again."""

    function: Callable[..., Any]
    place: Place
    state: Supervision
    _hang: str | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._hang:
            raise SpecError(self._hang)
        try:
            with supervised(self.place, self.state):
                return self.function(*arguments)
        except _TimedOut as error:
            self._hang = str(error)
            raise


@contextmanager
def _in_their_folder(state: Supervision) -> Iterator[None]:
    ours = Path.cwd()
    if state.folder and state.folder.is_dir():
        os.chdir(state.folder)
    try:
        yield
    finally:
        state.folder = None
        with suppress(FileNotFoundError):  # a temporary folder that is gone
            state.folder = None if Path.cwd() == ours else Path.cwd()
        os.chdir(ours)
