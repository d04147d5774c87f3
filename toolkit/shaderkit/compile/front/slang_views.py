"""Slang reads a byte address buffer through an array of the type that is asked for.

It works out the index as if that array were packed, but lays it out by std430. So `Load3(12)`
reads from byte 16.
"""

from collections.abc import Iterable
from dataclasses import replace

from shaderkit.compile.preprocess.lexer import CodeTokens
from shaderkit.compile.program import unsupported
from shaderkit.compile.staging import StagedSources
from shaderkit.model.artifact import Layout
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.constants import count, known
from shaderkit.spirv.editor import U32, Editor
from shaderkit.spirv.layout import layout_of, round_up, transposed
from shaderkit.spirv.module import Id, Instruction
from shaderkit.spirv.reflect import BufferVariable

_Steps = list[tuple[int | Value, int]]
"""An offset in bytes, as a sum of indices times strides."""


def byte_addressed(
    editor: Editor, buffers: list[BufferVariable], reflected: Editor, staged: StagedSources
) -> list[BufferVariable]:
    """They look like structured buffers, except in what `-fspv-reflect` adds."""
    hints = {
        inst.args[0]: "byteaddressbuffer" in inst.args[2].lower()
        for inst in reflected.module.decorations
        if inst.args[1] == "UserTypeGOOGLE"
    }
    hinted = {
        (reflected.name(buffer.variable), buffer.address): hints[buffer.variable]
        for buffer in reflect.buffers(reflected)
        if buffer.variable in hints
    }

    def is_one(buffer: BufferVariable) -> bool:
        name = editor.name(buffer.variable)
        hint = hinted.get((name, buffer.address))
        answers = _declarations(staged, name.rpartition(".")[2]) if hint is None else {hint}
        if len(answers) != 1:
            uses = (
                inst for inst in graph.body(editor.module) if buffer.variable in inst.used_ids()
            )
            if use := next(uses, None):
                message = f"cannot tell whether {name} is a byte address buffer; make it a global"
                raise unsupported(message, use.location)
        return answers == {True}

    return list(filter(is_one, buffers))


def _declarations(staged: StagedSources, name: str) -> set[bool]:
    """Whether each declares a byte address buffer. Members and parameters get no hint."""
    answers = set()
    for file in staged.files:
        words, type = CodeTokens(staged.text(file)).words, ""
        for index, word in enumerate(words):
            if word.endswith(("ByteAddressBuffer", "StructuredBuffer")) or word in ";{}()":
                type = word
            is_named = word == name or (word == type and words[index - 2 : index] == [name, ":"])
            if is_named and type.endswith("Buffer"):
                answers.add("ByteAddress" in type)
    return answers


def padded(editor: Editor) -> list[BufferVariable]:
    layouts = {
        b: layout_of(editor, b.block) for b in reflect.buffers(editor) if b.kind == "storage"
    }
    return [buffer for buffer, layout in layouts.items() if _packed(layout) != layout]


def _packed(layout: Layout) -> Layout:
    if layout.kind == "struct":
        members, end = [], 0
        for member in layout.members:
            inner = _packed(member.layout)
            members.append(replace(member, layout=inner, offset=round_up(end, _alignment(inner))))
            end = members[-1].offset + inner.size
        return replace(layout, size=end, members=tuple(members))
    if layout.element is None:
        return layout
    if layout.stride < layout.element.stride:
        return transposed(_packed(transposed(layout)))
    element = _packed(layout.element)
    stride = round_up(element.size, _alignment(element))
    return replace(layout, size=stride * (layout.count or 0), element=element, stride=stride)


def _alignment(layout: Layout) -> int:
    parts = [layout.element] if layout.element else [member.layout for member in layout.members]
    return max(map(_alignment, parts), default=max(layout.size, 1))


def split(editor: Editor, views: Iterable[BufferVariable]) -> None:
    """Replaces each by an array of scalars for each type of scalar in it."""
    replaced = {view.variable: _ScalarViews(editor, view) for view in views}

    def rule(code: Code, inst: Instruction) -> Value | None:
        if inst.op in graph.CHAINS:
            return None
        accesses = [graph.trace(editor, used) for used in inst.used_ids()]
        access = next((each for each in accesses if each.root in replaced), None)
        if access is None:
            return None
        if inst.op not in ("Load", "Store"):
            raise unsupported("Slang misplaces this access to a byte address buffer", inst.location)
        return replaced[access.root].perform(code, inst, access.indices)

    rewrite(editor, rule)
    graph.prune(editor, keep=[inst.id for inst in editor.module.globals if inst.id not in replaced])


class _ScalarViews:
    def __init__(self, editor: Editor, view: BufferVariable) -> None:
        self._editor, self._view = editor, view
        self._variables: dict[Id, Id] = {}

    def perform(self, code: Code, inst: Instruction, indices: tuple[Id, ...]) -> Value:
        editor, depth = self._editor, int(self._view.length is not None)
        descriptor = [code[index] for index in indices[:depth]]

        def access(type: Id, layout: Layout, steps: _Steps, value: Value | None) -> Value:
            if layout.kind != "scalar":
                parts = [
                    access(*self._part(type, layout, steps, i), value and value.part(i))
                    for i in range(count(editor, type))
                ]
                return code.nothing if value else code.op("CompositeConstruct", type, *parts)
            index = code.uint(sum(i * n for i, n in steps if isinstance(i, int)) // layout.size)
            for step, stride in steps:
                if isinstance(step, Value):
                    number = step.viewed("uint").convert("UConvert", U32)
                    index = number * (stride // layout.size) + index
            pointer = code.chain(self._variable(type), [*descriptor, code.uint(0), index])
            if "NonUniform" in editor.decorations(inst.args[0]):
                editor.decorate(pointer, "NonUniform")
            return code.repeat(inst, pointer, *([value] if value else []), type=type)

        steps: _Steps = []
        place = self._view.block, _packed(layout_of(editor, self._view.block)), steps
        for index in indices[depth:]:
            fixed = known(editor, index)
            place = self._part(*place, code[index] if fixed is None else fixed)
        return access(*place, code[inst.args[1]] if inst.op == "Store" else None)

    def _part(
        self, type: Id, layout: Layout, steps: _Steps, index: int | Value
    ) -> tuple[Id, Layout, _Steps]:
        if layout.element:
            return self._editor.part(type), layout.element, [*steps, (index, layout.stride)]
        assert isinstance(index, int)
        member = layout.members[index]
        return self._editor.part(type, index), member.layout, [*steps, (1, member.offset)]

    def _variable(self, scalar: Id) -> Id:
        editor, view = self._editor, self._view
        if scalar not in self._variables:
            array = editor.declare("TypeRuntimeArray", scalar)
            editor.decorate(array, "ArrayStride", layout_of(editor, scalar).size)
            type = self._like(view.block, editor.declare("TypeStruct", array))
            editor.decorate(type, "Offset", 0, member=0)
            if view.length is not None:
                buffers = editor[editor.pointee(view.variable)]
                type = editor.declare(buffers.op, type, *buffers.args[1:])
            variable = editor.variable(editor[view.variable].args[0], type, "")
            self._variables[scalar] = self._like(view.variable, variable)
        return self._variables[scalar]

    def _like(self, old: Id, new: Id) -> Id:
        self._editor.set_name(self._editor.name(old), new)
        for kind, operands in self._editor.decorations(old).items():
            self._editor.decorate(new, kind, *operands)
        return new
