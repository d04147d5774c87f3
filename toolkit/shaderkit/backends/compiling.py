"""Lets a worker say when its driver compiles, since that time is not the shader's."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_TIMES_THE_TIMEOUT = 10
_LEAST_SECONDS = 60.0


@dataclass(frozen=True)
class CompileNotice:
    seconds: float | None = None
    """How long it took; `None` at its start."""


listeners: list[Callable[[CompileNotice], None]] = []


def limit(timeout: float) -> float:
    """For one pipeline."""
    return max(_TIMES_THE_TIMEOUT * timeout, _LEAST_SECONDS)


@contextmanager
def announced() -> Iterator[None]:
    start = time.monotonic()
    _tell(CompileNotice())
    try:
        yield
    finally:
        _tell(CompileNotice(time.monotonic() - start))


def _tell(notice: CompileNotice) -> None:
    for listener in listeners:
        listener(notice)
