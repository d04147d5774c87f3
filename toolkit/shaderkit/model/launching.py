"""What every backend does to a job as it launches it: fill in addresses, read indirect counts."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shaderkit.model.job import GUARD, Addresses, Bytes, Fault, Job, Launch, View

MOST_GROUPS = 65_535


def relocated(job: Job, address_of: Callable[[View], int]) -> Job:
    def filled(data: Bytes, start: int, addresses: Addresses) -> Bytes:
        data = data.copy()
        for at, view in addresses:
            data[start + at : start + at + 8].view("<u8")[0] = address_of(view)
        return data

    memories = (
        replace(each, data=filled(each.data, GUARD, each.addresses)) if each.addresses else each
        for each in job.memories
    )
    steps = (
        replace(step, push=filled(np.frombuffer(step.push, np.uint8), 0, step.addresses).tobytes())
        if isinstance(step, Launch) and step.addresses
        else step
        for step in job.steps
    )
    return replace(job, memories=tuple(memories), steps=tuple(steps))


def too_many_groups(entry: str, groups: tuple[int, int, int]) -> str | None:
    for axis, count in zip("xyz", groups, strict=True):
        if count > MOST_GROUPS:
            return (
                f"`{entry}` is dispatched with {count:,} groups along {axis}, and devices "
                f"promise only {MOST_GROUPS:,}; spread them over a second axis, or loop"
            )
    return None


def indirect_groups(job: Job, launch: Launch, data: Bytes) -> tuple[int, int, int] | Fault:
    """The counts in their memory's present `data`, unless no device may be given them."""
    assert launch.indirect is not None
    view, place = launch.indirect.view, (launch.indirect.file, launch.indirect.line)
    memory = job.memories[view.memory]
    now, before = (each[view.start : view.end].view("<u4").tolist() for each in (data, memory.data))
    for axis, count, poison in zip("xyz", now, before, strict=True):
        if count == poison and memory.role in ("output", "scratch"):
            message = (
                f"`{launch.entry}` takes its count of groups along {axis} from `{view.name}`, "
                "where nothing has written it"
            )
            return Fault("uninitialized", message, *place)
    x, y, z = now
    if problem := too_many_groups(launch.entry, (x, y, z)):
        return Fault("limit", f"by the counts in `{view.name}`, {problem}", *place)
    return x, y, z
