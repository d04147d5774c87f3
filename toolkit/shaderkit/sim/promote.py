"""Takes an invocation's own variables out of memory where it can.

One that is only indexed by constants becomes registers. An array that only ever holds one constant
becomes a table that all invocations share.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from shaderkit.sim.access import Access, Blame, Forget, Load, Store
from shaderkit.sim.builder import Builder
from shaderkit.sim.ir import Block, Code, If, Jump, Loop, Node, Scalar, Step, copy, steps_in, walk
from shaderkit.sim.types import Variable, stored_as
from shaderkit.sim.values import Undefined, unwritten

Place = tuple[Variable, int | None]
"""A scalar of a variable by its offset, or with `None` the whole of one that stays in memory."""


def promote(body: list[Node], builder: Builder) -> None:
    promotion = _Promotion(body, builder)
    for node in walk(body):
        if isinstance(node, Code):
            node.steps = [new for step in node.steps for new in promotion.rewrite(step)]


def _own_access(step: Step) -> Access | None:
    action = step.action
    if isinstance(action, Load | Store) and action.access.variable.space == "private":
        return action.access
    return None


def _is_whole(access: Access) -> bool:
    return not access.axes and len(access.offsets) == len(access.variable.type.leaves)


class _Promotion:
    def __init__(self, body: list[Node], builder: Builder) -> None:
        self.builder = builder
        self.registers: dict[Place, Scalar] = {}
        self.indexed: set[Variable] = set()
        stores: dict[Variable, list[Step]] = defaultdict(list)
        for step in steps_in(body):
            if access := _own_access(step):
                if access.axes:
                    self.indexed.add(access.variable)
                if isinstance(step.action, Store):
                    stores[access.variable].append(step)
        self.early_reads: dict[Step, set[Place]] = {}
        """The loads that some path reaches before any store."""
        self._at_end: dict[Block | None, set[Place]] = defaultdict(set)
        self._follow(body, set())
        self.read_early = set().union(*self.early_reads.values())
        self.tables = {
            variable: _as_table(variable, contents)
            for variable in self.indexed
            if (variable, None) not in self.read_early and (contents := _constant(stores[variable]))
        }

    def _places(self, variable: Variable, offsets: Any) -> list[Place]:
        if variable in self.indexed:
            return [(variable, None)]
        return [(variable, offset) for offset in offsets]

    def _follow(self, body: list[Node], unset: set[Place]) -> set[Place]:
        """Takes the places that may be unset before `body` to those that may be after it."""
        for node in body:
            if isinstance(node, Code):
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

    def _follow_step(self, step: Step, unset: set[Place]) -> None:
        if isinstance(step.action, Forget):
            variable = step.action.variable
            unset.update(self._places(variable, (offset for offset, _ in variable.type.leaves)))
        elif access := _own_access(step):
            places = self._places(access.variable, access.offsets)
            if isinstance(step.action, Load):
                if early := unset.intersection(places):
                    self.early_reads[step] = early
            elif access.variable not in self.indexed or _is_whole(access):
                unset.difference_update(places)

    def _register(self, place: Place, dtype: Any) -> Scalar:
        if place not in self.registers:
            self.registers[place] = self.builder.register(dtype)
        return self.registers[place]

    def rewrite(self, step: Step) -> Iterator[Step]:
        if isinstance(step.action, Forget):
            yield from self._forget(step, step.action.variable)
        elif (access := _own_access(step)) is None:
            yield step
        elif access.variable in self.tables:
            if isinstance(step.action, Load):
                table = replace(access, variable=self.tables[access.variable])
                yield Step(step.results, Load(table), step.operands)
        elif access.variable in self.indexed:
            yield step
        elif isinstance(step.action, Store):
            for offset, value in zip(access.offsets, step.operands, strict=True):
                register = self._register((access.variable, offset), access.dtype)
                yield Step((register,), copy, (value,))
        else:
            yield from self._load(step, access)

    def _forget(self, step: Step, variable: Variable) -> Iterator[Step]:
        if (variable, None) in self.read_early:
            yield step
        elif variable not in self.indexed:
            for offset, dtype in variable.type.leaves:
                if (variable, offset) in self.read_early:
                    register = self._register((variable, offset), stored_as(dtype))
                    nothing = Scalar(register.dtype, value=unwritten(register.dtype))
                    yield Step((register,), copy, (nothing,))

    def _load(self, step: Step, access: Access) -> Iterator[Step]:
        variable, early = access.variable, self.early_reads.get(step, ())
        for offset, result in zip(access.offsets, step.results, strict=True):
            register = self._register((variable, offset), access.dtype)
            if (variable, offset) in early:
                name = variable.spell(variable.type.path_to(offset, access.dtype.itemsize))
                yield Step((result,), Blame(f"`{name}`", access.location, access.name), (register,))
            else:
                yield Step((result,), copy, (register,))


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
        if not _is_whole(access) or any(x.key or type(x.value) is Undefined for x in step.operands):
            return None
        contents = bytearray(access.variable.type.size)
        for offset, operand in zip(access.offsets, step.operands, strict=True):
            contents[offset : offset + access.dtype.itemsize] = operand.value.tobytes()
        found.add(bytes(contents))
    return found.pop() if len(found) == 1 else None
