"""Tasks for the scheduler's tests. A job's process imports them."""

import os
import time

from shaderkit.errors import UsageError
from shaderkit.toolchain import contention


def meet(item, pool, status):
    """Ends only once the other has begun, so the two must run at once."""
    mine, other = item
    mine.touch()
    status("waiting")
    while not other.exists():
        time.sleep(0.01)
    print(mine.name)
    return mine.name


def take_turns(log, pool, status):
    def note(text):
        with log.open("a") as file:
            file.write(text)
        time.sleep(0.05)

    for _ in range(2):
        note("w")
        with contention.quiet():
            note("[")
            note("]")


def outlast_a_turn(item, pool, status):
    is_timed, done = item
    with contention.quiet() if is_timed else contention.on_host():
        while not (is_timed or done.exists()):
            time.sleep(0.01)
        done.touch()
    return is_timed


def misbehave(item, pool, status):
    how, folder = item
    first_try = not (folder / how).exists()
    (folder / how).touch()
    if how == "dies" or (how == "dies once" and first_try):
        os._exit(3)
    if how == "hangs" or (how == "starves" and first_try):
        contention.suspect()
        return "timeout"
    if how == "raises":
        raise UsageError("no such thing")
    return "pass"
