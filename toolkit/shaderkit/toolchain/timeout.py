"""How long a compiler is waited for."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shaderkit.errors import ToolError
from shaderkit.model.names import DEFAULT_TIMEOUT
from shaderkit.toolchain import contention
from shaderkit.toolchain.children import Child

LEAST_SECONDS = 5.0
"""A timeout that suits a kernel may be too short for a compiler to load."""


class CompilerTimeout:
    """For one kernel's compiles. A compiler that hung on it once is not waited for again."""

    def __init__(self, timeout: float, hung: Iterable[str] = ()) -> None:
        self.seconds = min(max(timeout, LEAST_SECONDS), threading.TIMEOUT_MAX)
        self.hung = set(hung)
        self._running: Child | None = None
        self._is_over = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Holds for every compiler that this thread runs meanwhile."""
        token = _APPLIED.set(self)
        try:
            yield
        finally:
            _APPLIED.reset(token)

    @contextmanager
    def watching(self, tool: str, child: Child) -> Iterator[None]:
        """Kills `child` if the block takes too long, and raises `ToolError` for it."""

        def expire() -> None:
            self.hung.add(tool)
            child.kill()

        self._running = child
        self.check(tool)
        alarm = threading.Timer(self.seconds, expire)
        alarm.daemon = True
        alarm.start()
        try:
            yield
        finally:
            alarm.cancel()
            self._running = None
        self.check(tool)

    def give_up(self) -> None:
        """Ends the wait from another thread."""
        self._is_over = True
        if child := self._running:
            child.kill()

    def check(self, tool: str) -> None:
        """Raises `ToolError` if it has hung, or the run has ended."""
        if self._is_over:
            raise ToolError("the run was stopped")
        if tool in self.hung:
            contention.suspect()
            raise ToolError(f"{tool} did not finish within {self.seconds:g} s and was stopped")


_APPLIED: ContextVar[CompilerTimeout | None] = ContextVar("compiler_timeout", default=None)


def applied() -> CompilerTimeout:
    return _APPLIED.get() or CompilerTimeout(DEFAULT_TIMEOUT)
