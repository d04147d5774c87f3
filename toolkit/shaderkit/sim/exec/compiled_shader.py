"""A shader that is ready to launch."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import Launch
from shaderkit.sim.exec import scheduling
from shaderkit.sim.exec.control import runner
from shaderkit.sim.exec.handlers import link
from shaderkit.sim.exec.machine import Handlers, Machine
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.sensitivity import sensitivity
from shaderkit.sim.exec.values import Indices
from shaderkit.sim.ir.nodes import Shader, steps_in
from shaderkit.sim.ir.operations import ArrayLength, Declare, MemoryOperation
from shaderkit.sim.ir.types import Variable


class CompiledShader:
    def __init__(self, shader: Shader, caveats: tuple[str, ...] = ()) -> None:
        self.shader, self.caveats = shader, caveats
        self._run = runner(shader.body)
        self.uses: dict[Variable, list[MemoryOperation]] = {}
        for step in steps_in(shader.body):
            if isinstance(step.op, MemoryOperation):
                self.uses.setdefault(step.op.access.variable, []).append(step.op)
            elif isinstance(step.op, Declare | ArrayLength):
                self.uses.setdefault(step.op.variable, [])
        self.sensitive_to = sensitivity(shader)

    def launch(
        self,
        launch: Launch,
        buffers: Sequence[Region],
        behaviour: Behaviour,
        subscribers: Iterable[Callable[[Machine], None]],
        one_by_one: bool,
        only: Indices | None = None,
    ) -> None:
        """`only`: the numbers of the workgroups to run, if not all."""
        freedoms = self.sensitive_to.intersection(behaviour.freedoms or ())
        behaviour = Behaviour(behaviour.subgroup_size, freedoms)
        machine = Machine(self.shader, self.uses, launch, buffers, behaviour, one_by_one, only)
        machine.handlers = Handlers(partial(link, machine))
        for subscribe in subscribers:
            subscribe(machine)
        try:
            scheduling.run_workgroups(machine, partial(self._run, machine))
        finally:
            for notify in machine.events.launch_ended:
                notify()
            # These point back at it, and would keep large arrays until the next full collection.
            del machine.handlers, machine.events, machine.overtake
