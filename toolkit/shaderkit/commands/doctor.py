"""`shaderkit doctor`: what this machine has, and how to get what it lacks."""

import platform
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata

from shaderkit.backends.pool import Pool
from shaderkit.backends.worker import Worker
from shaderkit.commands.setup import steps_needed
from shaderkit.errors import ShaderkitError, ToolError
from shaderkit.model.names import BACKENDS
from shaderkit.run import probes
from shaderkit.toolchain import folders, programs
from shaderkit.version import __version__

_PACKAGES = ("numpy", "hypothesis", "slangpy", "wgpu", "vulkan", "moderngl", "wgpudawn")
_OPTIONAL = ("wgpudawn", "dawn")


@dataclass(frozen=True)
class Item:
    topic: str
    name: str
    text: str
    present: bool = True

    @property
    def is_needed(self) -> bool:
        return not self.present and self.name not in _OPTIONAL


def examine() -> Iterator[Item]:
    with Pool() as pool:
        pool.start(BACKENDS)
        yield Item("Python", "shaderkit", f"{__version__} on Python {platform.python_version()}")
        yield from map(_package, _PACKAGES)
        yield from map(_program, programs.REQUIREMENTS)
        for worker in pool.start(BACKENDS):
            yield from _backend(worker)
    yield Item("Folders", "tools", str(folders.tools_folder()))
    yield Item("Folders", "cache", str(folders.cache_folder()))
    try:
        for step in steps_needed():
            yield Item("`shaderkit setup` would run", "", shlex.join(step.command))
    except ToolError as error:
        yield Item("`shaderkit setup` would run", "", str(error), present=False)


def _package(name: str) -> Item:
    try:
        return Item("Python", name, metadata.version(name))
    except metadata.PackageNotFoundError:
        return Item("Python", name, f"missing. Run `pip install {name}`.", present=False)


def _program(name: str) -> Item:
    try:
        program = programs.require(name)
    except ToolError as error:
        return Item("Compilers", name, str(error), present=False)
    return Item("Compilers", name, f"{program.version} at {program.path}")


def _backend(worker: Worker) -> Iterator[Item]:
    name = worker.backend.name
    try:
        device = worker.device
    except ToolError as error:
        yield Item("Backends", name, str(error), present=False)
        return
    yield Item("Backends", name, device.description)
    yield Item("Backends", "", f"features: {', '.join(sorted(device.features)) or 'none'}")
    if not worker.backend.has_driver:
        return
    limits = device.limits
    facts = [
        f"{limits.workgroup_bytes >> 10} KiB of workgroup memory",
        f"{limits.storage_buffers:,} storage buffers of {limits.storage_bytes >> 20:,} MiB",
        "GPU timestamps" if device.timestamps else "wall-clock timing",
    ]
    try:
        if size := probes.behaviour(worker).subgroup_size:
            facts.append(f"subgroups of {size}")
        if cap := probes.loop_cap(worker):
            facts.append(f"ends loops after {cap:,} trips")
    except ShaderkitError as error:
        facts.append(f"could not run a shader: {error}")
    yield Item("Backends", "", "; ".join(facts))
