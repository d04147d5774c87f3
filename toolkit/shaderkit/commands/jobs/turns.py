"""Which paused tasks may go on, so that a task which times the device has it to itself."""

from collections.abc import Hashable
from typing import TypeVar

from shaderkit.toolchain.contention import Stage

Key = TypeVar("Key", bound=Hashable)


def resumed(stages: dict[Key, Stage]) -> list[Key]:
    """Also moves them to their next stage."""

    def at(*wanted: Stage) -> list[Key]:
        return [key for key, stage in stages.items() if stage in wanted]

    if at(Stage.QUIET):
        return []
    going, stage = at(Stage.WANTS_DEVICE), Stage.WORKING
    if not (waiting := at(Stage.WANTS_QUIET)):
        going += at(Stage.HAD_QUIET)  # all at once, or each would hold up the next turn
    elif not (going or at(Stage.STARTING, Stage.WORKING)):
        going, stage = waiting[:1], Stage.QUIET
    stages.update(dict.fromkeys(going, stage))
    return going
