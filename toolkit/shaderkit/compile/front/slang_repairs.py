"""Mends the SPIR-V that Slang writes for valid sources."""

import re
from collections.abc import Callable

from shaderkit.compile.lower import structurize
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import CompileError
from shaderkit.spirv import binary, graph
from shaderkit.spirv.code import Code, Value, operation, rewrite
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Instruction, Module


def repaired(module: Module) -> tuple[Module, list[str]]:
    """A valid module, and the names of the repairs that it took."""
    editor, names = Editor(module), []
    if any(_is_misused(editor, inst) for inst in graph.body(module)):
        rewrite(editor, _integer_arithmetic)
        names.append("integer-intrinsics")
    while objection := spirv_tools.objection(binary.write(module)):
        for name, (symptom, repair) in _REPAIRS.items():
            if name not in names and re.search(symptom, objection):
                module = graph.ordered(repair(module))
                names.append(name)
                break
        else:
            raise CompileError(f"slang wrote invalid SPIR-V for it: {objection}")
    return module, names


def _is_misused(editor: Editor, inst: Instruction) -> bool:
    """`abs` takes an unsigned number for a signed one, and `mad` integers for floats."""
    kinds = {"SAbs": ("uint",), "Fma": ("int", "uint")}.get(operation(editor, inst)[0])
    return kinds is not None and Code(editor)[inst.id].scalar.kind in kinds


def _integer_arithmetic(code: Code, inst: Instruction) -> Value | None:
    if not _is_misused(code.editor, inst):
        return None
    first, *others = (code[operand] for operand in operation(code.editor, inst)[1])
    return first * others[0] + others[1] if others else first


def _restructure(module: Module) -> Module:
    structurize.restructure(Editor(module))
    return module


def _promote_pointers(module: Module) -> Module:
    promotion = ("--scalar-replacement=0", "--ssa-rewrite", "--simplify-instructions")
    cleanup = ("--preserve-bindings", "--eliminate-dead-code-aggressive")
    return spirv_tools.inlined(module, *promotion, *cleanup)


# Slang leaves the last two to its optimizer, which is off so that lines and variables survive.
_REPAIRS: dict[str, tuple[str, Callable[[Module], Module]]] = {
    "restructure": (r"\bconstruct\b|structured", _restructure),
    "inline-pointer-arguments": ("must be a memory object declaration", spirv_tools.inlined),
    "promote-buffer-variables": (
        "allocate a pointer|logical pointer",
        _promote_pointers,
    ),
}
