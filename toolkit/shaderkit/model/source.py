"""What goes into the compiler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote

Language = Literal["wgsl", "glsl", "slang", "hlsl", "spirv"]
Scalar = bool | int | float | str | None
Number = bool | int | float
BindKey = str | tuple[int, int]
"""A resource's name, or its (set, binding)."""
Constants = Mapping[str | int, Number]
"""Overrides or specialization constants, by name or id."""


@dataclass(frozen=True)
class Source:
    """A shader as its author wrote it, with all that decides its text."""

    path: Path
    """Absolute."""
    defines: Mapping[str, Scalar] = field(default_factory=dict)
    """As the author gave them: `None` leaves a macro undefined, a bool is 1 or 0."""
    include: tuple[Path, ...] = ()
    preamble: str = ""
    preprocess: Callable[[str, dict[str, Any]], str] | None = None
    varied: frozenset[str] = frozenset()
    """The defines that a variant gives. Each sets the constant of its name, if there is one."""


@dataclass(frozen=True)
class Revision:
    """Shaders as they were at a commit."""

    ref: str
    folder: Path
    """Holds a copy of each file, under its whole absolute path; a drive is a folder too."""

    def path(self, today: Path) -> Path:
        return self.folder.joinpath(quote(today.drive, safe=""), *today.parts[1:])

    def today(self, copy: Path) -> Path:
        parts = iter(copy.parts[len(self.folder.parts) :])
        drive = unquote(next(parts, "")) if copy.drive else ""
        return Path(drive + copy.root, *parts)

    def of(self, source: Source) -> Source:
        path = self.path(source.path.parent.resolve() / source.path.name)
        include = tuple(self.path(folder.resolve()) for folder in source.include)
        return replace(source, path=path, include=include)

    def without_folder(self, message: str) -> str:
        here = self.path(Path.cwd())
        for spelling in (f"{here.as_posix()}/", self.folder.as_posix()):
            message = message.replace(spelling, "")
        return message
