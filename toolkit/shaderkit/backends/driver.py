"""What a real backend implements: a few calls on one graphics API."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol, TypeVar

from shaderkit.backends.environments import DeviceFilter
from shaderkit.errors import ToolError
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.behaviour import SUBGROUP_SIZES
from shaderkit.model.job import Bytes, Device, Job, Launch
from shaderkit.model.launching import relocated
from shaderkit.model.subgroups import SubgroupSupport
from shaderkit.profiles.profile import of_vendor

Candidate = TypeVar("Candidate")


@dataclass(frozen=True)
class Dispatch:
    pipeline: Any
    launch: Launch
    buffers: Sequence[Any]
    """The driver's buffer for each memory of the job."""


@dataclass(frozen=True)
class Copy:
    source: Any
    destination: Any
    size: int


Command = Dispatch | Copy


class Driver(Protocol):
    """Each command sees the writes of those before it."""

    device: Device

    def create_pipeline(self, artifact: Artifact, entry: EntryPoint, launch: Launch) -> Any:
        """Raises `CompileError` when the driver rejects the code."""

    def destroy_pipeline(self, pipeline: Any) -> None: ...

    def create_buffer(self, size: int) -> Any: ...

    def destroy_buffer(self, buffer: Any) -> None: ...

    def address(self, buffer: Any) -> int:
        """Of its first byte."""
        raise ToolError("this API has no device addresses")

    def run(
        self,
        uploads: Sequence[tuple[Any, Bytes]],
        commands: Sequence[Command],
        downloads: Sequence[tuple[Any, int]],
    ) -> list[Bytes]:
        """Waits for the end. Gives the leading bytes of each buffer in `downloads`."""

    def time(self, before: Sequence[Command], commands: Sequence[Command]) -> float:
        """The seconds that `commands` take on the device, run straight after `before`."""


def choose(candidates: Iterable[tuple[Candidate, str, int]], wanted: DeviceFilter) -> Candidate:
    """The best of (device, name, rank). Rank 0 is software, 1 integrated, 2 discrete."""
    ranked = sorted(candidates, key=lambda candidate: -candidate[2])
    for device, name, rank in ranked:
        if wanted.accepts(name, software=rank == 0):
            return device
    if ranked and wanted.text:
        offered = ", ".join(name for _, name, _ in ranked)
        raise ToolError(f"no device has {wanted.text!r} in its name; there is {offered}")
    raise ToolError("the driver offers no device")


def subgroups_by_vendor(description: str, *, software: bool) -> SubgroupSupport:
    """For an API that neither fixes the subgroup size nor tells which sizes a shader may get."""
    if software:
        return SubgroupSupport()
    sizes = vendor.subgroup_sizes if (vendor := of_vendor(description)) else SUBGROUP_SIZES
    return SubgroupSupport(sizes if len(sizes) > 1 else ())


def run_apart(
    driver: Driver,
    uploads: Sequence[tuple[Any, Bytes]],
    commands: Sequence[Command],
    downloads: Sequence[tuple[Any, int]],
) -> list[Bytes]:
    """`Driver.run` with one dispatch a submission, since a GPU's watchdog times whole ones."""
    starts = [index for index, each in enumerate(commands) if isinstance(each, Dispatch)]
    bounds = [0, *starts[1:]]
    for start, end in pairwise(bounds):
        driver.run(uploads, commands[start:end], [])
        uploads = []
    return driver.run(uploads, commands[bounds[-1] :], downloads)


def placed(driver: Driver, job: Job, buffers: Sequence[Any]) -> Job:
    """With the addresses that its memories have in these buffers."""
    return relocated(job, lambda view: driver.address(buffers[view.memory]) + view.start)


def copies_for(launch: Launch, job: Job, buffers: Sequence[Any]) -> list[Command]:
    return [Copy(buffers[a], buffers[b], job.memories[a].data.size) for a, b in launch.copies]


def whole_words(size: int) -> int:
    return -(-size // 4) * 4
