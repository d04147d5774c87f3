"""The parent's side of a worker process."""

import contextlib
import importlib.util
import mmap
import os
import pickle
import socket
import subprocess
import tempfile
import time
from collections import OrderedDict
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from shaderkit import system
from shaderkit.backends import compiling
from shaderkit.backends.channel import Channel
from shaderkit.backends.environments import Environment, environments, how_to_get
from shaderkit.backends.registry import Backend
from shaderkit.errors import CrashError, HangError, ShaderkitError, ToolError
from shaderkit.toolchain import contention, packages
from shaderkit.toolchain.children import Child, ending
from shaderkit.toolchain.folders import scratch_folder

if TYPE_CHECKING:  # numpy loads while the workers start, not before
    from shaderkit.model.artifact import Artifact
    from shaderkit.model.job import Device, Job

_SERVE = ("-P", "-m", "shaderkit.backends.serve")
_START_SECONDS = 60.0
_LONGEST_WAIT = 1e6
_REMEMBERED_ARTIFACTS = 64


class _Process:
    def __init__(self, name: str, environment: Environment) -> None:
        ours, theirs = socket.socketpair()
        self.log = tempfile.TemporaryFile(dir=scratch_folder())  # noqa: SIM115
        variables = {
            "XDG_RUNTIME_DIR": scratch_folder(),  # Mesa complains without one
            "OPENBLAS_NUM_THREADS": "1",
            **os.environ,
            **environment.variables,
        }
        with theirs:
            start = partial(Child, stdout=self.log, stderr=self.log)
            self.child = system.python_on_socket(start, [*_SERVE, name], theirs, variables)
        self._channel = Channel(ours)
        self.ready = False
        self.send(environment, _START_SECONDS)

    def send(self, message: object, seconds: float) -> None:
        """A frozen worker would block a large message for good, half way."""
        self._patience = min(seconds, _LONGEST_WAIT)
        with contextlib.suppress(ConnectionError, TimeoutError):  # `receive` says which it was
            self._channel.send(message, self._patience)

    def receive(self, deadline: float) -> Any:
        try:
            self._channel.wait(max(1e-3, min(deadline - time.monotonic(), _LONGEST_WAIT)))
            return self._channel.receive(self._patience)
        except TimeoutError:
            raise HangError from None
        except (EOFError, OSError, pickle.UnpicklingError):
            raise CrashError(self._cause_of_death()) from None

    def output(self) -> str:
        if not os.fstat(self.log.fileno()).st_size:
            return ""
        # A read would move the position at which the worker writes.
        with mmap.mmap(self.log.fileno(), 0, access=mmap.ACCESS_READ) as log:
            return log[-(1 << 16) :].decode(errors="replace")

    def _cause_of_death(self) -> str:
        try:
            status = self.child.wait(5)
        except subprocess.TimeoutExpired:
            return "stopped answering"
        cause = ending(status)
        last_words = " ".join(self.output().strip().splitlines()[-3:])[-300:]
        return f"{cause}: {last_words}" if last_words else cause

    def stop(self) -> None:
        self.child.stop()
        self._channel.close()
        self.log.close()


