"""Buffers as their author declared them: their names, and layouts without compilers' wrappers."""

import re
from dataclasses import replace

from shaderkit.compile.program import Program
from shaderkit.model.artifact import Layout, Member, Resource
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import ARRAYS, layout_of, least_size, matrix, transposed
from shaderkit.spirv.module import Id, Module
from shaderkit.spirv.reflect import BufferVariable

_NAGA_GENERATOR, _SLANG_GENERATOR = 28, 40
_GLSLANG_LOOSE = "gl_DefaultUniformBlock"
_SLANG_LOOSE = ("globalParams", "entryPointParams")
_SLANG_BUFFERS = re.compile(r"\w*(Structured|ByteAddress)Buffer\w*")


def is_nagas(module: Module) -> bool:
    return _NAGA_GENERATOR in (module.generator, module.generator >> 16)


def _is_slangs(module: Module) -> bool:
    return module.generator >> 16 == _SLANG_GENERATOR


def is_loose(editor: Editor, buffer: BufferVariable) -> bool:
    if _is_slangs(editor.module):
        return editor.name(buffer.variable) in _SLANG_LOOSE
    return editor.name(buffer.block) == _GLSLANG_LOOSE and not is_nagas(editor.module)


def resource_of(program: Program, aliases: list[BufferVariable]) -> Resource:
    """Its slots are left to the back end."""
    editor, first = program.editor, aliases[0]
    layouts = [_declared_layout(program, buffer) for buffer in aliases]
    names = [name for buffer in aliases for name in _names(program, buffer)]
    loose = is_loose(editor, first)
    return Resource(
        names=tuple(dict.fromkeys(filter(None, names))),
        kind=first.kind,
        address=None if loose else first.address,
        layout=max(layouts, key=least_size),
        slots=(),
        writable=any(buffer.writable for buffer in aliases),
        length=first.length,
        loose=loose,
        min_size=program.min_sizes.get(first.variable, 0),
    )


def _names(program: Program, buffer: BufferVariable) -> list[str]:
    editor = program.editor
    name = editor.name(buffer.variable)
    if _is_slangs(editor.module):
        return [name.removeprefix("entryPointParams."), name]
    if is_nagas(editor.module):
        return [name]
    if buffer.kind == "storage" and len(editor[buffer.block].args) == 1:
        return [name, editor.name(buffer.block, 0), editor.name(buffer.block)]
    return [name, editor.name(buffer.block)]


def _declared_layout(program: Program, buffer: BufferVariable) -> Layout:
    editor = program.editor
    layout = _tidied(
        editor, buffer.block, layout_of(editor, buffer.block), _is_slangs(editor.module)
    )
    block_name = editor.name(buffer.block)
    if layout.kind != "struct" or len(layout.members) != 1:
        return layout
    if is_nagas(editor.module):
        is_wrapper = not block_name
    else:
        is_wrapper = _is_slangs(editor.module) and (
            bool(_SLANG_BUFFERS.fullmatch(block_name)) or not editor.name(buffer.block, 0)
        )
    return layout.members[0].layout if is_wrapper else layout


def _tidied(editor: Editor, type: Id, layout: Layout, slang: bool) -> Layout:
    op, name = editor[type].op, editor.name(type)
    if op in ARRAYS and layout.element:
        return replace(layout, element=_tidied(editor, editor.part(type), layout.element, slang))
    if op == "TypeMatrix" and slang:
        return transposed(layout)  # what SPIR-V calls a column is a row in Slang
    if op != "TypeStruct":
        return layout
    members = [
        replace(member, layout=_tidied(editor, member_type, member.layout, slang))
        for member_type, member in zip(editor[type].args, layout.members, strict=True)
    ]
    if slang and name.startswith("_Array_"):
        return members[0].layout
    if slang and name.startswith("_MatrixStorage_"):
        stored = replace(members[0].layout, kind="matrix")
        return stored if "ColMajor" in name else transposed(stored)
    if name.startswith("std140_") and is_nagas(editor.module):
        members = _with_columns_joined(members)
        if name.startswith("std140_mat") and not members[0].name:
            return members[0].layout
    return replace(layout, members=tuple(members))


def _with_columns_joined(members: list[Member]) -> list[Member]:
    """naga splits a uniform matrix with two rows into members `m_col0`, `m_col1` and so on."""
    joined: list[Member] = []
    for member in members:
        column = re.fullmatch(r"(?:(.*)_)?col([123])", member.name)
        name = (column[1] or "") if column else ""
        if column and joined and joined[-1].name in (name, f"{name}_col0".lstrip("_")):
            offset, index = joined[-1].offset, int(column[2])
            stride = (member.offset - offset) // index
            joined[-1] = Member(name, offset, matrix(member.layout, index + 1, stride))
        else:
            joined.append(member)
    return joined
