"""Whether a device can run a launch. What it cannot is a skip, never the kernel's fault."""

from math import prod

from shaderkit.errors import UnsupportedError
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.job import Device, Job, Launch
from shaderkit.run.matrices import check_matrices


def check_entry(device: Device, artifact: Artifact, entry: EntryPoint) -> None:
    if lacking := sorted(entry.needs - device.features):
        raise UnsupportedError(f"the device lacks {', '.join(lacking)}")
    check_matrices(device.matrices, entry)
    limits = device.limits
    resources = [artifact.resources[index] for index in entry.resources]
    slots = [slot for resource in resources for slot in resource.slots]

    def bound(kind: str) -> int:
        return sum(slot.count or 1 for slot in slots if slot.kind == kind)

    pushed = [r.layout.size for r in resources if any(slot.kind == "push" for slot in r.slots)]
    _within("storage buffers", bound("storage"), limits.storage_buffers)
    _within("uniform buffers", bound("uniform"), limits.uniform_buffers)
    _within("bytes of push constants", sum(pushed), limits.push_bytes)
    _within("bind groups", max((slot.group + 1 for slot in slots), default=0), limits.bind_groups)
    _within("bytes of workgroup memory", entry.workgroup_bytes, limits.workgroup_bytes)
    _within("invocations a workgroup", prod(entry.workgroup_size), limits.workgroup_invocations)
    for axis, size, most in zip("xyz", entry.workgroup_size, limits.workgroup_size, strict=True):
        _within(f"invocations along {axis}", size, most)


def check_sizes(device: Device, job: Job) -> None:
    for step in (step for step in job.steps if isinstance(step, Launch)):
        if step.reachable and "device-addresses" not in device.features:
            raise UnsupportedError("it needs device addresses, which this device lacks")
        for binding in step.bindings:
            kind, limits = binding.slot.kind, device.limits
            most = limits.uniform_bytes if kind == "uniform" else limits.storage_bytes
            _within(f"bytes in one {kind} binding", max(view.size for view in binding.views), most)
            multiple = limits.uniform_alignment if kind == "uniform" else limits.storage_alignment
            for view in (view for view in binding.views if view.offset % multiple):
                raise UnsupportedError(
                    f"{view.name} is a view at byte {view.offset:,}, and the device's alignment "
                    f"for the offset of a {kind} binding is {multiple} bytes"
                )


def _within(what: str, needed: int, most: int) -> None:
    if needed > most:
        raise UnsupportedError(f"it needs {needed:,} {what}, and the device allows {most:,}")
