"""What a browser grants a kernel unless the host asks for more."""

from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.profiles.needs import needs
from shaderkit.profiles.profile import load

_NAMES = {
    "storage_buffers": "maxStorageBuffersPerShaderStage",
    "uniform_buffers": "maxUniformBuffersPerShaderStage",
    "uniform_bytes": "maxUniformBufferBindingSize",
    "bind_groups": "maxBindGroups",
    "workgroup_bytes": "maxComputeWorkgroupStorageSize",
    "workgroup_invocations": "maxComputeInvocationsPerWorkgroup",
    **{axis: f"maxComputeWorkgroupSize{axis.upper()}" for axis in "xyz"},
}


def excesses(artifact: Artifact, entry: EntryPoint) -> list[str]:
    """Where an entry point needs more than WebGPU's default limits."""
    return [
        f"{entry.name} needs {_NAMES[key]} of {amount}, above WebGPU's default limit of {limit}"
        for key, (_, amount, limit) in needs(artifact, entry, load("webgpu").limits).items()
        if amount > limit and key in _NAMES
    ]
