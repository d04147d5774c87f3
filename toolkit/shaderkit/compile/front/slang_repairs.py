"""Mends the SPIR-V that Slang writes for valid sources."""

import re
from collections.abc import Callable
from dataclasses import replace

from shaderkit.compile.front import slang_dialect, slang_statics
from shaderkit.compile.lower import arithmetic, bindings, structurize, words
from shaderkit.compile.staging import StagedSources
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import CompileError
from shaderkit.spirv import binary, graph, reflect
from shaderkit.spirv.code import Code, Value, operation, rewrite
from shaderkit.spirv.constants import known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Instruction, Module


def repaired(module: Module, staged: StagedSources) -> tuple[Module, list[str]]:
    """A valid module, and the names of the repairs that it took."""
    editor, names, is_hlsl = Editor(module), [], staged.language == "hlsl"
    repairs = _REPAIRS | (_DIRECT3D_REPAIRS if slang_dialect.is_emitted(staged) else {})
    if any(_is_misused(editor, inst) for inst in graph.body(module)):
        rewrite(editor, _integer_arithmetic)
        names.append("integer-intrinsics")
    if is_hlsl and any(_may_shift_too_far(editor, inst) for inst in graph.body(module)):
        rewrite(editor, _wrap_shift_count)
        names.append("wrap-shift-counts")
    if is_hlsl and not slang_dialect.is_emitted(staged) and _define_bounds(editor):
        names.append("float-bounds")
    if is_hlsl and slang_statics.zero(editor):
        names.append("zero-statics")
    if is_hlsl and slang_statics.copy_arguments(editor):
        names.append("copy-arguments")
    module = graph.ordered(module) if names else module
    while objection := spirv_tools.objection(binary.write(module)):
        for name, (symptom, repair) in repairs.items():
            if name not in names and re.search(symptom, objection):
                module = graph.ordered(repair(module))
                names.append(name)
                break
        else:
            raise CompileError(f"slang wrote invalid SPIR-V for it: {objection}")
    # WGSL forbids such an alias, and GLSL would make it a copy.
    if any(slang_statics.aliased_arguments(Editor(module))):
        module = graph.ordered(spirv_tools.inlined(module))
        names.append("inline-aliased-arguments")
    return module, names


def for_vulkan_1_1(module: Module) -> Module:
    """As SPIR-V 1.3, unless it needs more."""
    editor = Editor(graph.clone(module))
    editor.module.version = (1, 3)
    rewrite(editor, _copy_or_select_parts)
    rewrite(editor, _select_lanes)
    older = graph.ordered(editor.module)
    return module if spirv_tools.objection(binary.write(older)) else older


def _copy_or_select_parts(code: Code, inst: Instruction) -> Value | None:
    return arithmetic.composites(code, inst) if inst.op in ("CopyLogical", "Select") else None


def _select_lanes(code: Code, inst: Instruction) -> None:
    if inst.op == "Select" and (lanes := code[inst.id].lanes) > code[inst.args[0]].lanes:
        inst.args[0] = code.vector([code[inst.args[0]]] * lanes).id


def _is_misused(editor: Editor, inst: Instruction) -> bool:
    """`abs` takes an unsigned number for a signed one, and `mad` integers for floats."""
    kinds = {"SAbs": ("uint",), "Fma": ("int", "uint")}.get(operation(editor, inst)[0])
    return kinds is not None and Code(editor)[inst.id].scalar.kind in kinds


def _integer_arithmetic(code: Code, inst: Instruction) -> Value | None:
    if not _is_misused(code.editor, inst):
        return None
    first, *others = (code[operand] for operand in operation(code.editor, inst)[1])
    return first * others[0] + others[1] if others else first


def _may_shift_too_far(editor: Editor, inst: Instruction) -> bool:
    if not inst.op.startswith("Shift"):
        return False
    count = known(editor, inst.args[1]) if editor[inst.args[1]].op == "Constant" else None
    return count is None or not 0 <= count < Code(editor)[inst.id].scalar.bits


def _wrap_shift_count(code: Code, inst: Instruction) -> None:
    """HLSL takes it modulo the width."""
    if _may_shift_too_far(code.editor, inst):
        arithmetic.mask_shift_count(code, inst)


def _define_bounds(editor: Editor) -> bool:
    """In HLSL, bounds come in either order, and `min`, `max` and `saturate` drop a NaN."""
    names = {operation(editor, inst)[0] for inst in graph.body(editor.module)}
    if names.isdisjoint(("FMin", "FMax", "FClamp", "SmoothStep")):
        return False
    rewrite(editor, arithmetic.reversed_bounds)
    rewrite(editor, _drop_nan)
    return True


def _drop_nan(code: Code, inst: Instruction) -> Value | None:
    name, operands = operation(code.editor, inst)
    if name not in ("FMin", "FMax", "FClamp"):
        return None
    return code.standard(f"N{name[1:]}", inst.type, *(code[each] for each in operands))


def _restructure(module: Module) -> Module:
    structurize.restructure(Editor(module))
    return module


def _promote_pointers(module: Module) -> Module:
    promotion = ("--scalar-replacement=0", "--ssa-rewrite", "--simplify-instructions")
    cleanup = ("--preserve-bindings", "--eliminate-dead-code-aggressive")
    return spirv_tools.inlined(module, *promotion, *cleanup)


def _uniform_words(module: Module) -> Module:
    """Direct3D packs a member into the end of a matrix or array, which Vulkan forbids."""
    editor = Editor(module)
    old = {b.variable: b for b in reflect.buffers(editor) if b.kind == "uniform"}
    groups = [[buffer] for buffer in old.values()]
    for variable, (buffer,) in zip(words.redeclare(editor, groups), groups, strict=True):
        assert buffer.address is not None
        bindings.place(editor, [replace(buffer, variable=variable)], *buffer.address)
    graph.prune(editor, keep=[v.id for v in editor.variables("Uniform") if v.id not in old])
    return module


_DIRECT3D_REPAIRS = {"buffer-words": ("overlaps previous member", _uniform_words)}
# Slang leaves the last two to its optimizer, which is off so that lines and variables survive.
_REPAIRS: dict[str, tuple[str, Callable[[Module], Module]]] = {
    "restructure": (r"\bconstruct\b|structured", _restructure),
    "inline-pointer-arguments": ("must be a memory object declaration", spirv_tools.inlined),
    "promote-buffer-variables": (
        "allocate a pointer|logical pointer",
        _promote_pointers,
    ),
}
