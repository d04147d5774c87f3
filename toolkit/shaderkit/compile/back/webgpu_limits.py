"""What a browser grants a kernel unless the host asks for more."""

import math

from shaderkit.model.artifact import Artifact, EntryPoint


def excesses(artifact: Artifact, entry: EntryPoint) -> list[str]:
    """Where an entry point needs more than WebGPU's default limits."""
    used = [
        (artifact.resources[index], slot)
        for index in entry.resources
        for slot in artifact.resources[index].slots
    ]
    uniforms = [resource.min_size for resource, slot in used if slot.kind == "uniform"]
    x, y, z = entry.workgroup_size
    amounts = {
        "maxStorageBuffersPerShaderStage": (sum(slot.kind == "storage" for _, slot in used), 8),
        "maxUniformBuffersPerShaderStage": (len(uniforms), 12),
        "maxUniformBufferBindingSize": (max(uniforms, default=0), 65536),
        "maxBindGroups": (max((slot.group + 1 for _, slot in used), default=0), 4),
        "maxComputeWorkgroupStorageSize": (entry.workgroup_bytes, 16384),
        "maxComputeInvocationsPerWorkgroup": (math.prod(entry.workgroup_size), 256),
        "maxComputeWorkgroupSizeX": (x, 256),
        "maxComputeWorkgroupSizeY": (y, 256),
        "maxComputeWorkgroupSizeZ": (z, 64),
    }
    return [
        f"{entry.name} needs {limit} of {amount}, above WebGPU's default limit of {default}"
        for limit, (amount, default) in amounts.items()
        if amount > default
    ]
