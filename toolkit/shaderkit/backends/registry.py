"""The backends by name. Imports no driver."""

from dataclasses import dataclass
from typing import Literal

from shaderkit.model.artifact import Target


@dataclass(frozen=True)
class Backend:
    name: str
    target: Target
    module: str
    """Under `shaderkit.backends`; has `open_engine(name, wanted)`."""
    api: Literal["vulkan", "egl"] | None
    """Whose drivers it loads on Linux."""
    package: str | None = None
    allows_aliasing: bool = True
    """Whether a buffer that a pass may write can be bound twice in it."""


REGISTRY = {
    backend.name: backend
    for backend in (
        Backend("sim", "sim", "simulator", None),
        Backend("wgpu", "wgsl-naga", "webgpu", "vulkan", "wgpu", allows_aliasing=False),
        Backend("vulkan", "spirv", "vulkan.driver", "vulkan", "vulkan"),
        Backend("opengl", "glsl", "opengl", "egl", "moderngl"),
        Backend("dawn", "wgsl", "webgpu", "vulkan", "wgpudawn", allows_aliasing=False),
    )
}
