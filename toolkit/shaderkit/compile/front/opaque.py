"""Refuses what is no buffer: textures, typed buffers, samplers, ray tracing and nested arrays."""

import re

from shaderkit.compile.preprocess.lexer import logical_lines
from shaderkit.compile.program import unsupported
from shaderkit.compile.staging import StagedSources
from shaderkit.errors import UnsupportedError
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction, Location

_TEXTURES = "textures and images"
_OUT_OF_SCOPE = {
    "TypeImage": _TEXTURES,
    "TypeSampler": _TEXTURES,
    "TypeAccelerationStructureKHR": "ray tracing",
    "TypeRayQueryKHR": "ray tracing",
}
_TYPED = "typed buffers"
_INSTEAD = {"glsl": "a `buffer` block", "spirv": "a storage buffer"}


def refuse_opaque_types(editor: Editor, staged: StagedSources) -> None:
    tainted: dict[Id, str] = {}
    for inst in editor.module.globals:
        if inst.op in _OUT_OF_SCOPE:
            tainted[inst.id] = _TYPED if "Buffer" in inst.args else _OUT_OF_SCOPE[inst.op]
        for used in tainted.keys() & set(inst.used_ids()):
            tainted[inst.id] = tainted[used]
    uses = [
        (inst, used)
        for inst in (graph.body(editor.module) if tainted else ())
        for used in (*inst.used_ids(), inst.id)
        if used in tainted
    ]
    for inst, used in sorted(uses, key=lambda use: editor[use[1]].op != "Variable"):
        raise _refusal(editor, staged, inst, used, tainted[used])


def refuse_nested_arrays(editor: Editor, staged: StagedSources) -> None:
    """Of buffers, which OpenGL alone allows."""
    for buffer in reflect.buffers(editor):
        if buffer.length is None or editor.part(editor.pointee(buffer.variable)) == buffer.block:
            continue
        name = editor.name(buffer.variable)
        declared = _first(staged, rf"\b{re.escape(name)}(\s*\[[^]]*\]){{2,}}") if name else None
        text, place = declared or (name or f"binding {buffer.address}", None)
        raise unsupported(f"`{text}` is an array of arrays of buffers: use one dimension", place)


def _refusal(
    editor: Editor, staged: StagedSources, use: Instruction, variable: Id, what: str
) -> UnsupportedError:
    name = editor.name(variable).rpartition(".")[2]
    text, place = _declaration(staged, name) or (name, use.location)
    advice = "kernels work on buffers alone"
    if what == _TYPED:
        advice = (
            f"use {_INSTEAD.get(staged.language, 'a `StructuredBuffer` or `RWStructuredBuffer`')}"
        )
    subject = f"`{text}`" if text else "it"
    return unsupported(f"{subject} needs {what}, which shaderkit does not support: {advice}", place)


def _declaration(staged: StagedSources, name: str) -> tuple[str, Location] | None:
    """Its type and name as the author wrote them."""
    opaque = r"(?i:texture|image|sampler|buffer|acceleration|ray_?query)"
    typed = rf"\b\w*{opaque}\w*\s*(?:<[^;{{}}()]*?>)?"
    named = rf"\b{re.escape(name)}\b"
    pattern = (
        rf"\bvar\s+{named}\s*:\s*[^;=]*" if staged.language == "wgsl" else rf"{typed}\s*{named}"
    )
    return _first(staged, pattern) if name else None


def _first(staged: StagedSources, pattern: str) -> tuple[str, Location] | None:
    for file in staged.paths if staged.language != "spirv" else ():
        for line in logical_lines(staged.text(file), wgsl=staged.language == "wgsl"):
            if found := re.search(pattern, line.code):
                return " ".join(found[0].split()), Location(file, line.number)
    return None
