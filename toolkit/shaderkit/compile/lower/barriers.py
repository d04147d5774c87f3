"""Restates barriers in the few forms that naga reads and writes faithfully."""

from shaderkit.compile.program import unsupported
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Value, rewrite
from shaderkit.spirv.constants import evaluate
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Block, Instruction
from shaderkit.spirv.reflect import BUFFER_MEMORY, SUBGROUP_SCOPE, WORKGROUP_MEMORY, WORKGROUP_SCOPE

_SUBGROUP_MEMORY = 0x80
"""The one flag that makes naga write a subgroup barrier."""


def is_subgroup_barrier(editor: Editor, inst: Instruction) -> bool:
    return inst.op.endswith("Barrier") and evaluate(editor, inst.args[0]) >= SUBGROUP_SCOPE


def _memory(editor: Editor, barrier: Instruction) -> int:
    return int(evaluate(editor, barrier.args[-1])) & (BUFFER_MEMORY | WORKGROUP_MEMORY)


def _restated(code: Code, op: str, scope: int, memory: int) -> Value:
    scopes = [code.uint(scope)] * (2 if op == "ControlBarrier" else 1)
    code.do(op, *scopes, code.uint(reflect.ACQUIRE_RELEASE | memory))
    return code.nothing


def normalize(code: Code, inst: Instruction) -> Value | None:
    if inst.op not in ("ControlBarrier", "MemoryBarrier"):
        return None
    if is_subgroup_barrier(code.editor, inst):
        return _restated(code, inst.op, SUBGROUP_SCOPE, _SUBGROUP_MEMORY)
    memory = _memory(code.editor, inst) | (WORKGROUP_MEMORY if inst.op == "ControlBarrier" else 0)
    return _restated(code, inst.op, WORKGROUP_SCOPE, memory) if memory else code.nothing


def absorb_fences(editor: Editor) -> None:
    """WGSL has no fence that does not also wait, so barriers take on the work of fences.

    A fence orders accesses only together with a barrier or an atomic. The first is kept; code
    that may rely on the second is refused.
    """
    module = editor.module
    fences = [inst for inst in graph.body(module) if inst.op == "MemoryBarrier"]
    if not fences:
        return
    _refuse_publishing(editor)
    extra = BUFFER_MEMORY if any(_memory(editor, fence) & BUFFER_MEMORY for fence in fences) else 0

    def rule(code: Code, inst: Instruction) -> Value | None:
        if inst.op == "ControlBarrier" and not is_subgroup_barrier(editor, inst):
            return _restated(code, inst.op, WORKGROUP_SCOPE, _memory(editor, inst) | extra)
        return code.nothing if inst.op == "MemoryBarrier" else None

    rewrite(editor, rule)


def _refuse_publishing(editor: Editor) -> None:
    module = editor.module
    atomics = [inst for inst in graph.body(module) if inst.op.startswith("Atomic")]
    targets = {graph.trace(editor, inst.args[0]).root for inst in atomics}
    buffers = reflect.buffers(editor)
    across_workgroups = any(b.variable in targets for b in buffers) and any(
        reflect.has_qualifier(editor, b.variable, b.block, "Coherent") for b in buffers
    )
    for block in (block for function in module.functions for block in function.blocks):
        for index, inst in enumerate(block.instructions):
            if inst.op != "MemoryBarrier" or not atomics:
                continue
            if across_workgroups and _memory(editor, inst) & BUFFER_MEMORY:
                message = "a memory barrier that orders coherent buffers between workgroups"
                raise unsupported(f"this target lacks {message}", inst.location)
            if not _beside_barrier(block, index):
                message = "a memory barrier that orders atomics with no barrier() beside it"
                raise unsupported(f"this target lacks {message}", inst.location)


def _beside_barrier(block: Block, index: int) -> bool:
    sides = (block.instructions[index:], reversed(block.instructions[:index]))
    nearest = (next((i.op for i in side if i.op != "MemoryBarrier"), "") for side in sides)
    return "ControlBarrier" in nearest


def widen(code: Code, inst: Instruction) -> Value:
    """A barrier for the whole workgroup and all its memory, in place of a subgroup's."""
    return _restated(code, inst.op, WORKGROUP_SCOPE, BUFFER_MEMORY | WORKGROUP_MEMORY)
