"""A job's process: runs one task after another, with backend workers of its own."""

import contextlib
import gc
import os
import pickle
import signal
import sys
import time
import traceback
from dataclasses import replace

from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs import printed
from shaderkit.commands.jobs.messages import Assignment, Completion, Message, ShowStatus, pickled
from shaderkit.errors import ShaderkitError
from shaderkit.toolchain import contention

_SECONDS_BETWEEN_STATUSES = 0.1


def main(collection_threshold: int) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    gc.set_threshold(collection_threshold)
    assignments, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a library prints must not pass for a reply
    printed.capture()
    last_status = 0.0

    def send(message: Message) -> None:
        replies.write(pickled(message))
        replies.flush()

    def status(text: str) -> None:
        nonlocal last_status
        if time.monotonic() - last_status > _SECONDS_BETWEEN_STATUSES:
            last_status = time.monotonic()
            send(text)

    def enter(stage: contention.Stage) -> None:
        pool.settle()
        send(stage)
        if stage.is_pause:
            pickle.load(assignments)

    with contextlib.suppress(EOFError, KeyboardInterrupt), pickle.load(assignments) as pool:
        pool.start(pool.devices())  # they boot while the first task's modules are imported
        while True:
            assignment: Assignment = pickle.load(assignments)
            watch = contention.TaskState(assignment.is_shared, enter)
            send(_completed(assignment, pool, status, watch))


def _completed(
    assignment: Assignment, pool: Pool, status: ShowStatus, watch: contention.TaskState
) -> Completion:
    completion = Completion()
    with contention.watched(watch):
        try:
            watch.enter(contention.Stage.WORKING)
            completion = Completion(assignment.function(assignment.item, pool, status))
        except contention.Contention:
            pool.close()
        except ShaderkitError as error:
            completion = Completion(error=error)
        except Exception:
            completion = Completion(error=RuntimeError(traceback.format_exc()))
    return replace(completion, printed=printed.take(), suspected=watch.suspected)


if __name__ == "__main__":
    main(int(sys.argv[1]))
