"""A logical device for each set of assumptions, since robust access is a whole device's."""

from collections.abc import Sequence

from shaderkit.backends.engine import Engine
from shaderkit.backends.environments import DeviceFilter
from shaderkit.backends.vulkan.driver import VulkanDriver
from shaderkit.model.artifact import Artifact
from shaderkit.model.behaviour import Assumption
from shaderkit.model.job import Job, Launch, Outcome, Samples
from shaderkit.model.result import PipelineStatistics

_REQUIRABLE: frozenset[Assumption] = frozenset({"robust-access", "full-subgroups"})


def open_engine(name: str, wanted: DeviceFilter) -> "VulkanEngines":
    return VulkanEngines(wanted)


class VulkanEngines:
    def __init__(self, wanted: DeviceFilter) -> None:
        self._wanted = wanted
        self._artifacts: dict[str, Artifact] = {}
        self._engines: dict[frozenset[Assumption], Engine] = {}
        self._drivers: dict[frozenset[Assumption], VulkanDriver] = {}
        self.device = self._engine(frozenset()).device

    def load(self, artifact: Artifact) -> None:
        self._artifacts[artifact.key] = artifact
        for engine in self._engines.values():
            engine.load(artifact)

    def run(self, job: Job) -> Outcome:
        return self._engine(job.assumes & _REQUIRABLE).run(job)

    def measure(self, job: Job) -> Samples:
        return self._engine(job.assumes & _REQUIRABLE).measure(job)

    def measure_in_turns(self, jobs: Sequence[Job]) -> tuple[Samples, ...]:
        return self._engine(jobs[0].assumes & _REQUIRABLE).measure_in_turns(jobs)

    def statistics(self, job: Job) -> tuple[PipelineStatistics, ...]:
        driver = self._driver(job.assumes & _REQUIRABLE)
        launches = (step for step in job.steps if isinstance(step, Launch))
        distinct = {(x.artifact, x.entry, *x.constants.items()): x for x in launches}
        return tuple(
            PipelineStatistics(each.entry, driver.statistics(self._artifacts[each.artifact], each))
            for each in distinct.values()
        )

    def _driver(self, assumes: frozenset[Assumption]) -> VulkanDriver:
        if assumes not in self._drivers:
            self._drivers[assumes] = VulkanDriver(self._wanted, assumes)
        return self._drivers[assumes]

    def _engine(self, assumes: frozenset[Assumption]) -> Engine:
        if assumes not in self._engines:
            engine = self._engines[assumes] = Engine(self._driver(assumes))
            for artifact in self._artifacts.values():
                engine.load(artifact)
        return self._engines[assumes]
