"""Whether a device can run a launch. What it cannot is a skip, never the kernel's fault."""

from shaderkit.errors import UnsupportedError
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.job import Device, Job, Launch
from shaderkit.profiles.needs import needs
from shaderkit.run.matrices import check_matrices


def check_entry(device: Device, artifact: Artifact, entry: EntryPoint) -> None:
    if lacking := sorted(entry.needs - device.features):
        raise UnsupportedError(f"the device lacks {', '.join(lacking)}")
    check_matrices(device.matrices, entry)
    for need in needs(artifact, entry, device.limits).values():
        _within(*need)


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
