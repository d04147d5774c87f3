"""What differs between Linux, macOS and Windows."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from socket import socket

try:
    import fcntl
    import resource

    _HAS_POSIX = True
except ImportError:
    _HAS_POSIX = False

NAME = {"darwin": "macOS", "win32": "Windows"}.get(sys.platform, "Linux")
POLL_SECONDS = 0.2
"""The longest single wait: on Windows, Ctrl-C does not end one."""

_NT_ERRORS = range(0xC0000000, 0xF0000000)
_NT_NAMES = {
    0xC0000005: "STATUS_ACCESS_VIOLATION",
    0xC00000FD: "STATUS_STACK_OVERFLOW",
    0xC0000135: "STATUS_DLL_NOT_FOUND",
    0xC0000409: "STATUS_STACK_BUFFER_OVERRUN",
}


if sys.platform == "win32":

    class ProcessTree(subprocess.Popen[bytes]):
        """Runs in a job object, which ends its processes when this process lets go of it."""

        def __init__(self, command: Sequence[str], **options: Any) -> None:
            import psutil
            import win32con
            import win32job

            self._job = win32job.CreateJobObject(None, "")
            kind = win32job.JobObjectExtendedLimitInformation
            limits = win32job.QueryInformationJobObject(self._job, kind)
            limits["BasicLimitInformation"]["LimitFlags"] = (
                win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
                | win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION  # with no dialog
            )
            win32job.SetInformationJobObject(self._job, kind, limits)
            # Suspended, or a virtual environment's launcher could start Python outside the job.
            flags = subprocess.CREATE_NEW_PROCESS_GROUP | win32con.CREATE_SUSPENDED
            super().__init__(command, creationflags=flags, **options)
            win32job.AssignProcessToJobObject(self._job, self._handle)  # type: ignore[attr-defined]
            psutil.Process(self.pid).resume()

        def kill(self) -> None:
            import win32job

            win32job.TerminateJobObject(self._job, 1)

else:

    class ProcessTree(subprocess.Popen[bytes]):
        """Runs in a process group, which ends when a pipe that only this process holds closes."""

        def __init__(self, command: Sequence[str], **options: Any) -> None:
            theirs, ours = os.pipe()
            self._lifeline = os.fdopen(ours, "wb", buffering=0)
            self._guard: subprocess.Popen[bytes] | None = None
            try:
                if sys.platform == "linux" and _HAS_POSIX:
                    # The pipe's end raises SIGIO, which stops even a child that spins in a driver.
                    super().__init__(command, pass_fds=[theirs], start_new_session=True, **options)
                    fcntl.fcntl(theirs, fcntl.F_SETOWN, -self.pid)
                    fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
                else:
                    # macOS ignores SIGIO, so a shell in the group waits for the pipe's end.
                    shell = ["/bin/sh", "-c", "read _; kill -s KILL 0"]
                    self._guard = subprocess.Popen(shell, stdin=theirs, process_group=0)
                    super().__init__(command, process_group=self._guard.pid, **options)
            except BaseException:
                self._let_go()
                raise
            finally:
                os.close(theirs)

        def kill(self) -> None:
            if self.returncode is None and not self._guard:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.pid, signal.SIGKILL)
            self._let_go()

        def _let_go(self) -> None:
            self._lifeline.close()
            if self._guard:
                self._guard.wait()


Started = TypeVar("Started", bound=ProcessTree)


def python_on_socket(
    start: Callable[..., Started], arguments: Sequence[str], end: "socket", env: Mapping[str, str]
) -> Started:
    """Starts a Python that gets this end of a connection from `parents_socket`."""
    if sys.platform == "win32":
        # A socket is shared with one process id, so go past a virtual environment's launcher.
        command = [getattr(sys, "_base_executable", sys.executable), *arguments]
        variables = {**env, "__PYVENV_LAUNCHER__": sys.executable}
        child = start(command, stdin=subprocess.PIPE, env=variables)
        assert child.stdin
        with contextlib.suppress(OSError), child.stdin:  # if it has died, the connection says so
            child.stdin.write(end.share(child.pid))
        return child
    return start([sys.executable, *arguments], stdin=end, env=env)


def parents_socket() -> "socket":
    import socket

    if sys.platform == "win32":
        return socket.fromshare(sys.stdin.buffer.read())
    return socket.socket(fileno=0)


def cause_of_death(status: int) -> str | None:
    """The signal or Windows exception behind an exit status, if one is."""
    if status in _NT_ERRORS:
        return _NT_NAMES.get(status, f"exception 0x{status:X}")
    if status >= 0:
        return None
    return next((each.name for each in signal.Signals if each == -status), f"signal {-status}")


def interrupt() -> None:
    """Sends this process SIGTERM, for its own handler."""
    if NAME == "Windows":
        signal.raise_signal(signal.SIGTERM)  # `os.kill` would end it on the spot
    else:
        os.kill(os.getpid(), signal.SIGTERM)


@contextlib.contextmanager
def alarm(seconds: float, repeat: float, handler: Callable[..., None]) -> Iterator[bool]:
    """Gives whether it is set. It ends a sleep too, but only POSIX's main thread has one."""
    if (
        sys.platform != "win32"
        and hasattr(signal, "setitimer")
        and threading.current_thread() is threading.main_thread()
        and not signal.getitimer(signal.ITIMER_REAL)[0]  # the calling program's own
    ):
        previous = signal.signal(signal.SIGALRM, handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds, repeat)
            yield True
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
    else:
        yield False


