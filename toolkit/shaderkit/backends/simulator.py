"""The `sim` backend."""

from shaderkit.backends.environments import Wanted
from shaderkit.sim import Simulator


def open_engine(name: str, wanted: Wanted) -> Simulator:
    return Simulator()
