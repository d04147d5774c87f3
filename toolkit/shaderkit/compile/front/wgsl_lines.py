"""Gives each instruction that naga wrote the line of the author's that it came from."""

from shaderkit.compile.front.probes import FIRST_LINE
from shaderkit.compile.wgsl.shader import Shader
from shaderkit.spirv.module import Block, Id, Instruction, Module


def assign(module: Module, shader: Shader) -> None:
    for function in module.functions:
        for block in function.blocks:
            _fill_gaps(block)
    for inst in module.instructions():
        inst.location = inst.location and shader.origin(inst.location.line - FIRST_LINE + 1)


def _fill_gaps(block: Block) -> None:
    """naga has no place for some, such as a local's load. It belongs to the next that has one."""
    place = None
    for inst in reversed(block.instructions):
        if inst.location and inst.location.line < FIRST_LINE:
            inst.location = place
        place = inst.location or place


def move_to_jumps(module: Module, marker: str) -> None:
    """naga gives jumps no line. Each takes that of the marker's store before it, which goes."""
    variable = next((name.args[0] for name in module.names if name.args[-1] == marker), None)
    for function in module.functions:
        blocks = {block.label: block for block in function.blocks}
        for block in function.blocks:
            for store in [
                i for i in block.instructions if i.op == "Store" and i.args[0] == variable
            ]:
                block.instructions.remove(store)
                _jump(block, blocks).location = store.location
    for entry in module.entry_points:
        entry.args[3:] = [used for used in entry.args[3:] if used != variable]


def _jump(block: Block, blocks: dict[Id, Block]) -> Instruction:
    while block.merge:  # the `&&` or `||` of a returned value
        block = blocks[block.merge.args[0]]
    return block.instructions[-1]
