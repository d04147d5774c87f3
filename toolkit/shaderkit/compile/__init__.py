"""From a shader as its author wrote it to code and reflection for one target."""

from shaderkit.compile.artifacts import build
from shaderkit.compile.export.batch import Delivery, Unit, compile_units
from shaderkit.compile.export.outputs import recorded_outputs
from shaderkit.compile.front.wave_size import wave_sizes
from shaderkit.compile.mentions import asks_subgroup_size, split_variant, words
from shaderkit.compile.staging import dependencies
from shaderkit.compile.tools.versions import tool_versions

__all__ = [
    "Delivery",
    "Unit",
    "asks_subgroup_size",
    "build",
    "compile_units",
    "dependencies",
    "recorded_outputs",
    "split_variant",
    "tool_versions",
    "wave_sizes",
    "words",
]
