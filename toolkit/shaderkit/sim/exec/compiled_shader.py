"""A shader that is ready to launch, a batch of workgroups at a time."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from math import prod

from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Launch
from shaderkit.sim.exec.control import runner
from shaderkit.sim.exec.handlers import link
from shaderkit.sim.exec.machine import Handlers, Machine
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.ir.nodes import Shader, steps_in
from shaderkit.sim.ir.operations import ArrayLength, Declare, MemoryOperation
from shaderkit.sim.ir.types import Variable


class CompiledShader:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self._run = runner(shader.body)
        self._uses: dict[Variable, list[MemoryOperation]] = {}
        for step in steps_in(shader.body):
            if isinstance(step.op, MemoryOperation):
                self._uses.setdefault(step.op.access.variable, []).append(step.op)
            elif isinstance(step.op, Declare | ArrayLength):
                self._uses.setdefault(step.op.variable, [])

    def launch(
        self,
        launch: Launch,
        buffers: Sequence[Region],
        behaviour: Behaviour,
        subscribers: Iterable[Callable[[Machine], None]],
        one_by_one: bool,
    ) -> None:
        machine = Machine(self.shader, self._uses, launch, buffers, behaviour, one_by_one)
        machine.handlers = Handlers(partial(link, machine))
        for subscribe in subscribers:
            subscribe(machine)
        total, capacity = prod(launch.groups), machine.batch.capacity
        try:
            for first in range(0, total, capacity):
                self._run_batch(machine, first, min(capacity, total - first))
        finally:
            for notify in machine.events.launch_ended:
                notify()
            # These point back at it, and would keep large arrays until the next full collection.
            del machine.handlers, machine.events

    def _run_batch(self, machine: Machine, first: int, groups: int) -> None:
        machine.batch.start(first, groups)
        for (region, _), zeroed in machine.memory.workgroup:
            if zeroed:
                region.data[:] = 0
        for notify in machine.events.batch_started:
            notify()
        self._run(machine, machine.batch.all)
        for notify in machine.events.batch_ended:
            notify()
