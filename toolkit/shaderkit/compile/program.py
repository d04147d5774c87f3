"""What every front end hands to every back end: the source as SPIR-V, with lines and names."""

import math
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TypeVar

from shaderkit.compile.staging import StagedSources
from shaderkit.compile.wgsl.shader import WgslShader
from shaderkit.errors import CompileError, SpecError, UnsupportedError
from shaderkit.model.artifact import Constant
from shaderkit.model.source import Constants, Number
from shaderkit.spirv import graph
from shaderkit.spirv.editor import Editor, ScalarType
from shaderkit.spirv.module import Id, Location

_T = TypeVar("_T")


class Rewrites(list[str]):
    """The names of the steps that changed the code, for `Artifact.rewrites`."""

    def record(self, name: str, before: _T, after: _T) -> _T:
        """Returns `after`, and notes the step unless it changed nothing."""
        if after != before:
            self.append(name)
        return after


@dataclass
class Program:
    staged: StagedSources
    editor: Editor
    constants: list[Constant]
    """Each as if fixed, to the value asked for or else its default."""
    wgsl: WgslShader | None = None
    """The preprocessed text of a WGSL source."""
    static_uses: dict[str, set[Id]] = field(default_factory=dict)
    """By entry point, variables that count as used though no instruction may touch them."""
    entry_places: dict[str, Location | None] = field(default_factory=dict)
    min_sizes: dict[Id, int] = field(default_factory=dict)
    """By variable, the size of a type whose padding SPIR-V does not record."""
    warnings: list[str] = field(default_factory=list)
    rewrites: Rewrites = field(default_factory=Rewrites)
    """What led to the module. A back end that emits the author's text clears it first."""

    def copy(self) -> "Program":
        editor = Editor(graph.clone(self.editor.module), self.editor.specialization)
        return replace(
            self, editor=editor, warnings=list(self.warnings), rewrites=Rewrites(self.rewrites)
        )


def rejected(message: str, place: Location | None) -> CompileError:
    return CompileError(message, place.file, place.line) if place else CompileError(message)


def unsupported(message: str, place: Location | None) -> UnsupportedError:
    return UnsupportedError(message, place.file, place.line) if place else UnsupportedError(message)


def chosen_value(
    constants: Constants, name: str | None, number: int | None, scalar: ScalarType
) -> Number | None:
    """The value given for a constant, as its type holds it."""
    keys = [key for key in (name, number, str(number)) if key is not None and key in constants]
    values = [_fitted(constants[key], scalar, name or str(number)) for key in keys]
    if len(set(values)) > 1:
        raise SpecError(f"constant {name} has id {number}, and the two are given different values")
    return values[0] if values else None


def _fitted(given: object, scalar: ScalarType, label: str) -> Number:
    value = given.item() if hasattr(given, "item") else given
    misfit = SpecError(f"constant {label} is {scalar.dtype}, which cannot hold {given!r}")
    if not isinstance(value, int | float | Real) or not math.isfinite(value):
        raise misfit
    number = value if isinstance(value, int) else float(value)
    try:
        held = scalar.decode(scalar.encode(number))
    except OverflowError:
        raise misfit from None
    if scalar.kind != "float" and held != number:
        raise misfit
    return held
