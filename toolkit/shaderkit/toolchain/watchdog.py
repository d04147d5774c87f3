"""A time limit on Python code in this process."""

import ctypes
import faulthandler
import sys
import threading
import traceback
from contextlib import ExitStack
from types import FrameType
from typing import Any

from shaderkit import system

_MOST_SECONDS = 1e6
_REPEAT_SECONDS = 0.5
_DEBUGGERS = ("bdb", "pydevd", "_pydevd")


class Overdue(BaseException):
    """No `Exception`, so that the interrupted code's own handlers let it through."""


class Watchdog:
    """Interrupts its block after `seconds`, and then has a `stack`.

    Native code cannot be interrupted. With `may_exit`, the process then ends at twice the limit,
    and prints where it was.
    """

    def __init__(self, seconds: float, may_exit: bool = False) -> None:
        self.seconds = min(seconds, _MOST_SECONDS)
        self.stack: list[tuple[str, int]] = []
        """Files and lines, the innermost first."""
        self._may_exit = may_exit
        self._undo = ExitStack()
        self._is_armed = False
        self._lock = threading.RLock()

    def __enter__(self) -> None:
        self._is_armed = True
        if self._may_exit:
            faulthandler.dump_traceback_later(2 * self.seconds, exit=True, file=2)
            self._undo.callback(faulthandler.cancel_dump_traceback_later)
        if not self._undo.enter_context(system.alarm(self.seconds, _REPEAT_SECONDS, self._ring)):
            done = threading.Event()
            self._undo.callback(done.set)
            arguments = (threading.get_ident(), done)
            threading.Thread(target=self._watch, args=arguments, daemon=True).start()

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> bool:
        with self._lock:
            self._is_armed = False
        self._undo.close()
        return bool(self.stack) and kind is not KeyboardInterrupt

    def _ring(self, _: int, frame: FrameType | None) -> None:
        was_swallowed = bool(self.stack)
        if self._is_due(frame):
            if was_swallowed:
                self._raise_in_handler_too(frame)
            raise Overdue

    def _raise_in_handler_too(self, frame: FrameType | None) -> None:
        """A loop round a bare `except` is left only by an exception from that clause."""

        def trace(_: FrameType, event: str, __: object) -> Any:
            if event == "line" and self._is_armed:
                raise Overdue
            return trace

        self._undo.callback(sys.settrace, sys.gettrace())
        sys.settrace(lambda *_: None)
        for each, _ in traceback.walk_stack(frame):
            if _module(each).startswith("shaderkit."):
                break
            each.f_trace = trace

    def _watch(self, thread: int, done: threading.Event) -> None:
        while not done.wait(_REPEAT_SECONDS if self.stack else self.seconds):
            with self._lock:
                if self._is_due(sys._current_frames().get(thread)):
                    raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
                    raise_in_thread(ctypes.c_ulong(thread), ctypes.py_object(Overdue))

    def _is_due(self, frame: FrameType | None) -> bool:
        frames = list(traceback.walk_stack(frame)) if frame and self._is_armed else []
        if any(_module(each).startswith(_DEBUGGERS) for each, _ in frames):
            self._is_armed = False
            faulthandler.cancel_dump_traceback_later()
        if not self._is_armed:
            return False
        self.stack = self.stack or [(each.f_code.co_filename, line) for each, line in frames]
        return True


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
