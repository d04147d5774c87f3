"""Made-up launches of a shader that has no spec: their values, their buffers, and their runs."""

from shaderkit.launches.constants import made_up_constants
from shaderkit.launches.launcher import Launcher, Run
from shaderkit.launches.parameters import Values
from shaderkit.launches.search import LaunchSearch

__all__ = ["LaunchSearch", "Launcher", "Run", "Values", "made_up_constants"]
