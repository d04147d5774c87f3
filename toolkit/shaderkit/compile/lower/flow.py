"""The structure of a function's control flow."""

from collections import Counter
from dataclasses import dataclass

from shaderkit.spirv import graph
from shaderkit.spirv.module import Block, Function, Id, Instruction


@dataclass(frozen=True)
class Nesting:
    loop: Instruction | None = None
    """The merge instruction of the innermost loop."""
    switch: Block | None = None
    """The header of the innermost switch within that loop."""


def scopes_of(function: Function) -> dict[Block, Nesting]:
    blocks = {block.label: block for block in function.blocks}
    scopes = {function.blocks[0]: Nesting()}
    pending = function.blocks[:1]
    for block in pending:
        outer = inner = scopes[block]
        merge = block.merge
        if merge and merge.op == "LoopMerge":
            inner = Nesting(merge)
        elif block.instructions[-1].op == "Switch":
            inner = Nesting(outer.loop, block)
        after, *continuing = merge.used_ids() if merge else [None]
        for label in (after, *continuing, *graph.successors(block)):
            if label and blocks[label] not in scopes:
                scopes[blocks[label]] = outer if label == after else inner
                pending.append(blocks[label])
    return scopes


def end_of(header: Block) -> Id:
    return Id(header.instructions[-2].args[0])


def blocks_from(function: Function, start: Id, ends: set[Id]) -> list[Block]:
    """In order, those that `start` leads to before any of the ends."""
    blocks = {block.label: block for block in function.blocks}
    found, pending = {start}, [start]
    while pending:
        block = blocks[pending.pop()]
        named = {*graph.successors(block), *(block.merge.used_ids() if block.merge else ())}
        pending += named - ends - found
        found |= named - ends
    return [block for block in function.blocks if block.label in found]


def relabel(inst: Instruction, old: Id, new: Id) -> None:
    inst.args = [new if isinstance(arg, Id) and arg == old else arg for arg in inst.args]


def arrivals_in(function: Function) -> Counter[Id]:
    return Counter(label for block in function.blocks for label in graph.successors(block))


def dominators(function: Function) -> dict[Block, set[Block]]:
    """For each block that can be reached, those that every path to it goes through."""
    blocks = {block.label: block for block in function.blocks}
    found = {function.blocks[0]: {function.blocks[0]}}
    pending = function.blocks[:1]
    while pending:
        block = pending.pop(0)
        for after in (blocks[label] for label in graph.successors(block)):
            through = found[block] | {after}
            if after not in found or not found[after] <= through:
                found[after] = found.get(after, through) & through
                pending.append(after)
    return found


def sort_blocks(function: Function) -> None:
    """Puts each construct before its step and its end. Drops the blocks that nothing names."""
    blocks = {block.label: block for block in function.blocks}
    finished: list[Block] = []
    pending: list[Id | Block] = [function.blocks[0].label]
    while pending:
        if isinstance(item := pending.pop(), Block):
            finished.append(item)
        elif block := blocks.pop(item, None):
            ends = block.merge.used_ids() if block.merge else []
            pending += [block, *graph.successors(block), *ends[::-1]]
    function.blocks = finished[::-1]
