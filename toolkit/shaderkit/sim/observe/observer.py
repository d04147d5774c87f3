"""What every observer is, and what the observers of one job share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from shaderkit.model.job import Executed, Job, View
from shaderkit.model.trace import Trace
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.observe.faults import Faults
from shaderkit.sim.observe.origins import Origins


@dataclass(eq=False)
class Observations:
    faults: Faults = field(default_factory=Faults)
    origins: Origins = field(default_factory=Origins)
    work: float = 0.0
    """Observers add their own; see `cost`."""
    instructions: int = 0
    loop_trips: int = 0
    float16_roundings: int = 0
    executed: Executed | None = None
    trace: Trace | None = None


class Observer:
    """Lives for one job."""

    machine: Machine
    """That of the launch which is running."""

    def __init__(self, job: Job, buffers: Sequence[Region], seen: Observations) -> None:
        self.job, self.buffers, self.seen, self.faults = job, buffers, seen, seen.faults
        self.job_started()

    def attach(self, machine: Machine) -> None:
        self.machine = machine
        self.subscribe(machine)

    def job_started(self) -> None:
        pass

    def subscribe(self, machine: Machine) -> None:
        """Adds to `machine.events`, before each launch."""
        raise NotImplementedError

    def read_back(self, memory: int) -> None:
        """The host takes a buffer's contents as a result."""

    def counts_read(self, view: View) -> None:
        """An indirect launch takes its counts from there."""

    def job_ended(self, finished: bool) -> None:
        pass
