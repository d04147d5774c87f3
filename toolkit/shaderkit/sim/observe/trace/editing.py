"""Runs a job with one operator of its source changed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from shaderkit.model.trace import Operator, SourcePlace
from shaderkit.sim.exec.access import BadIndex
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.dtypes import I32, U32
from shaderkit.sim.ir.nodes import BasicBlock, Operand, Shader, Step, blocks_in, constant, steps_in
from shaderkit.sim.ir.operations import Load
from shaderkit.sim.observe.cost import OutOfWork
from shaderkit.sim.observe.observer import Observer

Copies = dict[Step, BasicBlock]
"""An operator's steps, one for each call and component, and where they stand."""

_SHADERS_KEPT = 8
_CALLED = {"ExtInst": ("Min", "Max"), "FunctionCall": ("Div", "Mod", "Rem")}
"""naga divides in functions of its own, which have no lines."""


@lru_cache(_SHADERS_KEPT)
def operators_of(shader: Shader) -> dict[Operator, Copies]:
    """Those on integers and booleans that the author wrote, and that no pass has folded."""
    found: dict[tuple[SourcePlace, str], dict[int, Copies]] = defaultdict(dict)
    for block in blocks_in(shader.body):
        for step in block.steps:
            op, line = step.op, step.line
            if isinstance(op, str) and line and (inst := line.instruction):
                is_authors = op == inst.op or op.endswith(_CALLED.get(inst.op, ()))
                if is_authors and _takes_two_integers(step):
                    found[(line.file, line.line), op].setdefault(inst.id, {})[step] = block
    return {
        Operator(place, op, occurrence): by_id[id_]
        for (place, op), by_id in found.items()
        for occurrence, id_ in enumerate(sorted(by_id))
    }


def _takes_two_integers(step: Step) -> bool:
    return [each.dtype.kind in "biu" for each in step.operands] == [True, True]


@lru_cache(_SHADERS_KEPT)
def parameters_of(shader: Shader) -> dict[Operand, tuple[str, Step]]:
    """The registers that integers of a uniform or push block are loaded to, with their names."""
    return {
        result: (access.variable.spell(access.variable.type.path_to(offset, 4)), step)
        for step in steps_in(shader.body)
        if isinstance(step.op, Load)
        and step.pure
        and (access := step.op.access).dtype in (I32, U32)
        for result, offset in zip(step.results, access.offsets, strict=False)
    }


class EditTrial(Observer):
    def subscribe(self, machine: Machine) -> None:
        assert self.job.edit
        copies = operators_of(machine.shader).get(self.job.edit.operator, {})
        for block in set(copies.values()):
            machine.edited[block] = [
                new for s in block.steps for new in (self._edited(s) if s in copies else [s])
            ]
        if "robust-access" not in self.job.assumes:
            machine.events.bad_index.append(self._give_up)

    def _edited(self, step: Step) -> Iterator[Step]:
        edit, shader, operands = self.job.edit, self.machine.shader, list(step.operands)
        assert edit
        if edit.operand:
            number, new = edit.operand
            if isinstance(new, int):
                operands[number] = constant(operands[number].dtype, new)
            elif loads := [(x, load) for x, (n, load) in parameters_of(shader).items() if n == new]:
                operands[number] = shader.register(operands[number].dtype)
                yield loads[0][1]
                yield Step([operands[number]], "Reinterpret", [loads[0][0]], step.line)
        yield replace(step, op=edit.becomes, operands=operands)

    def _give_up(self, bad: BadIndex) -> None:
        raise OutOfWork
