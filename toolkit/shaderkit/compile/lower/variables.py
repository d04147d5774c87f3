"""Carries values between blocks in variables, so that later passes may move the blocks."""

from collections.abc import Collection, Iterable
from typing import Any

from shaderkit.compile.lower import flow
from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, substitute
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Block, Function, Id, Instruction


def declare(editor: Editor, function: Function, type: Id, name: str) -> Id:
    code = Code(editor)
    variable = code.op("Variable", editor.pointer("Function", type), "Function").id
    function.blocks[0].instructions[:0] = code.instructions
    editor.set_name(name, variable)
    return variable


def store_at_end(block: Block, variable: Id, value: Id) -> None:
    end = -2 if block.merge else -1
    block.instructions.insert(end, Instruction("Store", [variable, value]))


def replace_phis(editor: Editor) -> None:
    for function in editor.module.functions:
        blocks = {block.label: block for block in function.blocks}
        for phi in [inst for inst in function.instructions() if inst.op == "Phi"]:
            variable = declare(editor, function, phi.type, editor.name(phi.id) or "merged")
            for value, label in zip(phi.args[::2], phi.args[1::2], strict=True):
                store_at_end(blocks[label], variable, value)
            phi.op, phi.args = "Load", [variable]


def localize_pointers(editor: Editor) -> None:
    """No variable can hold a pointer, so each block makes those that it uses."""

    def remade(code: Code, own: set[Id], operand: Any) -> Any:
        inst = editor.definitions.get(operand) if isinstance(operand, Id) else None
        if inst is None or inst.op not in graph.CHAINS or inst.id in own:
            return operand
        if editor[inst.type].op != "TypePointer":
            return operand
        access = graph.trace(editor, inst.id)
        if not access.indices:
            return access.root
        return code.op("AccessChain", inst.type, access.root, *access.indices).id

    for block in (block for function in editor.module.functions for block in function.blocks):
        code, own = Code(editor), {inst.id for inst in block.instructions}
        for inst in block.instructions:
            inst.args = [remade(code, own, operand) for operand in inst.args]
            code.instructions.append(inst)
        block.instructions = code.instructions


def spill(
    editor: Editor, function: Function, makers: Collection[Block], users: Iterable[Block]
) -> None:
    """Has the users load from a variable each value that they take from the makers."""
    made = {
        inst.id: block
        for block in makers
        for inst in block.instructions
        if inst.id and inst.op != "Variable"
    }
    variables: dict[Id, Id] = {}
    for block in users:
        code = Code(editor)
        needed = (used for inst in block.instructions for used in inst.used_ids() if used in made)
        loads = {}
        for value in dict.fromkeys(list(needed)):
            if value not in variables:
                variables[value] = declare(editor, function, editor[value].type, "carried")
                store_at_end(made[value], variables[value], value)
            loads[value] = code.load(variables[value]).id
        for inst in block.instructions if loads else ():
            substitute(inst, loads)
        block.instructions[:0] = code.instructions


def restore_dominance(editor: Editor, function: Function) -> None:
    """Spills each value that new branches have made it possible to use without making it."""
    above = flow.dominators(function)
    makers = {inst.id: block for block in above for inst in block.instructions if inst.id}
    users: dict[Block, dict[Block, None]] = {}
    for block in above:
        for used in (used for inst in block.instructions for used in inst.used_ids()):
            if used in makers and makers[used] not in above[block]:
                users.setdefault(makers[used], {})[block] = None
    for maker, blocks in users.items():
        spill(editor, function, [maker], blocks)
