"""Reports accesses out of bounds."""

from functools import partial

from shaderkit.sim.exec.access import BadIndex, Overrun
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.values import known
from shaderkit.sim.observe.faults import FaultSite
from shaderkit.sim.observe.observer import Observer


class BoundsChecker(Observer):
    def subscribe(self, machine: Machine) -> None:
        machine.events.bad_index.append(self._report)

    def _report(self, bad: BadIndex) -> None:
        site = FaultSite(bad.op.access.name, bad.line)
        for overrun in () if self.machine.speculating else bad.overruns:
            self.faults.add("out-of-bounds", site, partial(self._describe, bad, overrun))

    def _describe(self, bad: BadIndex, overrun: Overrun) -> str:
        access, limit, first = bad.op.access, overrun.limit, overrun.flags.argmax()
        action = f"{self.machine.batch.name(bad.active, overrun.flags)} {bad.op.verb}"
        pairs = zip(bad.indices, access.axes, strict=False)
        numbers = [int(known(index)[first].astype(axis.dtype)) for index, axis in pairs]
        spell = access.variable.spell
        if overrun.axis is None:
            reason = f"only {limit} bytes are bound"
        elif overrun.axis == 0 and access.variable.arrayed:
            return f"{action} buffer {numbers[0]} of `{access.name}`, which has {limit}"
        else:
            array = spell(access.axes[overrun.axis].path.format(*numbers))
            reason = f"`{array}` has {limit} element{'s' * (limit != 1)}"
        return f"{action} `{spell(access.path.format(*numbers))}`, but {reason}"
