"""An entry point with its constants, decoded once and ready to run."""

from collections.abc import Mapping

from shaderkit.model.source import Number
from shaderkit.sim.access import Forget, MemoryEffect
from shaderkit.sim.choices import mark_choices
from shaderkit.sim.control import runner
from shaderkit.sim.idioms import mark_idioms
from shaderkit.sim.ir import Loop, steps_in
from shaderkit.sim.optimize import optimize
from shaderkit.sim.promote import promote
from shaderkit.sim.slicing import Core, core_of
from shaderkit.sim.translate import translate
from shaderkit.sim.types import Variable
from shaderkit.spirv.module import Module

Aliasing = tuple[frozenset[int], ...]
"""For each variable of `Program.effects`, the numbers of the memories behind it."""


class Program:
    def __init__(self, module: Module, symbol: str, constants: Mapping[str, Number]) -> None:
        translation = translate(module, symbol, constants)
        promote(translation.body, translation.builder)
        body = optimize(translation.body)
        mark_idioms(body)
        mark_choices(body)
        self.workgroup_size = translation.workgroup_size
        self.run = runner(body)
        self.effects: dict[Variable, list[MemoryEffect]] = {}
        """Every variable that lies in memory, with the accesses to it."""
        for step in steps_in(body):
            if isinstance(step.action, MemoryEffect):
                self.effects.setdefault(step.action.access.variable, []).append(step.action)
            elif isinstance(step.action, Forget):
                self.effects.setdefault(step.action.variable, [])
        self._cores: dict[tuple[Loop, Aliasing], Core] = {}

    def core(self, loop: Loop, aliasing: Aliasing) -> Core:
        if (loop, aliasing) not in self._cores:
            memories = dict(zip(self.effects, aliasing, strict=True))
            self._cores[loop, aliasing] = core_of(loop, memories)
        return self._cores[loop, aliasing]
