"""Takes an invocation's own variables out of memory where it can.

One that is only indexed by constants becomes registers. An array that only ever holds one constant
becomes a table that all invocations share.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from shaderkit.sim.ir.dtypes import Dtype, stored_as
from shaderkit.sim.ir.nodes import (
    COPY,
    BasicBlock,
    If,
    Jump,
    LabeledBlock,
    Loop,
    Node,
    Operand,
    Shader,
    Step,
    blocks_in,
    steps_in,
)
from shaderkit.sim.ir.operations import Declare, Load, MemoryPath, ReadRegister, Store
from shaderkit.sim.ir.types import Variable

_ScalarSlot = tuple[Variable, int | None]
"""A scalar of a variable by its offset, or with `None` the whole of one that stays in memory."""


def promote_variables(shader: Shader) -> None:
    promotion = _Promotion(shader)
    for block in blocks_in(shader.body):
        block.steps = [new for step in block.steps for new in promotion.rewrite(step)]


def _own_access(step: Step) -> MemoryPath | None:
    op = step.op
    if isinstance(op, Load | Store) and op.access.variable.space == "private":
        return op.access
    return None


def _is_whole(access: MemoryPath) -> bool:
    return not access.axes and len(access.offsets) == len(access.variable.type.leaves)


class _Promotion:
    def __init__(self, shader: Shader) -> None:
        self.shader, body = shader, shader.body
        self.registers: dict[_ScalarSlot, Operand] = {}
        self.indexed: set[Variable] = set()
        stores: dict[Variable, list[Step]] = defaultdict(list)
        for step in steps_in(body):
            if access := _own_access(step):
                if access.axes:
                    self.indexed.add(access.variable)
                if isinstance(step.op, Store):
                    stores[access.variable].append(step)
        self.early_reads: dict[Step, set[_ScalarSlot]] = {}
        """The loads that some path reaches before any store."""
        self._at_end: dict[LabeledBlock | None, set[_ScalarSlot]] = defaultdict(set)
        self._follow(body, set())
        self.read_early = set().union(*self.early_reads.values())
        self.tables = {
            variable: _as_table(variable, contents)
            for variable in self.indexed
            if (variable, None) not in self.read_early and (contents := _constant(stores[variable]))
        }

    def _places(self, variable: Variable, offsets: Iterable[int]) -> list[_ScalarSlot]:
        if variable in self.indexed:
            return [(variable, None)]
        return [(variable, offset) for offset in offsets]

    def _follow(self, body: list[Node], unset: set[_ScalarSlot]) -> set[_ScalarSlot]:
        """Takes the places that may be unset before `body` to those that may be after it."""
        for node in body:
            if isinstance(node, BasicBlock):
                for step in node.steps:
                    self._follow_step(step, unset)
            elif isinstance(node, If):
                unset = self._follow(node.then, set(unset)) | self._follow(node.otherwise, unset)
            elif isinstance(node, Jump):
                self._at_end[node.target] |= unset
                unset = set()
            else:
                unset = self._follow(node.body, unset)
                unset = set() if isinstance(node, Loop) else unset | self._at_end.pop(node, set())
        return unset

    def _follow_step(self, step: Step, unset: set[_ScalarSlot]) -> None:
        if isinstance(step.op, Declare):
            variable = step.op.variable
            unset.update(self._places(variable, (offset for offset, _ in variable.type.leaves)))
        elif access := _own_access(step):
            places = self._places(access.variable, access.offsets)
            if isinstance(step.op, Load):
                if early := unset.intersection(places):
                    self.early_reads[step] = early
            elif access.variable not in self.indexed or _is_whole(access):
                unset.difference_update(places)

    def _register(self, place: _ScalarSlot, dtype: Dtype) -> Operand:
        if place not in self.registers:
            self.registers[place] = self.shader.register(dtype)
        return self.registers[place]

    def rewrite(self, step: Step) -> Iterator[Step]:
        if isinstance(step.op, Declare):
            yield from self._declare(step, step.op.variable)
        elif (access := _own_access(step)) is None:
            yield step
        elif access.variable in self.tables:
            if isinstance(step.op, Load):
                table = replace(access, variable=self.tables[access.variable])
                yield Step(step.results, Load(table), step.operands, step.line)
        elif access.variable in self.indexed:
            yield step
        elif isinstance(step.op, Store):
            for offset, value in zip(access.offsets, step.operands, strict=True):
                register = self._register((access.variable, offset), access.dtype)
                yield Step((register,), COPY, (value,), step.line)
        else:
            yield from self._load(step, access)

    def _declare(self, step: Step, variable: Variable) -> Iterator[Step]:
        if (variable, None) in self.read_early:
            yield step
        elif variable not in self.indexed:
            for offset, dtype in variable.type.leaves:
                if (variable, offset) in self.read_early:
                    register = self._register((variable, offset), stored_as(dtype))
                    yield Step((register,), COPY, (Operand(register.dtype),), step.line)

    def _load(self, step: Step, access: MemoryPath) -> Iterator[Step]:
        variable, early = access.variable, self.early_reads.get(step, ())
        for offset, result in zip(access.offsets, step.results, strict=True):
            register = self._register((variable, offset), access.dtype)
            if (variable, offset) in early:
                size = access.dtype.itemsize * (access.length or 1)
                name = variable.spell(variable.type.path_to(offset, size))
                read = ReadRegister(f"`{name}`", access.name)
                yield Step((result,), read, (register,), step.line)
            else:
                yield Step((result,), COPY, (register,), step.line)


def _as_table(variable: Variable, contents: bytes) -> Variable:
    copied = variable.name in ("", "indexable")  # by the compiler, to index it
    name = "(constant)" if copied else variable.name
    return replace(variable, name=name, space="table", contents=contents)


def _constant(stores: list[Step]) -> bytes | None:
    """The bytes of a variable, if every store writes the same constant to the whole of it."""
    found = set()
    for step in stores:
        access = _own_access(step)
        assert access is not None
        if not _is_whole(access) or any(x.key or x.value is None for x in step.operands):
            return None
        contents = bytearray(access.variable.type.size)
        for offset, operand in zip(access.offsets, step.operands, strict=True):
            data = operand.value.tobytes() * (access.length or 1)
            contents[offset : offset + len(data)] = data
        found.add(bytes(contents))
    return found.pop() if len(found) == 1 else None