def available_memory() -> int:
    """In bytes. On Linux, psutil is slow to load and needs `resource`."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path("/proc/meminfo").read_bytes().split(b"MemAvailable:")[1].split()[0]) << 10
    import psutil

    return int(psutil.virtual_memory().available)


def is_root() -> bool:
    return sys.platform != "win32" and _HAS_POSIX and os.geteuid() == 0


def dump_no_core() -> None:
    if sys.platform != "win32" and _HAS_POSIX:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Waits for other runs that hold this folder. Leaves no file in it."""
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform != "win32" and _HAS_POSIX:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    else:
        import tempfile

        from filelock import FileLock

        facts = folder.stat()  # the same however the path is spelled
        with FileLock(Path(tempfile.gettempdir(), f"shaderkit-{facts.st_dev}-{facts.st_ino}.lock")):
            yield


def replace(new: Path, old: Path) -> None:
    """Windows refuses while a reader, such as a virus scanner, has either file open."""
    for pause in (0.01, 0.05, 0.2, 1) if NAME == "Windows" else ():
        with contextlib.suppress(PermissionError):
            new.replace(old)
            return
        time.sleep(pause)
    new.replace(old)


def program(names: Iterable[str], folders: Iterable[str | Path]) -> str | None:
    """The first that one of the folders has.

    On Windows, `shutil.which` alone would also take a batch file, or one in the working folder.
    """
    suffix = ".exe" if NAME == "Windows" else ""
    paths = (Path(folder, name + suffix) for name, folder in product(names, folders))
    return next(filter(None, (shutil.which(str(path.absolute())) for path in paths)), None)


def command_line(words: Iterable[str]) -> str:
    """To paste into this system's shell."""
    return " ".join(map(_double_quoted if NAME == "Windows" else shlex.quote, words))


def _double_quoted(word: str) -> str:
    """cmd, PowerShell and Git Bash have only double quotes in common."""
    escaped = subprocess.list2cmdline([word])
    return escaped if shlex.quote(word) == word or escaped.startswith('"') else f'"{escaped}"'


def redirected_encoding() -> str | None:
    """For printing, if Python's default will not do: on Windows that is an ANSI code page."""
    return "utf-8" if NAME == "Windows" and "PYTHONIOENCODING" not in os.environ else None
