"""Where in the author's files something stands."""

from dataclasses import dataclass, field
from pathlib import PurePath

from shaderkit.spirv.module import Location


@dataclass(frozen=True)
class Line(Location):
    caller: "Line | None" = field(default=None, compare=False)
    """The call that led here. A faulty helper is one fault, however often it is called."""

    def calls(self) -> str:
        lines, caller = [], self.caller
        while caller:
            lines.append(f"{PurePath(caller.file).name}:{caller.line}")
            caller = caller.caller
        return " from ".join(lines)
