"""What a task must mind while it shares the machine with others."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum, auto


class Contention(BaseException):
    """Ends a task that must run again, alone. No `Exception`, so that nothing makes it a result."""


class Stage(Enum):
    STARTING = auto()
    WORKING = auto()
    ON_HOST = auto()
    QUIET = auto()
    WANTS_DEVICE = auto()
    WANTS_QUIET = auto()
    HAD_QUIET = auto()

    @property
    def is_pause(self) -> bool:
        return self in (Stage.WANTS_DEVICE, Stage.WANTS_QUIET, Stage.HAD_QUIET)


@dataclass
class TaskState:
    is_shared: bool
    enter: Callable[[Stage], None]
    """Returns once a pause is over."""
    suspected: bool = False


_WATCH: ContextVar[TaskState | None] = ContextVar("contention", default=None)


@contextmanager
def watched(watch: TaskState) -> Iterator[None]:
    token = _WATCH.set(watch)
    try:
        yield
    finally:
        _WATCH.reset(token)


def suspect() -> None:
    """Call before reporting a wait that ran out, or a driver that gave up.

    Returns only if no other task can have caused that.
    """
    if watch := _WATCH.get():
        watch.suspected = True
        if watch.is_shared:
            raise Contention


def quiet() -> AbstractContextManager[None]:
    """For a block in which no other task works, unless `on_host`."""
    return _between(Stage.WANTS_QUIET, Stage.HAD_QUIET)


def on_host() -> AbstractContextManager[None]:
    """For a block that cannot disturb another task's `quiet` one."""
    return _between(Stage.ON_HOST, Stage.WANTS_DEVICE)


@contextmanager
def _between(first: Stage, last: Stage) -> Iterator[None]:
    if watch := _WATCH.get():
        watch.enter(first)
    try:
        yield
    finally:
        if watch and not isinstance(sys.exception(), KeyboardInterrupt):
            watch.enter(last)
