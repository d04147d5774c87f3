"""The commands that install each part, for whatever package manager this machine has."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from shaderkit import system
from shaderkit.errors import ToolError
from shaderkit.toolchain.folders import conda_prefix, naga_prefix, tools_folder
from shaderkit.toolchain.programs import NAGA_VERSION, version_parts

SetupPart = Literal["glslang", "SPIRV-Tools", "Vulkan", "OpenGL", "validation layers", "Rust"]
OLDEST_RUST = (1, 87)

_CONDA: dict[SetupPart, str] = {
    "glslang": "glslang",
    "SPIRV-Tools": "spirv-tools",
    "Vulkan": "mesa-lavapipe libvulkan-loader",
    "OpenGL": "mesalib libegl libopengl",
    "validation layers": "vulkan-validation-layers libvulkan-loader",
    "Rust": "rust>=1.87 c-compiler",
}
_CONDA_ON_MACOS: dict[SetupPart, str] = {**_CONDA, "Vulkan": "moltenvk libvulkan-loader"}
_SYSTEM: dict[str, tuple[str, dict[SetupPart, str]]] = {
    "apt-get": (
        "install -y --no-install-recommends",
        {
            "glslang": "glslang-tools",
            "SPIRV-Tools": "spirv-tools",
            "Vulkan": "mesa-vulkan-drivers libvulkan1",
            "OpenGL": "libegl1 libegl-mesa0 libgl1-mesa-dri libopengl0",
            "validation layers": "vulkan-validationlayers",
            "Rust": "cargo gcc libc6-dev ca-certificates",
        },
    ),
    "dnf": (
        "install -y",
        {
            "glslang": "glslang",
            "SPIRV-Tools": "spirv-tools",
            "Vulkan": "mesa-vulkan-drivers vulkan-loader",
            "OpenGL": "mesa-libEGL mesa-dri-drivers libglvnd-opengl",
            "validation layers": "vulkan-validation-layers",
            "Rust": "cargo",
        },
    ),
    "pacman": (
        "-S --needed --noconfirm",
        {
            "glslang": "glslang",
            "SPIRV-Tools": "spirv-tools",
            "Vulkan": "vulkan-swrast vulkan-icd-loader",
            "OpenGL": "mesa",
            "validation layers": "vulkan-validation-layers",
            "Rust": "rust",
        },
    ),
    "brew": ("install", {"glslang": "glslang", "SPIRV-Tools": "spirv-tools", "Rust": "rust"}),
}
_BREW_ON_MACOS: dict[SetupPart, str] = {
    **_SYSTEM["brew"][1],
    "Vulkan": "molten-vk vulkan-loader",
    "validation layers": "vulkan-validationlayers",
}


@dataclass(frozen=True)
class InstallStep:
    purpose: str
    command: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)


def conda() -> str | None:
    found = system.program(("micromamba", "mamba", "conda"), os.get_exec_path())
    return found or os.environ.get("MAMBA_EXE") or os.environ.get("CONDA_EXE")


def _system_manager() -> Path | None:
    """On Windows, a pacman is MSYS2's, whose packages have other names."""
    found = system.NAME != "Windows" and system.program(_SYSTEM, os.get_exec_path())
    return Path(found) if found else None


def offered_drivers() -> dict[str, SetupPart]:
    """Those that `setup` sees to, by backend. Off Linux, `wgpu` has Metal or Direct3D anyway."""
    if system.NAME == "Linux":
        return {"vulkan": "Vulkan", "opengl": "OpenGL"}
    return {"vulkan": "Vulkan"} if conda() or _system_manager() else {}


def package_steps(parts: Sequence[SetupPart]) -> list[InstallStep]:
    if not parts:
        return []
    return [_from_conda(parts, conda_prefix())] if conda() else _from_system(parts)


def naga_steps() -> list[InstallStep]:
    install = ["install", "naga-cli", "--version", NAGA_VERSION, "--locked", "--force"]
    install += ["--root", str(naga_prefix())]
    purpose = f"naga-cli {NAGA_VERSION}, built by cargo (a few minutes)"
    if cargo := _recent_cargo():
        return [InstallStep(purpose, [cargo, *install])]
    if manager := conda():
        prefix = tools_folder() / "rust"
        run = [manager, "run", "-p", str(prefix), "cargo", *install]
        return [_from_conda(["Rust"], prefix), InstallStep(purpose, run)]
    if own := _system_manager():
        # The system's cargo goes first on the path, ahead of any older one.
        path = os.pathsep.join([str(own.parent), *os.get_exec_path()])
        return [*_from_system(["Rust"]), InstallStep(purpose, ["cargo", *install], {"PATH": path})]
    if rustup := system.program(["rustup"], _rust_folders()):
        version = ".".join(map(str, OLDEST_RUST))
        return [InstallStep(purpose, [rustup, "run", "--install", version, "cargo", *install])]
    raise _not_offered(["Rust"])


def _rust_folders() -> list[str | Path]:
    return [*os.get_exec_path(), Path.home() / ".cargo" / "bin"]


def _recent_cargo() -> str | None:
    for folder in _rust_folders():
        if cargo := system.program(["cargo"], [folder]):
            answer = subprocess.run([cargo, "--version"], capture_output=True)
            if version_parts(answer.stdout.decode(errors="replace"))[:2] >= OLDEST_RUST:
                return cargo
    return None


def _from_conda(parts: Sequence[SetupPart], prefix: Path) -> InstallStep:
    verb = "install" if (prefix / "conda-meta").is_dir() else "create"
    table = _CONDA_ON_MACOS if system.NAME == "macOS" else _CONDA
    packages = dict.fromkeys(name for part in parts for name in table[part].split())
    options = ["-y", "-q", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
    return InstallStep(
        f"{', '.join(parts)}, from conda-forge", [str(conda()), verb, *options, *packages]
    )


def _from_system(parts: Sequence[SetupPart]) -> list[InstallStep]:
    if not (found := _system_manager()):
        raise _not_offered(parts)
    manager = found.name
    options, table = _SYSTEM[manager]
    if (manager, system.NAME) == ("brew", "macOS"):
        table = _BREW_ON_MACOS
    if not set(parts) <= table.keys():
        raise _not_offered(parts)
    packages = [name for part in parts for name in table[part].split()]
    if _is_debian_before_14():
        packages = ["cargo-web" if name == "cargo" else name for name in packages]
    elevate = [] if manager == "brew" or system.is_root() else ["sudo"]
    install = InstallStep(
        f"{', '.join(parts)}, from the system's packages",
        [*elevate, manager, *options.split(), *packages],
        {"DEBIAN_FRONTEND": "noninteractive"},
    )
    refresh = InstallStep("the list of the system's packages", [*elevate, manager, "update", "-qq"])
    return [refresh, install] if manager == "apt-get" else [install]


def _not_offered(parts: Sequence[SetupPart]) -> ToolError:
    return ToolError(
        f"no package manager here offers {', '.join(parts)}. "
        "Install micromamba, then run `shaderkit setup` again."
    )


def _is_debian_before_14() -> bool:
    """Their own cargo is too old for naga; the one that they keep for browsers is not."""
    release = Path("/etc/os-release")
    return release.is_file() and bool(
        re.search(rb"Debian GNU/Linux 1[123]\b", release.read_bytes())
    )
