"""Child processes that cannot outlive their parent."""

import contextlib

from shaderkit import system


class Child(system.ProcessTree):
    """Ctrl-C is the parent's to handle. `kill` also ends what the child has started."""

    def stop(self) -> None:
        self.kill()
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with contextlib.suppress(OSError):
                pipe.close()


def ending(status: int) -> str:
    """How a process with this exit status ended."""
    cause = system.cause_of_death(status)
    return f"died of {cause}" if cause else f"exited ({status})"
