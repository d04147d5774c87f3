"""Inlines calls where a pass must see which variable each pointer leads to."""

from collections.abc import Collection

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.program import Program, unsupported
from shaderkit.compile.tools import spirv_tools
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction, Module


def adopt(program: Program, module: Module) -> None:
    """Carries on with what spirv-opt made of the module; it keeps the ids of variables."""
    graph.drop_source_text(module)
    defined = module.definitions()
    module.names = [inst for inst in module.names if inst.args[0] in defined]
    program.editor.module = module
    program.editor.index()


def _escape(editor: Editor, variables: Collection[Id]) -> Instruction | None:
    for inst in graph.body(editor.module):
        if inst.op not in graph.CHAINS:
            operands = inst.args[1:] if graph.is_access(inst) else inst.args
            pointers = (operand for operand in operands if isinstance(operand, Id))
            if any(graph.trace(editor, pointer).root in variables for pointer in pointers):
                return inst
    return None


def expose_accesses(program: Program, variables: Collection[Id]) -> None:
    """Afterwards these variables are reached only by loads, stores, atomics and lengths."""
    editor = program.editor
    if not variables or _escape(editor, variables) is None:
        return
    rewrite(editor, split_copy)
    if _escape(editor, variables):
        adopt(program, spirv_tools.inlined(editor.module, "--ssa-rewrite"))
    if inst := _escape(editor, variables):
        message = f"Op{inst.op} takes a pointer into a buffer that this target must lay out anew"
        raise unsupported(message, inst.location)


def expose_buffers(context: LoweringContext) -> None:
    expose_accesses(context.program, [b.variable for b in reflect.buffers(context.editor)])


def expose_shared_memory(context: LoweringContext) -> None:
    """Buffers and workgroup variables."""
    shared = context.editor.variables("StorageBuffer", "Uniform", "PushConstant", "Workgroup")
    expose_accesses(context.program, [variable.id for variable in shared])


def split_copy(code: Code, inst: Instruction) -> Value | None:
    if inst.op != "CopyMemory":
        return None
    code.do("Store", inst.args[0], code.load(inst.args[1]))
    return code.nothing
