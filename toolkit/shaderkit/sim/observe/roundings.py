"""Counts the roundings to float16 that are left when it is widened: into buffers and bits."""

from shaderkit.sim.exec.codegen import CompiledBlock
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.dtypes import F16
from shaderkit.sim.observe.observer import Observer


class RoundingCounter(Observer):
    def subscribe(self, machine: Machine) -> None:
        if "widened-float16" in machine.freedoms:
            machine.events.block_ran.append(self._count)

    def _count(self, compiled: CompiledBlock, active: ActiveLanes) -> None:
        if "roundings" not in compiled.memo:
            compiled.memo["roundings"] = sum(
                step.op == "QuantizeToF16"
                or (step.op == "Convert" and step.results[0].dtype == F16)
                for step in compiled.steps
            )
        self.seen.float16_roundings += compiled.memo["roundings"] * active.count
