"""Faults that may come of sharing the machine: a wait that ran out, a driver that gave up."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class Contention(BaseException):
    """Ends a task that must run again, alone. No `Exception`, so that nothing makes it a result."""


@dataclass
class Watch:
    is_shared: bool
    suspected: bool = False


_WATCH: ContextVar[Watch | None] = ContextVar("contention", default=None)


@contextmanager
def watched(is_shared: bool) -> Iterator[Watch]:
    token = _WATCH.set(watch := Watch(is_shared))
    try:
        yield watch
    finally:
        _WATCH.reset(token)


def suspect() -> None:
    """Call before reporting such a fault. Returns only if no other task can have caused it."""
    if watch := _WATCH.get():
        watch.suspected = True
        if watch.is_shared:
            raise Contention
