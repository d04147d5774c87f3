"""GLSL from GLSL: the author's preprocessed text with OpenGL's layouts, where that is enough."""

import re

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.front import glsl
from shaderkit.compile.lower import bindings
from shaderkit.compile.text import scan
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.layout import is_natural, layout_of
from shaderkit.spirv.reflect import BufferVariable

_DIRECTIVE = re.compile(r"^[ \t]*#.*\n", re.MULTILINE)
_SUBGROUP_EXTENSION = re.compile(r"#\s*extension (GL_KHR_shader_subgroup_\w+)")
_QUALIFIERS = (
    r"(?:(?:readonly|writeonly|coherent|volatile|restrict|[a-z]+p)\s+|layout\s*\([^{};]*?\)\s*)*"
)
_BLOCK = re.compile(rf"\b({_QUALIFIERS})\b(buffer|uniform)\s+({_QUALIFIERS})(\w+)(?=\s*\{{)")
_LAYOUT = re.compile(r"\blayout\s*(?=\()")
_LOCAL_SIZE = re.compile(r"\blayout\s*\(\s*local_size[^;]*\)\s*in\s*;")
_CONSTANT = re.compile(r"\blayout\s*\(\s*constant_id\b[^;]*?\)\s*const\s+(\w+)\s+(\w+)\s*=[^;]*;")
_HINT = re.compile(r"\[\s*\[[^\]]*\]\s*\] ?")


def is_candidate(context: LoweringContext) -> bool:
    """Whether OpenGL can declare every buffer as the source does."""
    editor = context.editor
    if context.program.staged.language != "glsl" or reflect.needs(editor) - {"subgroups", "f64"}:
        return False
    # glslang gathers loose uniforms and atomic counters into blocks that the text does not have.
    if any(editor.name(buffer.block).startswith("gl_") for buffer in reflect.buffers(editor)):
        return False
    return all(
        len(aliases) == 1
        and is_natural(layout_of(editor, first.block), uniform=first.kind != "storage")
        for _, aliases in context.parts()
        for first in aliases[:1]
    )


def edit(context: LoweringContext) -> str:
    """The result may still use what only Vulkan has: it drops the extensions, so glslang tells."""
    editor = context.editor
    text = glsl.preprocessed(context.program.staged)
    extensions = _SUBGROUP_EXTENSION.findall(text) if "subgroups" in reflect.uses(editor) else []
    for buffer in reflect.buffers(editor):
        if buffer.kind == "push":
            graph.move(editor, buffer.variable, "Uniform")
    bindings.assign_indices(context, apart=True)
    blocks = {(editor.name(b.block), b.kind == "storage"): b for b in reflect.buffers(editor)}
    text = _HINT.sub("", _LOCAL_SIZE.sub("", _DIRECTIVE.sub("", text)))
    text = _BLOCK.sub(
        lambda found: _block(found, blocks.get((found[4], found[2] == "buffer"))), text
    )
    text = _CONSTANT.sub(lambda found: _constant(context, found), text)
    sizes = zip("xyz", context.entry_points[0].workgroup_size, strict=True)
    header = [
        "#version 450",
        *(f"#extension {name} : require" for name in dict.fromkeys(extensions)),
        f"layout({', '.join(f'local_size_{axis} = {size}' for axis, size in sizes)}) in;",
    ]
    return "\n".join([*header, "", re.sub(r"\n\s*\n", "\n\n", text).strip(), ""])


def _block(found: re.Match[str], buffer: BufferVariable | None) -> str:
    if buffer is None or buffer.address is None:
        return found[0]
    qualifiers = found[1] + found[3]
    layouts = [
        (m.start(), scan.closing(qualifiers, m.end()), "") for m in _LAYOUT.finditer(qualifiers)
    ]
    # Its layout is the natural one, whichever rule led to it.
    packing = "std430" if buffer.kind == "storage" else "std140"
    words = [*scan.edited(qualifiers, layouts).split(), found[2], found[4]]
    return f"layout({packing}, binding = {buffer.address[1]}) {' '.join(words)}"


def _constant(context: LoweringContext, found: re.Match[str]) -> str:
    type_name, name = found[1], found[2]
    given = context.editor.specialization
    for constant in context.program.constants:
        if constant.name == name and constant.id in given:
            suffix = {"uint32": "u", "float64": "lf"}.get(constant.dtype, "")
            return f"const {type_name} {name} = {str(constant.value).lower()}{suffix};"
    return found[0][scan.closing(found[0], found[0].index("(")) :].lstrip()
