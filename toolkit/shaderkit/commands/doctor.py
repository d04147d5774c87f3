"""`shaderkit doctor`: what this machine has, and how to get what it lacks."""

import platform
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from shaderkit import system
from shaderkit.backends.pool import Pool
from shaderkit.backends.worker import Worker
from shaderkit.commands.setup import steps_needed
from shaderkit.errors import ShaderkitError, ToolError, UsageError
from shaderkit.files import shown, write_atomically
from shaderkit.model.behaviour import SUBGROUP_SIZES, Freedom
from shaderkit.model.names import BACKENDS
from shaderkit.profiles.profile import Api, Profile, as_toml, of_vendor
from shaderkit.run import probes
from shaderkit.toolchain import folders, packages, programs
from shaderkit.version import __version__

_PACKAGES = ("numpy", "hypothesis", "slangpy", "wgpu", "vulkan", "moderngl", "wgpudawn")
_APIS: dict[str, Api] = {"vulkan": "vulkan", "dawn": "webgpu", "wgpu": "webgpu"}
_OPTIONAL = ("wgpudawn", "dawn")
_OPTIONAL_OFF_LINUX = ("slangpy", "vulkan", "moderngl", "opengl")
"""There, some machines cannot have them."""


@dataclass(frozen=True)
class Item:
    topic: str
    name: str
    text: str
    present: bool = True

    @property
    def is_needed(self) -> bool:
        is_excused = system.NAME != "Linux" and self.name in _OPTIONAL_OFF_LINUX
        return not (self.present or self.name in _OPTIONAL or is_excused)


def examine(device: str | None = None) -> Iterator[Item]:
    with Pool(device) as pool:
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
            yield Item("`shaderkit setup` would run", "", system.command_line(step.command))
    except ToolError as error:
        yield Item("`shaderkit setup` would run", "", str(error), present=False)


def write_profile(file: Path, wanted: str | None) -> str:
    """Of the Vulkan device, or else the WebGPU one. Gives a line that says what it wrote."""
    if file.exists():
        raise UsageError(f"{shown(file)} exists; remove it, or choose another name")
    with Pool(wanted) as pool:
        present, missing = pool.partition(_APIS)
        if not present:
            raise ToolError(missing["vulkan"])
        worker = present[0]
        device, size = worker.device, probes.behaviour(worker).subgroup_size
    sizes = {size, *device.subgroups.sizes} if size else set(SUBGROUP_SIZES)
    habits = frozenset[Freedom]()
    if vendor := of_vendor(device.name):  # no query tells of habits; the vendor's name does
        sizes, habits = sizes.union(vendor.subgroup_sizes), vendor.habits
    api = _APIS[worker.backend.name]
    profile = Profile(
        shown(file), api, device.features, tuple(sorted(sizes)), habits, device.limits
    )
    write_atomically(file, as_toml(profile, device.description).encode())
    return f"wrote {shown(file)}, for {device.description}"


def _package(name: str) -> Item:
    try:
        return Item("Python", name, metadata.version(name))
    except metadata.PackageNotFoundError:
        return Item("Python", name, f"missing. {packages.remedy(name)}", present=False)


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
            if (sizes := device.subgroups.sizes) and not device.subgroups.can_require_size:
                facts[-1] += f", or {sizes[0]} to {sizes[-1]} for other shaders"
        if cap := probes.loop_cap(worker):
            facts.append(f"ends loops after {cap:,} trips")
    except ShaderkitError as error:
        facts.append(f"could not run a shader: {error}")
    yield Item("Backends", "", "; ".join(facts))
