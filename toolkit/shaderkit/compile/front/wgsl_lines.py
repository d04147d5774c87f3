"""Gives each instruction that naga wrote the line of the author's that it came from.

naga gives a jump no line, and a load through a pointer that of the pointer's declaration. For the
simulator such statements follow a store to a marker variable, which has their line and is removed.
"""

from bisect import bisect_left
from collections.abc import Mapping

from shaderkit.compile.front.probes import FIRST_LINE
from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.rewrites.control_flow import JUMPS
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.spirv.module import Block, Id, Instruction, Module

_JUMP, _LOAD = "jump", "load"


def assign(module: Module, shader: WgslShader) -> None:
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


def add_markers(rewriter: Rewriter) -> None:
    unit, uses = rewriter.tree, [*_pointer_uses(rewriter.shader), len(rewriter.tree.text)]
    for statement in (each for block in unit.find(tree.CompoundStmt) for each in block.statements):
        is_jump = isinstance(statement, tree.KeywordStmt) and statement.keyword in JUMPS
        has_pointer = uses[bisect_left(uses, statement.start)] < statement.end
        if is_jump or (has_pointer and not isinstance(statement, tree.CompoundStmt)):
            key = _JUMP if is_jump else _LOAD
            if key not in rewriter.names:
                rewriter.declare(f"var<private> {rewriter.fresh(key, key)} = false;")
            rewriter.insert(statement.start, f"{rewriter.names[key]} = true; ")


def _pointer_uses(shader: WgslShader) -> list[int]:
    names = shader.tree.find(tree.NameExpr) if shader.tree.words & {"&", "ptr"} else []
    return sorted(n.start for n in names if (type := shader.types[n]) and type.kind == "pointer")


def remove_markers(module: Module, names: Mapping[str, str]) -> None:
    """Takes the fresh names of the rewriter that added them."""
    keys = {names[key]: key for key in (_JUMP, _LOAD) if key in names}
    markers = {name.args[0]: keys[name.args[-1]] for name in module.names if name.args[-1] in keys}
    for function in module.functions if markers else ():
        blocks = {block.label: block for block in function.blocks}
        for block in function.blocks:
            kept, place = [], None
            for inst in block.instructions:
                if inst.op == "Store" and inst.args[0] in markers:
                    place = inst.location
                    if markers[inst.args[0]] == _JUMP:
                        _jump(block, blocks).location = place
                    continue
                if place and inst.location and FIRST_LINE <= inst.location.line < place.line:
                    inst.location = place
                kept.append(inst)
            block.instructions = kept
    for entry in module.entry_points:
        entry.args[3:] = [used for used in entry.args[3:] if used not in markers]


def _jump(block: Block, blocks: dict[Id, Block]) -> Instruction:
    while block.merge:  # the `&&` or `||` of a returned value
        block = blocks[block.merge.args[0]]
    return block.instructions[-1]
