"""`shaderkit setup`: the parts that pip cannot install."""

import os
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

from shaderkit.backends.pool import Pool
from shaderkit.errors import ToolError
from shaderkit.model.job import Device
from shaderkit.system import command_line, locked
from shaderkit.toolchain import installers, programs
from shaderkit.toolchain.folders import conda_files, tools_folder
from shaderkit.toolchain.installers import InstallStep, SetupPart

# Older ones work, and are replaced only where conda-forge offers better: glslang 12 lacks integer
# dot products and cooperative matrices; Mesa 22 cuts long loops short, and Dawn refuses it.
_GOOD_PROGRAMS: dict[str, tuple[SetupPart, tuple[int, ...]]] = {
    "glslang": ("glslang", (15, 3)),
    "spirv-val": ("SPIRV-Tools", (2025, 1)),
    "spirv-opt": ("SPIRV-Tools", (2025, 1)),
}
_GOOD_MESA = 26


def steps_needed(validation_layers: bool = False) -> list[InstallStep]:
    parts = [*_lacking_programs(), *_lacking_drivers()]
    if validation_layers and not _has_validation_layers():
        parts.append("validation layers")
    naga = [] if programs.find("naga") else installers.naga_steps()
    return [*installers.package_steps(list(dict.fromkeys(parts))), *naga]


def setup(say: Callable[[str], None], *, dry_run: bool, validation_layers: bool) -> None:
    with locked(tools_folder()):
        steps = steps_needed(validation_layers)
        for step in steps:
            say(f"will install {step.purpose}:\n  {command_line(step.command)}")
        if dry_run and steps:
            return
        for step in steps:
            _perform(step)
        programs.find.cache_clear()
        for name in programs.REQUIREMENTS:
            programs.require(name)
        say("The compilers and drivers are in place; `shaderkit doctor` lists them.")


def _perform(step: InstallStep) -> None:
    try:
        status = subprocess.run(step.command, env={**os.environ, **step.variables}).returncode
    except OSError as error:
        raise ToolError(f"{step.command[0]} could not be started: {error.strerror}") from None
    if status:
        raise ToolError(f"`{command_line(step.command)}` failed; mend that and run setup again")


def _lacking_programs() -> list[SetupPart]:
    can_do_better = bool(installers.conda())
    return [
        part
        for name, (part, good) in _GOOD_PROGRAMS.items()
        if not (program := programs.find(name))
        or (can_do_better and programs.version_parts(program.version) < good)
    ]


def _lacking_drivers() -> list[SetupPart]:
    drivers = installers.offered_drivers()
    with Pool() as pool:
        present, missing = pool.partition(drivers)
        outdated = [each.backend.name for each in present if _is_old_mesa(each.device)]
    return [drivers[name] for name in (*missing, *(outdated if installers.conda() else ()))]


def _is_old_mesa(device: Device) -> bool:
    version = re.search(r"Mesa (\d+)", device.driver)
    return device.software and bool(version and int(version[1]) < _GOOD_MESA)


def _has_validation_layers() -> bool:
    # The system's layers are not made for the newer loader that conda-forge's Mesa comes with.
    prefix = conda_files() if installers.conda() else Path("/usr")
    return (prefix / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").is_file()
