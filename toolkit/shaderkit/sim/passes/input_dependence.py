"""Which of a launch's inputs each index and each branch depends on.

The order of steps is ignored, so an answer may hold too many inputs.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import gcd
from typing import Literal

from shaderkit.sim.ir.dtypes import U32, Dtype
from shaderkit.sim.ir.matrices import MatrixAccess, Tangled
from shaderkit.sim.ir.nodes import (
    If,
    Jump,
    LabeledBlock,
    Loop,
    Operand,
    Shader,
    Step,
    assigned_in,
    steps_in,
    walk,
)
from shaderkit.sim.ir.operations import ArrayLength, Builtin, MemoryOperation, SubgroupOperation
from shaderkit.sim.ir.types import Variable
from shaderkit.sim.passes.control_dependence import ControlDependence

InputLocation = tuple[int, int] | Literal["push", "addressed"] | None
"""A set and a binding, or where else a value lies."""

_GRID = ("NumWorkgroups", "WorkgroupId", "GlobalInvocationId")
_DIVISIONS = ("UDiv", "SDiv", "UMod", "SMod", "SRem")


@dataclass(frozen=True)
class LaunchInput:
    """A scalar of a block, a scalar of every element of an array, the length of an array, the
    count of workgroups along an axis, or how subgroups are formed."""

    kind: Literal["field", "elements", "length", "groups", "subgroups"]
    binding: InputLocation = None
    offset: int = 0
    """In bytes; or the axis."""
    stride: int = 0
    dtype: Dtype = U32
    name: str = field(default="", compare=False)


SUBGROUPS = LaunchInput("subgroups")


@dataclass
class InputUse:
    decides: bool = False
    """A branch, or an index into workgroup or private memory."""
    indexes: bool = False
    indexes_locally: bool = False
    atomic: bool = False
    divides: bool = False
    in_order_test: bool = False
    in_local_test: bool = False
    """Whether it is compared with something that is the same in every workgroup."""
    constants: set[float] = field(default_factory=set)
    """That something made from it is compared or masked with."""


class InputDependence:
    def __init__(self, shader: Shader) -> None:
        self.shader = shader
        self._numbers: dict[LaunchInput, int] = {}
        self.uses: dict[LaunchInput, InputUse] = {}
        self._masks: dict[int | Variable, int] = defaultdict(int)
        """For each register and variable, a bit for each input."""
        self._flows: dict[int | Variable, set[int | Variable]] = defaultdict(set)
        self._control = ControlDependence(shader)
        self.steps = list(steps_in(shader.body))
        self.branches = [node for node in walk(shader.body) if isinstance(node, If)]
        for step in self.steps:
            self._add_step(step)
        self._add_choices()
        self._spread()
        self.inputs = list(self._numbers)
        self._find_uses()

    def of(self, operands: Iterable[Operand]) -> list[LaunchInput]:
        mask = 0
        for operand in operands:
            mask |= self._masks.get(operand.key, 0)
        return [each for number, each in enumerate(self.inputs) if mask >> number & 1]

    def of_indices(self, step: Step) -> list[LaunchInput]:
        assert isinstance(step.op, MemoryOperation)
        return self.of(step.operands[: len(step.op.access.axes)])

    def reads(self, builtin: str, axis: int) -> bool:
        ops = (step.op for step in self.steps if isinstance(step.op, Builtin))
        return any((op.name, op.axis) == (builtin, axis) for op in ops)

    def reached_from(self, variables: Iterable[Variable]) -> set[int | Variable]:
        """The registers and variables that what they hold may flow into."""
        found: set[int | Variable] = set(variables)
        pending = list(found)
        while pending:
            new = self._flows.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found

    def guards(self, step: Step | If) -> set[If]:
        """All the branches that decide whether it runs."""
        found: set[If] = set()
        pending = list(self._control.guards[step])
        while pending:
            if (branch := pending.pop()) not in found:
                found.add(branch)
                pending += self._control.guards[branch]
        return found

    @cached_property
    def loop_exits(self) -> dict[Loop, list[If]]:
        """The branches that jump straight out of each loop that has any."""
        exits = {}
        for loop in (node for node in walk(self.shader.body) if isinstance(node, Loop)):
            inside = dict.fromkeys(walk(loop.body))
            branches = (node for node in inside if isinstance(node, If))
            leaving = [b for b in branches if any(jump.target not in inside for jump in _jumps(b))]
            if leaving:
                exits[loop] = leaving
        return exits

    def _seed(self, result: Operand, source: LaunchInput) -> None:
        self.uses.setdefault(source, InputUse())
        self._masks[result.key] |= 1 << self._numbers.setdefault(source, len(self._numbers))

    def _add_step(self, step: Step) -> None:
        op, targets = step.op, [result.key for result in step.results]
        sources: list[int | Variable] = [operand.key for operand in step.operands]
        if isinstance(op, MemoryOperation):
            variable = op.access.variable
            if variable.space in ("buffer", "uniform", "push"):
                for result, source in zip(step.results, _loaded(step, op), strict=False):
                    self._seed(result, source)
                    self.uses[source].atomic |= op.atomic
            if op.atomic:  # a counter tells how many came by
                sources += [branch.condition.key for branch in self.guards(step)]
            if op.writes and variable.space != "buffer":
                stored = sources if op.atomic else sources[len(op.access.axes) :]
                for each in stored:
                    self._flows[each].add(variable)
            sources.append(variable)
        elif isinstance(op, ArrayLength):
            name = f"length({op.variable.spell(op.variable.type.path_to(op.start, 1 << 30))})"
            source = LaunchInput("length", op.variable.binding, op.start, op.stride, name=name)
            self._seed(step.results[0], source)
        elif isinstance(op, Builtin) and op.name in _GRID:
            name = f"groups.{'xyz'[op.axis]}"
            self._seed(step.results[0], LaunchInput("groups", offset=op.axis, name=name))
        elif isinstance(op, SubgroupOperation) or (isinstance(op, Builtin) and "Subg" in op.name):
            self._seed(step.results[0], SUBGROUPS)
        elif isinstance(op, Tangled):
            self.uses.setdefault(SUBGROUPS, InputUse())
        for each in sources:
            self._flows[each].update(targets)

    def _add_choices(self) -> None:
        """What a branch sets, or keeps from being set, depends on its condition afterwards."""
        chosen: dict[If | LabeledBlock, set[int]] = {}
        for branch in self.branches:
            left: list[If | LabeledBlock] = [jump.target for jump in _jumps(branch) if jump.target]
            for node in [*left, branch]:
                if node not in chosen:
                    chosen[node] = assigned_in([node]) & node.live
                self._flows[branch.condition.key] |= chosen[node]

    def _spread(self) -> None:
        masks, pending = self._masks, list(self._masks)
        while pending:
            mask = masks[source := pending.pop()]
            for target in self._flows.get(source, ()):
                if mask & ~masks[target]:
                    masks[target] |= mask
                    pending.append(target)

    def _find_uses(self) -> None:
        for branch in self.branches:
            for each in self.of([branch.condition]):
                self.uses[each].decides = True
        for step in self.steps:
            if isinstance(op := step.op, MemoryOperation) and op.access.axes:
                for each in self.of_indices(step):
                    self.uses[each].indexes = True
                    if op.access.variable.space in ("workgroup", "private", "table"):
                        self.uses[each].decides = self.uses[each].indexes_locally = True
            elif op in _DIVISIONS:
                for each in self.of(step.operands[1:]):
                    self.uses[each].divides = True
            elif isinstance(op, str) and ("Than" in op or "Equal" in op or op == "BitwiseAnd"):
                self._note_test(step, op)

    def _note_test(self, step: Step, op: str) -> None:
        inputs = self.of(step.operands)
        constants = {x.value.item() for x in step.operands if not x.key and x.value is not None}
        for use in map(self.uses.__getitem__, inputs):
            use.in_order_test |= "Than" in op and not constants & {0}
            use.in_local_test |= all(each.kind != "groups" for each in inputs)
            if len(inputs) <= 2:
                use.constants |= constants


def _jumps(branch: If) -> Iterator[Jump]:
    return (node for node in branch.then + branch.otherwise if isinstance(node, Jump))


def _loaded(step: Step, op: MemoryOperation) -> Iterator[LaunchInput]:
    access, variable = op.access, op.access.variable
    if variable.addressed:
        yield from [LaunchInput("elements", "addressed", 0, 4, name="(addressed)")] * len(
            access.offsets
        )
        return
    binding: InputLocation = "push" if variable.space == "push" else variable.binding
    axes = list(zip(access.axes, step.operands, strict=False))[variable.arrayed :]
    is_matrix = isinstance(op, MatrixAccess)
    fixed = [(axis, x) for axis, x in axes if not (x.key or x.value is None or is_matrix)]
    stride = gcd(*(axis.stride for axis, x in axes if (axis, x) not in fixed))
    moved = sum(axis.stride * int(x.value) for axis, x in fixed)
    for offset in (moved + each for each in access.offsets):
        path = variable.type.path_to(offset, access.dtype.itemsize)
        name = variable.spell(path.replace("[0]", "[]", 1) if stride else path)
        yield LaunchInput(
            "elements" if stride else "field", binding, offset, stride, access.dtype, name
        )
