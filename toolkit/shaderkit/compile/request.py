"""What a build is asked for, besides the source, and what each target can offer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from shaderkit.model.artifact import Feature, Target, WorkgroupSize
from shaderkit.model.source import Constants

_EVERYTHING: frozenset[Feature] = frozenset(get_args(Feature))
EXPRESSIBLE: dict[Target, frozenset[Feature]] = {
    "spirv": _EVERYTHING,
    "sim": _EVERYTHING,
    "wgsl": frozenset({"subgroups", "f16"}),
    "wgsl-naga": frozenset(
        {"subgroups", "f16", "f64", "int64", "int64-atomics", "immediates", "float-atomics"}
    ),
    "glsl": frozenset({"subgroups", "f64"}),
    "msl": frozenset({"subgroups", "f16", "int64"}),
    "hlsl": frozenset({"subgroups", "f16", "f64", "int64"}),
}
MACROS: dict[str, Feature] = {
    "SK_SUBGROUPS": "subgroups",
    "SK_F16": "f16",
    "SK_COOPERATIVE_MATRIX": "cooperative-matrix",
}


@dataclass(frozen=True)
class BuildRequest:
    target: Target
    device: frozenset[Feature] | None
    """What the device offers; `None` when compiling for no device in particular."""
    constants: Constants
    array_lengths: Mapping[str | tuple[int, int], int]
    entries: frozenset[str] | None
    as_defaults: bool = False
    """Whether the values of constants that stay settable become their defaults."""
    named: bool = False
    """Whether WGSL keeps, for the simulator, the name of each `let` and its `debugPrintf` calls."""
    workgroup_size: WorkgroupSize | None = None
    """For the axes that the source leaves to its host."""

    @property
    def features(self) -> frozenset[Feature]:
        expressible = EXPRESSIBLE[self.target]
        return expressible if self.device is None else expressible & self.device

    def macros(self) -> dict[str, bool]:
        offered = self.features
        if self.device is None and self.target == "glsl":
            offered -= {"subgroups"}  # few OpenGL drivers have them, so take the plain path
        return {macro: feature in offered for macro, feature in MACROS.items()}

    def description(self) -> list[object]:
        """The same for equal requests."""
        return [
            self.target,
            None if self.device is None else sorted(self.features),
            sorted(map(repr, self.constants.items())),
            sorted(map(repr, self.array_lengths.items())),
            None if self.entries is None else sorted(self.entries),
            self.as_defaults,
            self.named,
            self.workgroup_size,
        ]
