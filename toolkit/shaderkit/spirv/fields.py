"""Which fields of its buffers an entry point reads, and which of them become device addresses.

A field is followed through whatever only moves it: variables, calls, structs. Order is ignored, so
the answer may hold too many fields, but never too few.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from shaderkit.spirv import graph
from shaderkit.spirv.constants import known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import Path, layout_of
from shaderkit.spirv.module import Id, Instruction
from shaderkit.spirv.reflect import BufferVariable

FieldBytes = tuple[Id, int, int]
"""A buffer's variable, the first of some bytes in its block, and their end."""

_PHYSICAL = "PhysicalStorageBuffer"
_CHAINS = ("AccessChain", "InBoundsAccessChain", "PtrAccessChain")
_MOVES = ("CopyObject", "CopyLogical", "Phi")
_KEEP_ADDRESS = {
    *("IAdd", "ISub", "IAddCarry", "ISubBorrow", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    *("Bitcast", "ConvertUToPtr", "ConvertPtrToU", "UConvert", "SConvert", "Select", "ExtInst"),
    *("ShiftLeftLogical", "ShiftRightLogical", "VectorShuffle", "CompositeInsert"),
}
_ENDLESS = 1 << 53
_DEEPEST = 8


class _Part(NamedTuple):
    """A value, or what a pointer leads to, holds at `inside` what lies at `path` in a block."""

    variable: Id
    """0 for memory behind a device address."""
    path: Path = ()
    inside: Path = ()
    computed: bool = False
    """Set once arithmetic has changed it, so that only its use as an address is of interest."""

    def indexed(self, indices: Iterable[int | None]) -> "_Part | None":
        part = self
        for index in indices:
            if part.inside:
                if None not in (index, part.inside[0]) and index != part.inside[0]:
                    return None
                part = part._replace(inside=part.inside[1:])
            elif not part.computed and len(part.path) < _DEEPEST:
                part = part._replace(path=(*part.path, index))
        return part

    def within(self, indices: Path) -> "_Part":
        return self._replace(inside=(*indices, *self.inside)[:_DEEPEST])


@dataclass
class FieldUses:
    reads: set[FieldBytes] = field(default_factory=set)
    address_sources: set[frozenset[FieldBytes]] = field(default_factory=set)
    """For each address that is followed, the fields from which it may stem."""


def is_address(editor: Editor, type: Id) -> bool:
    return bool(type) and editor[type].op == "TypePointer" and editor[type].args[0] == _PHYSICAL


def field_uses(editor: Editor, function: Id, buffers: Iterable[BufferVariable]) -> FieldUses:
    blocks = {buffer.variable: buffer for buffer in buffers}
    flow = _FieldFlow(editor, function)
    flow.spread(blocks)
    layouts = {variable: layout_of(editor, buffer.block) for variable, buffer in blocks.items()}

    def bytes_of(part: _Part) -> FieldBytes:
        layout, start = layouts[part.variable], 0
        for index in part.path[blocks[part.variable].length is not None :]:
            if index is not None and layout.members:
                start, layout = start + layout.members[index].offset, layout.members[index].layout
            elif index is not None and layout.element and layout.kind == "array":
                start, layout = start + index * layout.stride, layout.element
            else:
                break
        while layout.members and not layout.members[-1].layout.size:
            layout = layout.members[-1].layout  # a runtime-sized array
        return part.variable, start, start + (layout.size or _ENDLESS)

    return FieldUses(
        {bytes_of(part) for part in flow.read if part.variable},
        {
            frozenset(map(bytes_of, parts))
            for parts in flow.followed.values()
            if all(part.variable for part in parts)
        },
    )


class _FieldFlow:
    def __init__(self, editor: Editor, function: Id) -> None:
        self._editor = editor
        self.read: set[_Part] = set()
        self.followed: dict[object, set[_Part]] = defaultdict(set)
        self._has_addresses = any(_PHYSICAL in inst.args for inst in editor.module.globals)
        functions = graph.reachable(editor.module, function)
        self._parameters = {
            f.id: [p.id for p in f.parameters if p.op == "FunctionParameter"] for f in functions
        }
        self._uses: dict[Id, list[tuple[Instruction, int, Id]]] = defaultdict(list)
        for each in functions:
            for inst in each.instructions():
                for position, operand in enumerate(inst.args):
                    if isinstance(operand, Id):
                        self._uses[operand].append((inst, position, each.id))

    def spread(self, variables: Iterable[Id]) -> None:
        pending = [(variable, _Part(variable)) for variable in variables]
        if self._has_addresses:
            loads = (i for i in graph.body(self._editor.module) if i.op == "Load")
            pending += [
                (inst.id, _Part(Id(0), computed=True))
                for inst in loads
                if self._holds_address(inst.args[0])
            ]
        seen = set(pending)
        while pending:
            holder, part = pending.pop()
            for inst, position, function in self._uses.get(holder, ()):
                for result, moved in self._step(inst, position, function, part):
                    if moved and (result, moved) not in seen:
                        seen.add((result, moved))
                        pending.append((result, moved))

    def _holds_address(self, value: Id) -> bool:
        return self._has_addresses and is_address(self._editor, self._editor[value].type)

    def _known(self, indices: Iterable[Id]) -> Path:
        return tuple(known(self._editor, index) for index in indices)

    def _step(
        self, inst: Instruction, position: int, function: Id, part: _Part
    ) -> Iterator[tuple[Id, _Part | None]]:
        """Where one use takes it."""
        op, editor = inst.op, self._editor
        if op == "FunctionCall":  # a function's id stands for what it returns
            yield self._parameters[inst.args[0]][position - 1] if position else inst.id, part
        elif op == "ReturnValue":
            yield function, part
        elif op in _MOVES:
            yield inst.id, part
        elif position == 0 and self._holds_address(inst.args[0]):
            self._use(part)
            if op in _CHAINS or op in _KEEP_ADDRESS:
                yield inst.id, part._replace(computed=True)
            elif graph.is_access(inst) or op.startswith("Cooperative"):
                self.followed[inst].add(part)
            elif op == "CompositeConstruct":
                yield inst.id, part.within((0,))
            if not part.computed:  # declared as a pointer, so that no other field can stand in
                self.followed[part].add(part)
        elif op in _CHAINS[:2] and position == 0:
            yield inst.id, part.indexed(self._known(inst.args[1:]))
        elif op == "Load":
            yield inst.id, part
        elif op == "CompositeExtract":
            yield inst.id, part.indexed(inst.args[1:])
        elif op == "CompositeConstruct" and editor[inst.type].op != "TypeVector":
            yield inst.id, part.within((position,))
        elif op == "ArrayLength":
            self._use(part.indexed(inst.args[1:]))
        elif op == "Store" and position == 1:
            target = graph.trace(editor, inst.args[0])
            root = editor[target.root]
            if root.op != "Variable" or root.args[0] not in ("Function", "Private"):
                self._use(part)
                if self._has_addresses:  # it may come back from any memory that it went to
                    yield from self._stored_elsewhere(root, part)
            else:
                yield target.root, part.within(self._known(target.indices))
        elif op != "Store":
            self._use(part)
            if self._has_addresses and (op in _KEEP_ADDRESS or op == "CompositeConstruct"):
                yield inst.id, part._replace(inside=(), computed=True)

    def _stored_elsewhere(self, root: Instruction, part: _Part) -> Iterator[tuple[Id, _Part]]:
        """In workgroup memory, or in a caller's variable."""
        part = part._replace(inside=(), computed=True)
        if root.op == "Variable" and root.args[0] == "Workgroup":
            yield root.id, part
        for function, parameters in self._parameters.items():
            for call, _, _ in self._uses[function] if root.id in parameters else ():
                if call.op == "FunctionCall":
                    argument = call.args[1 + parameters.index(root.id)]
                    yield graph.trace(self._editor, argument).root, part

    def _use(self, part: _Part | None) -> None:
        if part and not part.computed:
            self.read.add(part)
