"""Runs a job with one operator of its source changed."""

from collections import defaultdict
from dataclasses import replace
from weakref import WeakKeyDictionary

from shaderkit.model.trace import Operator, SourcePlace
from shaderkit.sim.exec.access import BadIndex
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.ir.nodes import BasicBlock, Shader, Step, blocks_in, constant
from shaderkit.sim.observe.cost import OutOfWork
from shaderkit.sim.observe.observer import Observer

Copies = dict[Step, BasicBlock]
"""An operator's steps, one for each call and component, and where they stand."""

_OPERATORS: WeakKeyDictionary[Shader, dict[Operator, Copies]] = WeakKeyDictionary()
_CALLED = {"ExtInst": ("Min", "Max"), "FunctionCall": ("Div", "Mod", "Rem")}
"""naga divides in functions of its own, which have no lines."""


def operators_of(shader: Shader) -> dict[Operator, Copies]:
    """Those on integers and booleans that the author wrote, and that no pass has folded."""
    if shader not in _OPERATORS:
        found: dict[tuple[SourcePlace, str], dict[int, Copies]] = defaultdict(dict)
        for block in blocks_in(shader.body):
            for step in block.steps:
                op, line = step.op, step.line
                if not (isinstance(op, str) and line and (inst := line.instruction)):
                    continue
                is_authors = op == inst.op or op.endswith(_CALLED.get(inst.op, ()))
                if is_authors and _takes_two_integers(step):
                    found[(line.file, line.line), op].setdefault(inst.id, {})[step] = block
        _OPERATORS[shader] = {
            Operator(place, op, occurrence): by_id[id_]
            for (place, op), by_id in found.items()
            for occurrence, id_ in enumerate(sorted(by_id))
        }
    return _OPERATORS[shader]


def _takes_two_integers(step: Step) -> bool:
    return [each.dtype.kind in "biu" for each in step.operands] == [True, True]


class EditTrial(Observer):
    def subscribe(self, machine: Machine) -> None:
        assert self.job.edit
        copies = operators_of(machine.shader).get(self.job.edit.operator, {})
        for block in set(copies.values()):
            machine.edited[block] = [self._edited(s) if s in copies else s for s in block.steps]
        if "robust-access" not in self.job.assumes:
            machine.events.bad_index.append(self._give_up)

    def _edited(self, step: Step) -> Step:
        assert self.job.edit
        operands = list(step.operands)
        if self.job.edit.operand:
            number, value = self.job.edit.operand
            operands[number] = constant(operands[number].dtype, value)
        return replace(step, op=self.job.edit.becomes, operands=operands)

    def _give_up(self, bad: BadIndex) -> None:
        raise OutOfWork
