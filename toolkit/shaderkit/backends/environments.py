"""Which drivers a worker gets to see: a real GPU's first, software only after that."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shaderkit.backends.registry import Backend
from shaderkit.toolchain.folders import conda_prefix, tools_folder

_USER_CHOICES = {
    "vulkan": ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"),
    "egl": ("__EGL_VENDOR_LIBRARY_FILENAMES", "__EGL_VENDOR_LIBRARY_DIRS"),
}
_LOADERS = {"vulkan": ("libvulkan.so.1",), "egl": ("libEGL.so.1", "libOpenGL.so.0")}
_MANIFESTS = {"vulkan": "share/vulkan/icd.d/lvp_*.json", "egl": "share/glvnd/egl_vendor.d/*.json"}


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
    if backend.api is None or sys.platform != "linux":
        return [Environment(DeviceFilter(device))]
    own = conda_prefix() / "lib"
    loaders = tuple((name, str(own / name)) for name in _LOADERS[backend.api])
    system = Environment(DeviceFilter(device), libraries=loaders)
    manifests = sorted(conda_prefix().glob(_MANIFESTS[backend.api]))
    choices = _USER_CHOICES[backend.api]
    if not manifests or any(os.environ.get(variable) for variable in choices):
        return [system]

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
    return [hardware, software, system] if _may_have_gpu() else [software, system]


def _may_have_gpu() -> bool:
    nodes = ("dri/*", "nvidia*", "dxg", "kfd", "mali*", "kgsl*", "nvgpu*")
    return any(any(Path("/dev").glob(pattern)) for pattern in nodes)