class Worker:
    """One backend in a process that starts at once, in the background, and again after a fault."""

    def __init__(
        self,
        backend: Backend,
        device: str | None = None,
        found: tuple[Environment, "Device"] | None = None,
    ) -> None:
        """`found` is where another process's worker got its device, and that device."""
        self.backend = backend
        self._environments = [found[0]] if found else environments(backend, device)
        self._device: Device | ToolError | None = found[1] if found else None
        self._process: _Process | None = None
        self._loaded: OrderedDict[str, None] = OrderedDict()
        self._deadline: float | None = None
        self._timeout = 0.0
        if backend.package and importlib.util.find_spec(backend.package) is None:
            self._device = ToolError(
                f"the {backend.name} backend is missing: its Python package is not installed. "
                + packages.remedy(backend.package)
            )
        else:
            self.restart()

    @property
    def device(self) -> "Device":
        """Waits for the start. Raises `ToolError` when this machine lacks the backend."""
        if self._device is None:
            self._device = self._first_start()
        if isinstance(self._device, ToolError):
            raise self._device
        return self._device

    @property
    def environment(self) -> Environment:
        return self._environments[0]

    def submit(
        self,
        method: Literal["run", "measure", "measure_in_turns", "profile", "statistics"],
        job: "Job | tuple[Job, ...]",
        artifacts: Iterable["Artifact"],
        timeout: float,
    ) -> None:
        """Starts a call; `collect` ends it. A call that was never collected is abandoned."""
        if self._deadline or not self._process or self._process.child.poll() is not None:
            self.restart()
        process = self._started()
        needed = {artifact.key: artifact for artifact in artifacts}
        fresh = [artifact for key, artifact in needed.items() if key not in self._loaded]
        self._loaded.update(dict.fromkeys(needed))
        while len(self._loaded) > _REMEMBERED_ARTIFACTS:
            self._loaded.popitem(last=False)
        self._timeout, self._deadline = timeout, time.monotonic() + timeout
        process.send((fresh, method, job), timeout)

    def collect(self) -> Any:
        try:
            answer = self._answer()
        except HangError:
            self._give_up()
            raise HangError(f"no answer within {self._timeout:g} s") from None
        except CrashError as error:
            self._give_up()
            raise CrashError(f"the {self.backend.name} worker {error}") from None
        self._deadline = None
        if isinstance(answer, ShaderkitError):
            self._loaded.clear()
            if isinstance(answer, ToolError):
                self._give_up()  # the driver may be in any state
            raise answer
        return answer

    def output(self) -> str:
        """The end of what the driver printed."""
        return self._process.output() if self._process else ""

    def start(self) -> None:
        """In the background, unless it runs already."""
        if not self._process:
            self.restart()

    def settle(self) -> None:
        """Waits out a start that is under way. If that fails, the next call starts it again."""
        with contextlib.suppress(ToolError):
            if self._process:
                self._started()

    def restart(self) -> None:
        self.stop()
        self._process = _Process(self.backend.name, self.environment)

    def stop(self) -> None:
        if self._process:
            self._process.stop()
        self._process = self._deadline = None
        self._loaded.clear()

    def _answer(self) -> Any:
        """The call's clock stands still while the driver compiles, which has a limit of its own."""
        assert self._process
        assert self._deadline
        limit = compiling.limit(self._timeout)
        while isinstance(answer := self._process.receive(self._deadline), compiling.CompileNotice):
            try:
                self._deadline += self._process.receive(time.monotonic() + limit).seconds
            except HangError:
                return ToolError(
                    f"the {self.backend.name} backend's driver did not finish compiling the shader "
                    f"within {limit:g} s, so it never ran; a higher --timeout raises that limit too"
                )
            except CrashError as error:
                raise CrashError(f"{error}, while its driver compiled the shader") from None
        return answer

    def _give_up(self) -> None:
        self.stop()
        if self._device:  # else it is only looking for a driver
            contention.suspect()

    def _started(self) -> _Process:
        assert self._process
        if not self._process.ready:
            try:
                answer = self._process.receive(time.monotonic() + _START_SECONDS)
            except (CrashError, HangError) as error:
                answer = ToolError(f"its driver {str(error) or 'hung'} while starting")
            if isinstance(answer, ToolError):
                self._give_up()
                raise answer
            self._device, self._process.ready = answer, True
        return self._process

    def _first_start(self) -> "Device | ToolError":
        causes = []
        while True:
            try:
                self._started()
                return self.device
            except ToolError as error:
                causes.append(str(error))
            if len(self._environments) == 1:
                break
            del self._environments[0]
            self.restart()
        unmatched = [cause for cause in causes if cause.startswith("no device has")]
        cause = unmatched[0] if unmatched else f"{causes[0]}. {how_to_get(self.backend)}"
        return ToolError(f"the {self.backend.name} backend is missing: {cause}.")
