"""Translates in several processes at once: the passes are Python, so threads would take turns."""

import contextlib
import pickle
import signal
import subprocess
import sys
import threading

from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources
from shaderkit.errors import ShaderkitError, ToolError
from shaderkit.model.artifact import Artifact
from shaderkit.toolchain import timeout
from shaderkit.toolchain.children import Child, stop_all
from shaderkit.toolchain.machine import usable_cores

_MOST_PROCESSES = 8
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from shaderkit.compile.parallel import serve; serve()"
)


def processors() -> int:
    return min(usable_cores(), _MOST_PROCESSES)


def translate_here(staged: StagedSources, request: BuildRequest) -> Artifact:
    from shaderkit.compile.routes import translate  # a cache hit needs none of the passes

    return translate(staged, request)


class Translators:
    """This process translates for one thread at a time. Each other thread starts one of its own."""

    def __init__(self) -> None:
        self._here = threading.Lock()
        self._own = threading.local()
        self._closed = False
        self._timeout_here: timeout.CompilerTimeout | None = None
        self._started: list[Child] = []

    def translate(self, staged: StagedSources, request: BuildRequest) -> Artifact:
        if self._closed:
            raise ToolError("the run was stopped")
        if self._here.acquire(blocking=False):
            self._timeout_here = timeout.applied()
            try:
                return translate_here(staged, request)
            finally:
                self._here.release()
        process = self._process()
        assert process.stdin is not None and process.stdout is not None
        limit = timeout.applied()
        try:
            pickle.dump((staged, request, limit.seconds, limit.hung), process.stdin)
            process.stdin.flush()
            reply: tuple[Artifact | ShaderkitError, set[str]] = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ToolError(f"a compiling process ended with status {process.wait()}") from None
        outcome, limit.hung = reply
        if isinstance(outcome, ShaderkitError):
            raise outcome
        return outcome

    def _process(self) -> Child:
        process: Child | None = getattr(self._own, "process", None)
        if process is None or process.poll() is not None:
            command = [sys.executable, "-c", _START, *sys.path]
            process = Child(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            self._own.process = process
            self._started.append(process)
        return process

    def close(self) -> None:
        self._closed = True
        if self._timeout_here:
            self._timeout_here.give_up()
        stop_all(self._started)


def serve() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            staged, request, seconds, hung = pickle.load(sys.stdin.buffer)
            limit = timeout.CompilerTimeout(seconds, hung)
            outcome: Artifact | ShaderkitError
            try:
                with limit.applied():
                    outcome = translate_here(staged, request)
            except ShaderkitError as error:
                outcome = error
            pickle.dump((outcome, limit.hung), sys.stdout.buffer)
            sys.stdout.buffer.flush()
