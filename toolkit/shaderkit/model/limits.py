"""What a device or a profile allows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """The defaults are WebGPU's."""

    storage_buffers: int = 8
    uniform_buffers: int = 12
    storage_bytes: int = 128 << 20
    uniform_bytes: int = 64 << 10
    push_bytes: int = 0
    bind_groups: int = 4
    workgroup_bytes: int = 16384
    workgroup_invocations: int = 256
    workgroup_size: tuple[int, int, int] = (256, 256, 64)
    storage_alignment: int = 256
    """Of a binding's offset."""
    uniform_alignment: int = 256
