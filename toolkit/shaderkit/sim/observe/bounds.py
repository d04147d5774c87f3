"""Reports accesses out of bounds. What a read gives there is followed, to tell if it matters."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from shaderkit.model.job import DROPPED, NULL, Job
from shaderkit.sim.exec.access import BadIndex, Overrun
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.values import NO_ORIGIN, LaneData, known
from shaderkit.sim.observe.addresses import describe_stray, is_null
from shaderkit.sim.observe.faults import FaultSite, fault_at
from shaderkit.sim.observe.observer import Observer

_ASSUME = (
    "; the value is dropped, so if your host turns robust access on, as browsers do, "
    'write assumes=["robust-access"]'
)


def _is_robust(bad: BadIndex, machine: Machine) -> bool:
    """Whether robust access would make it give a mere arbitrary value."""
    variable = bad.op.access.variable
    picks_buffer = variable.arrayed and len(bad.indices) < len(bad.op.access.axes)
    covered = machine.shader.language == "wgsl" or variable.space in ("buffer", "uniform")
    return covered and not (bad.op.writes or picks_buffer or variable.addressed)


def is_harmless(bad: BadIndex, job: Job, machine: Machine) -> bool:
    return "robust-access" in job.assumes and _is_robust(bad, machine)


@dataclass
class _FirstOverrun:
    message: str
    writes: bool
    robust: bool
    use: str | None = None
    """How the value came to matter."""


class BoundsChecker(Observer):
    def job_started(self) -> None:
        self._overruns: dict[FaultSite, _FirstOverrun] = {}

    def subscribe(self, machine: Machine) -> None:
        machine.events.bad_index.append(self._note)

    def _note(self, bad: BadIndex) -> LaneData | None:
        if not bad.overruns or self.machine.speculating:
            return None
        site, robust = FaultSite(bad.op.access.name, bad.line), _is_robust(bad, self.machine)
        if is_null(bad, int(bad.overruns[0].flags.argmax())):
            site = FaultSite(site.name + NULL, site.line)
        first = self._overruns.get(site)
        if first is None or (bad.op.writes and not first.writes):
            message = self._describe(bad, bad.overruns[0])
            first = self._overruns[site] = _FirstOverrun(message, bad.op.writes, robust)
        if bad.op.writes:
            return None

        def reporter() -> Callable[[str], None]:
            return lambda use: setattr(first, "use", use)

        bit = self.seen.origins.bit(("out-of-bounds", site), reporter)
        return sum((overrun.flags * bit for overrun in bad.overruns), NO_ORIGIN)

    def job_ended(self, finished: bool) -> None:
        # A value may be dropped only because its store is out of bounds too.
        advice = "" if any(each.writes for each in self._overruns.values()) else _ASSUME
        for site, first in self._overruns.items():
            fault = fault_at("out-of-bounds", first.message, site)
            if first.writes:
                fault = replace(fault, identity=f"{site} write")
            elif self._is_excused(first.robust):
                if not first.use:
                    continue
                fault = replace(fault, message=f"{fault.message}, and the value {first.use}")
            elif first.robust and finished and not first.use:
                fault = replace(fault, message=fault.message + advice, identity=f"{site}{DROPPED}")
            self.faults.put(site, replace(fault, access="write" if first.writes else "read"))

    def _is_excused(self, robust: bool) -> bool:
        """Whether a read is a fault only if its value matters."""
        return robust and "robust-access" in self.job.assumes

    def _describe(self, bad: BadIndex, overrun: Overrun) -> str:
        access, limit, first = bad.op.access, overrun.limit, overrun.flags.argmax()
        action = f"{self.machine.batch.name(bad.active, overrun.flags)} {bad.op.verb}"
        pairs = zip(bad.indices, access.axes, strict=False)
        numbers = [int(known(index)[first].astype(axis.dtype)) for index, axis in pairs]
        spell = access.variable.spell
        if overrun.axis is None and access.variable.addressed:
            return f"{action} {describe_stray(bad, int(first), self.machine.launch.reachable)}"
        if overrun.axis is None:
            reason = f"only {limit} bytes are bound"
        elif overrun.axis == 0 and access.variable.arrayed:
            return f"{action} buffer {numbers[0]} of `{access.name}`, which has {limit}"
        else:
            array = spell(access.axes[overrun.axis].path.format(*numbers))
            reason = f"`{array}` has {limit} element{'s' * (limit != 1)}"
        return f"{action} `{spell(access.path.format(*numbers))}`, but {reason}"
