"""Where in the author's files something stands."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

from shaderkit.spirv.module import Instruction, Location


@dataclass(frozen=True)
class Line(Location):
    caller: "Line | None" = field(default=None, compare=False)
    """The call that led here. A faulty helper is one fault, however often it is called."""
    instruction: Instruction | None = field(default=None, compare=False)
    """The one of the line that a step stands for, in whichever call."""

    def calls(self) -> str:
        lines, caller = [], self.caller
        while caller:
            lines.append(f"{PurePath(caller.file).name}:{caller.line}")
            caller = caller.caller
        return " from ".join(lines)


class Visit(NamedTuple):
    """Code of one line, in one inlined call of its function."""

    call: int
    file: str
    line: int
    is_jump: bool
