"""From a shader as its author wrote it to code and reflection for one target."""

from shaderkit.compile.artifacts import build
from shaderkit.compile.bundle import dependencies
from shaderkit.compile.outputs import recorded_outputs
from shaderkit.compile.tools.versions import tool_versions
from shaderkit.compile.units import Unit, compile_units

__all__ = ["Unit", "build", "compile_units", "dependencies", "recorded_outputs", "tool_versions"]
