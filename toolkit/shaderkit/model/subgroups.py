"""The subgroups that a device can promise, and what a pipeline asks of it."""

from dataclasses import dataclass
from math import prod

from shaderkit.errors import UnsupportedError
from shaderkit.model.artifact import Artifact, EntryPoint


@dataclass(frozen=True)
class SubgroupSupport:
    """By default that of a device with one size, of which nothing can be asked."""

    sizes: tuple[int, ...] = ()
    """Those that the driver chooses from for each shader, if there are several."""
    size: int | None = None
    """Vulkan's `subgroupSize`."""
    can_vary: bool = False
    """Whether a pipeline may let its shader see the size that the driver chose."""
    can_require_full: bool = False
    can_require_size: bool = False
    most_per_workgroup: int = 0
    """Where a size is required."""


@dataclass(frozen=True)
class PipelineSubgroups:
    full: bool = False
    varying: bool = False
    required_size: int | None = None
    open_sizes: tuple[int, ...] = ()
    """Those that it may still run with, if there are several."""


def pipeline_subgroups(
    support: SubgroupSupport, artifact: Artifact, entry: EntryPoint, *, assumes_full: bool
) -> PipelineSubgroups:
    """Holds the shader to the device's own size wherever Vulkan allows that."""
    size = support.size
    if not entry.uses_subgroups:
        return PipelineSubgroups()
    if size is None:
        return PipelineSubgroups(open_sizes=support.sizes)
    can_fill = support.can_require_full and entry.workgroup_size[0] % size == 0
    if not support.sizes:
        return PipelineSubgroups(full=can_fill and (assumes_full or bool(entry.matrices.types)))
    # From here on a driver that is asked nothing may report `size` and run narrower.
    if support.can_require_size:
        if (count := -(-prod(entry.workgroup_size) // size)) > support.most_per_workgroup:
            raise UnsupportedError(
                f"it needs {count} subgroups of {size} a workgroup, "
                f"and the device allows {support.most_per_workgroup}"
            )
        return PipelineSubgroups(full=can_fill, required_size=size)
    if can_fill and artifact.requirements.version < (1, 6):  # which lets the size vary
        return PipelineSubgroups(full=True)
    full = can_fill and entry.workgroup_size[0] % max(support.sizes) == 0
    return PipelineSubgroups(full, support.can_vary, open_sizes=support.sizes)
