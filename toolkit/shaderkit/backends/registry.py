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
    binds_exact_sizes: bool = False
    """Whether a binding of 8-bit or 16-bit elements may end inside a word."""
    can_time: bool = True
    checks_accesses: bool = False
    """Whether it reports overruns, races and undefined values itself, at their lines."""
    takes_behaviour: bool = False
    """Whether it acts as whichever device `Job.behaviour` describes."""
    counts_work: bool = False
    """Whether it keeps to `Job.work_limit`, and so gets its cases from a budget."""
    records_coverage: bool = False

    @property
    def has_driver(self) -> bool:
        return self.api is not None


REGISTRY = {
    backend.name: backend
    for backend in (
        Backend(
            "sim",
            "sim",
            "simulator",
            None,
            binds_exact_sizes=True,
            can_time=False,
            checks_accesses=True,
            takes_behaviour=True,
            counts_work=True,
            records_coverage=True,
        ),
        Backend("wgpu", "wgsl-naga", "webgpu", "vulkan", "wgpu", allows_aliasing=False),
        Backend("vulkan", "spirv", "vulkan.engines", "vulkan", "vulkan", binds_exact_sizes=True),
        Backend("opengl", "glsl", "opengl", "egl", "moderngl"),
        Backend("dawn", "wgsl", "webgpu", "vulkan", "wgpudawn", allows_aliasing=False),
    )
}
