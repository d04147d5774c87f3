"""Child processes that cannot outlive their parent."""

import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any


class Child(subprocess.Popen[bytes]):
    """Leads a session of its own: Ctrl-C is the parent's to handle, and what it starts ends too.

    It inherits a pipe whose other end only the parent holds. However the parent ends, that closes
    and raises SIGIO, which stops the child even while it spins in a driver.
    """

    def __init__(
        self, command: Sequence[str], *, pass_fds: Sequence[int] = (), **options: Any
    ) -> None:
        theirs, ours = os.pipe()
        self._lifeline = os.fdopen(ours, "wb", buffering=0)
        try:
            super().__init__(
                command, pass_fds=[*pass_fds, theirs], start_new_session=True, **options
            )
            fcntl.fcntl(theirs, fcntl.F_SETOWN, -self.pid)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
        except BaseException:
            self._lifeline.close()
            raise
        finally:
            os.close(theirs)

    def kill(self) -> None:
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr, self._lifeline)):
            with contextlib.suppress(OSError):
                pipe.close()


def ending(status: int) -> str:
    """How a process with this exit status ended."""
    return f"died of {signal.Signals(-status).name}" if status < 0 else f"exited ({status})"
