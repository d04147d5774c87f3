"""GLSL from GLSL: the author's preprocessed text with OpenGL's layouts, where that is enough."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from shaderkit.compile.back.glsl_repairs import MESA_KEYWORDS, unused_name
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.edits import Edit, edited
from shaderkit.compile.front import glsl
from shaderkit.compile.lower import bindings
from shaderkit.compile.preprocess.lexer import CodeTokens, directives
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.layout import is_natural, layout_of

_REPLACED = ("set", "binding", "push_constant", "std140", "std430", "scalar", "shared", "packed")
"""The layout qualifiers of a block that OpenGL gets anew. All others stay."""
_code = lru_cache(maxsize=1)(CodeTokens)


def is_candidate(context: LoweringContext) -> bool:
    """Whether OpenGL can declare every buffer as the source does."""
    editor = context.editor
    if context.program.staged.language != "glsl" or reflect.needs(editor) - {"subgroups", "f64"}:
        return False
    # glslang gathers loose uniforms and atomic counters into blocks that the text does not have.
    if any(editor.name(buffer.block).startswith("gl_") for buffer in reflect.buffers(editor)):
        return False
    is_declarable = all(
        len(aliases) == 1
        and is_natural(layout_of(editor, first.block), uniform=first.kind != "storage")
        for _, aliases in context.parts()
        for first in aliases[:1]
    )
    if not is_declarable:
        return False
    code = _code(glsl.preprocessed(context.program.staged))
    if not MESA_KEYWORDS.isdisjoint(code.words):
        return False
    # Mesa lets a default `row_major` beat a block's own layout, and refuses some uses of `align`.
    layouts = (code.words[at : code.closer(at + 1)] for at in code.find("layout", "("))
    return not any(word.lower() in ("row_major", "align") for each in layouts for word in each)


def edit(context: LoweringContext) -> str:
    """The result may still use what only Vulkan has: it drops the extensions, so glslang tells."""
    editor = context.editor
    text = glsl.preprocessed(context.program.staged)
    found = list(directives(text, wgsl=False))
    enabled = (rest.partition(":")[0].strip() for _, key, rest in found if key == "extension")
    has_subgroups = "subgroups" in reflect.uses(editor)
    extensions = [e for e in enabled if has_subgroups and e.startswith("GL_KHR_shader_subgroup_")]
    for buffer in reflect.buffers(editor):
        if buffer.kind == "push":
            graph.move(editor, buffer.variable, "Uniform")
    bindings.assign_indices(context, apart=True)
    code = _code(text)
    hints = [Edit(*code.span(at, code.closer(at)), "") for at in code.find("[", "[")]
    text = edited(text, [*hints, *(Edit(line.start, line.end + 1, "") for line, _, _ in found)])
    text = edited(text, _declarations(context, _code(text)))
    rows = groupby(text.strip().split("\n"), key=lambda row: not row.strip())
    lines = [row for is_empty, group in rows for row in ([""] if is_empty else group)]
    sizes = zip("xyz", context.entry_points[0].workgroup_size, strict=True)
    header = [
        "#version 450",
        *(f"#extension {name} : require" for name in dict.fromkeys(extensions)),
        f"layout({', '.join(f'local_size_{axis} = {size}' for axis, size in sizes)}) in;",
    ]
    return "\n".join([*header, "", *lines, ""])


def _declarations(context: LoweringContext, code: CodeTokens) -> Iterator[Edit]:
    editor = context.editor
    blocks = {(editor.name(b.block), b.kind == "storage"): b for b in reflect.buffers(editor)}
    taken = set(code.words)
    for first, last in code.declarations:
        layout, words, stop = _head(code, first, last)
        is_storage = "buffer" in words
        if code.has(stop, "{") and (is_storage or "uniform" in words):
            buffer = blocks.get((words[-1], is_storage))
            if buffer is None or buffer.address is None:
                continue
            if not is_storage and (words[-1], True) in blocks:  # OpenGL's linker wants them apart
                words[-1] = unused_name(f"{words[-1]}_uniform", taken)
            # Its layout is the natural one, whichever rule led to it.
            new = ["std430" if is_storage else "std140", f"binding = {buffer.address[1]}"]
            kept = [text for name, text in layout if name not in _REPLACED]
            head = f"layout({', '.join(new + kept)}) {' '.join(words)}"
            yield Edit(*code.span(first, stop - 1), head)
        elif words == ["in"] and all(name.startswith("local_size") for name, _ in layout):
            yield Edit(*code.span(first, last), "")
        elif any(name == "constant_id" for name, _ in layout):
            value = _given_value(context, words[-1]) or code.spelled(stop + 1, last - 1)
            yield Edit(*code.span(first, last), f"{' '.join(words)} = {value};")


def _head(code: CodeTokens, first: int, last: int) -> tuple[list[tuple[str, str]], list[str], int]:
    """A declaration's layout qualifiers by name and text, its other first words, and their end."""
    layout, words, index = [], [], first
    while index < last and code.words[index].isidentifier():
        if not code.has(index, "layout", "("):
            words.append(code.words[index])
            index += 1
            continue
        closer = code.closer(index + 1)
        start = index = index + 2
        while index <= closer:
            if index == closer or code.has(index, ","):
                layout.append((code.words[start].lower(), code.spelled(start, index - 1)))
                start = index + 1
            index = (code.closer(index) if code.has(index, "(") else index) + 1
    return layout, words, index


def _given_value(context: LoweringContext, name: str) -> str | None:
    for constant in context.program.constants:
        if constant.name == name and constant.id in context.editor.specialization:
            suffix = {"uint32": "u", "float64": "lf"}.get(constant.dtype, "")
            return f"{str(constant.value).lower()}{suffix}"
    return None
