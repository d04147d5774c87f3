"""The `sim` backend."""

from shaderkit.backends.environments import DeviceFilter
from shaderkit.sim import Simulator


def open_engine(name: str, wanted: DeviceFilter) -> Simulator:
    return Simulator()
