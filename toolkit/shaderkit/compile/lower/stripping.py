"""Takes out of a module what naga would stop at, and what changes no result."""

from shaderkit.compile.context import LoweringContext
from shaderkit.spirv import reflect
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Instruction

_KEPT_DECORATIONS = (
    *("Block", "Offset", "ArrayStride", "MatrixStride", "ColMajor", "RowMajor", "BuiltIn"),
    *("DescriptorSet", "Binding", "SpecId"),
)


def hints(code: Code, inst: Instruction) -> Value | None:
    """Debug information, and what only advises an optimizer."""
    if inst.op == "ExpectKHR":
        return code[inst.args[0]]
    if inst.op in ("Load", "Store"):
        del inst.args[1 if inst.op == "Load" else 2 :]
    is_debug = inst.op == "ExtInst" and code.editor[inst.args[0]].args[0].startswith("NonSemantic")
    return code.nothing if is_debug or inst.op in ("Nop", "AssumeTrueKHR") else None


def unused_layouts(editor: Editor) -> None:
    """Of types that left their buffer for words: naga would hold local copies to the offsets."""
    types = [buffer.block for buffer in reflect.buffers(editor)]
    for type in types:
        types += [used for used in editor[type].used_ids() if editor[used].op.startswith("Type")]
    module = editor.module
    module.decorations = [
        inst
        for inst in module.decorations
        if inst.args[0] in types or not editor[inst.args[0]].op.startswith("Type")
    ]
    editor.index()


def undefined_values(editor: Editor) -> None:
    def rule(code: Code, inst: Instruction) -> Value | None:
        return code[editor.null(inst.type)] if inst.op == "Undef" else None

    for inst in editor.module.globals:
        inst.op = "ConstantNull" if inst.op == "Undef" else inst.op
    rewrite(editor, rule)


def declarations(context: LoweringContext, *, fences: bool) -> None:
    """naga stops at what it does not know, `writeonly` among it."""
    editor, module = context.editor, context.editor.module
    dropped = [
        f"the execution mode {m.args[1]}"
        for m in module.execution_modes
        if m.args[1] != "LocalSize"
    ]
    if any("NoContraction" in inst.args for inst in module.decorations):
        dropped.append("`precise`")
    target = context.request.target
    context.program.warnings += [f"{target} cannot express {x}" for x in dropped]
    qualifiers = ("NonWritable", "Coherent", "Volatile") if fences else ("NonWritable",)
    wanted = [
        (buffer.variable, qualifier)
        for buffer in reflect.buffers(editor)
        for qualifier in qualifiers
        if buffer.kind == "storage"
        and reflect.has_qualifier(editor, buffer.variable, buffer.block, qualifier)
    ]
    module.execution_modes = [
        mode for mode in module.execution_modes if mode.args[1] == "LocalSize"
    ]
    module.decorations = [
        inst for inst in module.decorations if any(a in _KEPT_DECORATIONS for a in inst.args[1:3])
    ]
    module.imports = [inst for inst in module.imports if not inst.args[0].startswith("NonSemantic")]
    module.sources, module.processes = [], []
    editor.index()
    for variable, qualifier in wanted:
        editor.decorate(variable, qualifier)
