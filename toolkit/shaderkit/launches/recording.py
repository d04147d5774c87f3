"""A made-up launch with every check on, and with a record of what it did to its buffers."""

from dataclasses import dataclass

from shaderkit.model.artifact import Artifact
from shaderkit.model.job import GUARD, Bytes, Fault, Job, Outcome
from shaderkit.sim import Simulator
from shaderkit.sim.observe.usage import Usage, usage_observers


@dataclass(frozen=True, eq=False)
class Recording:
    job: Job
    outcome: Outcome
    usage: Usage

    @property
    def buffer_races(self) -> tuple[Fault, ...]:
        return self.usage.in_buffers.faults.all()

    @property
    def faults(self) -> tuple[Fault, ...]:
        return (*self.outcome.faults, *self.buffer_races)

    @property
    def written(self) -> list[int]:
        return [memory for memory, each in self.usage.buffers.items() if each.store.any()]

    def contents(self, memory: int) -> Bytes:
        return self.outcome.memories[memory][GUARD:]


class Recorder:
    """Keeps the decoded code of one artifact between its jobs."""

    def __init__(self, artifact: Artifact, *, checks_domains: bool = True) -> None:
        self._checks_domains = checks_domains
        self._simulator = Simulator()
        self._simulator.load(artifact)

    def run(self, job: Job) -> Recording:
        usage = Usage(self._checks_domains)
        self._simulator.observers = usage_observers(usage)
        return Recording(job, self._simulator.run(job), usage)
