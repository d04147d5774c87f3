"""The scheduler's side of a job's process."""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence

from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs.messages import Assignment, Completion, Message, pickled
from shaderkit.toolchain.children import Child, ending, stop_all
from shaderkit.toolchain.contention import Stage
from shaderkit.toolchain.machine import blas_threads


class JobProcess:
    """A new interpreter, which imports nothing of the calling program."""

    def __init__(self, pool: Pool, threads: int) -> None:
        self._unsent = pickle.dumps(pool)
        threshold = str(gc.get_threshold()[0])
        self._child = Child(
            [sys.executable, "-P", "-m", "shaderkit.commands.jobs.serve", threshold],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**blas_threads(threads), **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def resume(self, assignment: Assignment | None, tell: Callable[[Message], None]) -> None:
        """With a new task, or after a pause. Another thread tells what follows, up to the next."""
        request, self._unsent = self._unsent + pickled(assignment), b""
        threading.Thread(target=self._exchange, args=(request, tell), daemon=True).start()

    def _exchange(self, request: bytes, tell: Callable[[Message], None]) -> None:
        assert self._child.stdin and self._child.stdout
        try:
            self._child.stdin.write(request)
            self._child.stdin.flush()
            while not _awaits_reply(message := pickle.load(self._child.stdout)):
                tell(message)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            message = Completion(suspected=True, death=ending(self._child.wait()))
        tell(message)

    @staticmethod
    def stop(processes: Sequence["JobProcess"]) -> None:
        stop_all([process._child for process in processes])


def _awaits_reply(message: Message) -> bool:
    return message.is_pause if isinstance(message, Stage) else isinstance(message, Completion)
