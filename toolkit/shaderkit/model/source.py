"""What goes into the compiler."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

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
