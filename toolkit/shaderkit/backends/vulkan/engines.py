"""A logical device for each set of assumptions and extensions, since those are a whole device's."""

from collections.abc import Sequence

from shaderkit.backends.engine import Engine
from shaderkit.backends.environments import DeviceFilter
from shaderkit.backends.vulkan.driver import VulkanDriver
from shaderkit.backends.vulkan.physical import PhysicalDevice
from shaderkit.model.artifact import Artifact
from shaderkit.model.behaviour import Assumption
from shaderkit.model.job import Job, Outcome, Samples
from shaderkit.model.result import PipelineStatistics

_REQUIRABLE: frozenset[Assumption] = frozenset({"robust-access", "full-subgroups"})


def open_engine(name: str, wanted: DeviceFilter) -> "VulkanEngines":
    return VulkanEngines(PhysicalDevice(wanted))


class VulkanEngines:
    def __init__(self, physical: PhysicalDevice) -> None:
        self._physical = physical
        self._artifacts: dict[str, Artifact] = {}
        self._opened: dict[object, tuple[Engine, VulkanDriver]] = {}
        self.device = self._open(Job((), ()))[0].device

    def load(self, artifact: Artifact) -> None:
        self._artifacts[artifact.key] = artifact

    def run(self, job: Job) -> Outcome:
        return self._open(job)[0].run(job)

    def measure(self, job: Job) -> Samples:
        return self._open(job)[0].measure(job)

    def measure_in_turns(self, jobs: Sequence[Job]) -> tuple[Samples, ...]:
        return self._open(*jobs)[0].measure_in_turns(jobs)

    def statistics(self, job: Job) -> tuple[PipelineStatistics, ...]:
        _, driver = self._open(job)
        distinct = {(x.artifact, x.entry, *x.constants.items()): x for x in job.launches}
        return tuple(
            PipelineStatistics(each.entry, driver.statistics(self._artifacts[each.artifact], each))
            for each in distinct.values()
        )

    def _open(self, *jobs: Job) -> tuple[Engine, VulkanDriver]:
        """Raises `UnsupportedError` before the driver sees a module that it may not be given."""
        physical, assumes = self._physical, jobs[0].assumes & _REQUIRABLE
        artifacts = [self._artifacts[each.artifact] for job in jobs for each in job.launches]
        needed = (physical.report.extensions_for(each.requirements) for each in artifacts)
        extensions = physical.usual_extensions.union(*needed)
        if (assumes, extensions) not in self._opened:
            driver = VulkanDriver(physical, extensions, assumes)
            self._opened[assumes, extensions] = Engine(driver), driver
        engine, driver = self._opened[assumes, extensions]
        for artifact in artifacts:
            engine.load(artifact)
        return engine, driver
