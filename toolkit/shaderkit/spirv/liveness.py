"""Finds the code whose results nothing uses."""

from collections import defaultdict
from functools import cache

from shaderkit.spirv import graph
from shaderkit.spirv.code import operation
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction, Location

_STRUCTURE = ("Branch", "Return", "SelectionMerge", "LoopMerge", "Unreachable", "Variable")
_CONTROL = (*_STRUCTURE, "BranchConditional", "Switch", "ReturnValue")
_MEMORY = ("StorageBuffer", "PhysicalStorageBuffer", "Workgroup")
_WITH_EFFECTS = ("Atomic", "ExtInst", "Modf", "Frexp", "Unknown")
"""By the start of their names. `ExtInst` stands for those outside the standard library."""


def dead_instructions(editor: Editor) -> set[Instruction]:
    """Those that have no effect, and whose results reach nothing that has one."""
    functions = {function.id: function for function in editor.module.functions}

    def local_target(inst: Instruction) -> Id | None:
        root = graph.trace(editor, inst.args[0]).root if inst.op == "Store" else None
        is_local = root and editor[root].op == "Variable" and editor[root].args[0] == "Function"
        return root if is_local else None

    def has_effect(inst: Instruction) -> bool:
        if inst.op == "FunctionCall":
            return not is_pure(inst.args[0])
        if inst.id:
            return operation(editor, inst)[0].startswith(_WITH_EFFECTS)
        return not local_target(inst)

    @cache
    def is_pure(function: Id) -> bool:
        return all(
            i.op in _CONTROL or not has_effect(i) for i in functions[function].instructions()
        )

    body = list(graph.body(editor.module))
    makers: dict[Id, list[Instruction]] = defaultdict(list)
    for inst in body:
        makers[local_target(inst) or inst.id].append(inst)
    dead, pending = set(body), list(filter(has_effect, body))
    while pending:
        if (inst := pending.pop()) in dead:
            dead.remove(inst)
            pending += (maker for used in inst.used_ids() for maker in makers.pop(used, ()))
    return dead


def unused_accesses(editor: Editor) -> set[Location]:
    """The lines that index a buffer or workgroup memory, and are dead all through."""
    dead = dead_instructions(editor)
    code = [inst for inst in graph.body(editor.module) if inst.op not in _STRUCTURE]
    chains = (inst for inst in code if inst.op.endswith("AccessChain"))
    indexing = {i.location for i in chains if i.location and editor[i.type].args[0] in _MEMORY}
    return indexing - {inst.location for inst in code if inst not in dead}
