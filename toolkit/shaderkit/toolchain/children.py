"""Child processes that cannot outlive their parent."""

import contextlib
import subprocess
import time
from collections.abc import Sequence

from shaderkit import system

_GRACE_SECONDS = 0.4


class Child(system.ProcessTree):
    """Ctrl-C is the parent's to handle. `kill` also ends what the child has started."""

    def stop(self) -> None:
        self.kill()
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with contextlib.suppress(OSError):
                pipe.close()


def stop_all(children: Sequence[Child]) -> None:
    """Interrupts them first, so that each can remove its temporary files. Python may miss that."""
    deadline = time.monotonic() + _GRACE_SECONDS
    try:
        for child in children:
            child.terminate()
        for child in children:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(max(0.0, deadline - time.monotonic()))
    finally:
        for child in children:
            child.kill()
        for child in children:
            child.stop()


def ending(status: int) -> str:
    """How a process with this exit status ended."""
    cause = system.cause_of_death(status)
    return f"died of {cause}" if cause else f"exited ({status})"
