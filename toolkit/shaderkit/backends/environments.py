"""Which drivers a worker gets to see: a real GPU's first, software only after that."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from shaderkit import system
from shaderkit.backends.registry import Backend
from shaderkit.toolchain.folders import conda_files, conda_prefix, tools_folder

_USER_CHOICES = {
    "vulkan": ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"),
    "egl": ("__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"),
}
_LOADERS = {"vulkan": ("libvulkan.so.1",), "egl": ("libEGL.so.1", "libOpenGL.so.0")}
_MANIFESTS = {"vulkan": "share/vulkan/icd.d/lvp_*.json", "egl": "share/glvnd/egl_vendor.d/*.json"}
_MACOS_PATH = "DYLD_FALLBACK_LIBRARY_PATH"
"""The `vulkan` package loads its library by name alone, which finds none of Homebrew's."""


@dataclass(frozen=True)
class DeviceFilter:
    """Which devices will do."""

    text: str | None = None
    hardware: bool = False

    def accepts(self, name: str, software: bool) -> bool:
        return not (self.hardware and software) and (self.text or "").lower() in name.lower()


@dataclass(frozen=True)
class Environment:
    wanted: DeviceFilter
    variables: Mapping[str, str] = field(default_factory=dict)
    libraries: tuple[tuple[str, ...], ...] = ()
    """Loaded before anything else; of each group, the first that loads."""


def environments(backend: Backend, device: str | None) -> list[Environment]:
    """What to try, in order."""
    if backend.name == "vulkan" and system.NAME != "Linux":
        return _vulkan_off_linux(DeviceFilter(device))
    if backend.api is None or system.NAME != "Linux":
        return [Environment(DeviceFilter(device))]
    own = conda_prefix() / "lib"
    loaders = tuple((name, str(own / name)) for name in _LOADERS[backend.api])
    installed = Environment(DeviceFilter(device), libraries=loaders)
    manifests = sorted(conda_prefix().glob(_MANIFESTS[backend.api]))
    choices = _USER_CHOICES[backend.api]
    if not manifests or any(os.environ.get(variable) for variable in choices):
        return [installed]

    # Mesa's LLVM needs its own C++ runtime, loaded before numpy brings in the system's.
    names = ["libgcc_s.so.1", "libstdc++.so.6", *_LOADERS[backend.api]]
    if backend.api == "egl":
        names.append("libEGL_mesa.so.0")
    software = Environment(
        DeviceFilter(device),
        # Another Mesa would resize a shared cache under this one, which then dies of SIGBUS.
        {choices[0]: str(manifests[0]), "MESA_SHADER_CACHE_DIR": str(tools_folder() / "mesa")},
        tuple((str(own / name),) for name in names),
    )
    hardware = Environment(DeviceFilter(device, hardware=True), libraries=loaders)
    return [hardware, software, installed] if _may_have_gpu() else [software, installed]


def _vulkan_off_linux(wanted: DeviceFilter) -> list[Environment]:
    """The system's drivers, then that of `setup`: MoltenVK on macOS, lavapipe on Windows."""
    if system.NAME == "Windows":
        own = conda_files() / "bin" / "vulkan-1.dll"
        installed = Environment(wanted, libraries=((own.name, str(own)),))
    else:
        sdk = os.environ.get("VULKAN_SDK")
        prefixes = filter(None, (sdk, "/opt/homebrew", "/usr/local", conda_files(), "/usr"))
        folders = [os.environ.get(_MACOS_PATH), *(f"{prefix}/lib" for prefix in prefixes)]
        variables = {_MACOS_PATH: ":".join(filter(None, folders))}
        installed = Environment(wanted, variables, (("libvulkan.dylib",),))
    choices = _USER_CHOICES["vulkan"]
    if any(map(os.environ.get, choices)):
        return [installed]
    manifests = sorted(conda_files().glob("share/vulkan/icd.d/*.json"))
    chosen = ({**installed.variables, choices[0]: str(manifest)} for manifest in manifests)
    return [installed, *(replace(installed, variables=variables) for variables in chosen)]


def how_to_get(backend: Backend) -> str:
    """For one whose driver is missing."""
    if system.NAME != "Linux" and backend.has_driver and backend.name != "vulkan":
        return "It needs the driver of a GPU"
    return "Run `shaderkit setup` to get a driver"


def _may_have_gpu() -> bool:
    nodes = ("dri/*", "nvidia*", "dxg", "kfd", "mali*", "kgsl*", "nvgpu*")
    return any(any(Path("/dev").glob(pattern)) for pattern in nodes)
