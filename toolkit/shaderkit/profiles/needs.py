"""What compiled code needs of a device's limits."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.limits import Limits
from shaderkit.model.names import PROFILES
from shaderkit.profiles.profile import Api, Profile, load


class Need(NamedTuple):
    what: str
    amount: int
    limit: int

    def __str__(self) -> str:
        return f"{self.amount:,} {self.what}"


def needs(
    artifact: Artifact, entry: EntryPoint, limits: Limits, api: Api = "webgpu"
) -> dict[str, Need]:
    """By the name of the limit. Only WebGPU rounds each workgroup variable up."""
    resources = [artifact.resources[index] for index in entry.resources]
    slots = [(slot, resource) for resource in resources for slot in resource.slots]

    def count(kind: str) -> int:
        return sum(slot.count or 1 for slot, _ in slots if slot.kind == kind)

    def sizes(kind: str) -> list[int]:
        return [0, *(resource.layout.size for slot, resource in slots if slot.kind == kind)]

    shared = entry.workgroup_bytes if api == "webgpu" else entry.packed_workgroup_bytes
    amounts = {
        "storage_buffers": ("storage buffers", count("storage")),
        "uniform_buffers": ("uniform buffers", count("uniform")),
        "uniform_bytes": ("bytes in one uniform binding", max(sizes("uniform"))),
        "push_bytes": ("bytes of push constants", sum(sizes("push"))),
        "bind_groups": ("bind groups", max((slot.group + 1 for slot, _ in slots), default=0)),
        "workgroup_bytes": ("bytes of workgroup memory", shared),
        "workgroup_invocations": ("invocations a workgroup", prod(entry.workgroup_size)),
    }
    axes = zip("xyz", entry.workgroup_size, limits.workgroup_size, strict=True)
    return {
        **{key: Need(what, n, getattr(limits, key)) for key, (what, n) in amounts.items()},
        **{axis: Need(f"invocations along {axis}", size, most) for axis, size, most in axes},
    }


def excesses(artifact: Artifact, entry: EntryPoint, profile: Profile) -> list[Need]:
    found = needs(artifact, entry, profile.limits, profile.api)
    over = {key: need for key, need in found.items() if need.amount > need.limit}
    if "workgroup_invocations" in over and max(entry.workgroup_size) == prod(entry.workgroup_size):
        over = {key: need for key, need in over.items() if key not in ("x", "y", "z")}
    return list(over.values())


def beyond(profile: Profile, entry: str, over: Iterable[Need]) -> str:
    needed, allowed = zip(*((str(need), f"{need.limit:,}") for need in over), strict=True)
    return (
        f"`{entry}` needs {' and '.join(needed)}, "
        f"but the profile `{profile.name}` allows {' and '.join(allowed)}"
    )


def fits_none(artifact: Artifact, entry: EntryPoint) -> list[str]:
    """A warning, if the code is beyond the limits of every built-in profile."""
    overs = {}
    for profile in map(load, PROFILES):
        overs[profile] = excesses(artifact, entry, profile)
        if not overs[profile]:
            return []
    nearest = min(overs, key=lambda each: prod(need.amount / need.limit for need in overs[each]))
    return [f"it fits no built-in profile; at best, {beyond(nearest, entry.name, overs[nearest])}"]
