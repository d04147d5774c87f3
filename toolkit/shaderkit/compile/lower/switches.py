"""Reduces switches to the forms that naga and the drivers get right. Takes code with no phis."""

from collections.abc import Iterator
from dataclasses import replace

from shaderkit.compile.lower import variables
from shaderkit.compile.lower.flow import (
    Nesting,
    arrivals_in,
    blocks_from,
    end_of,
    relabel,
    scopes_of,
    sort_blocks,
)
from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, substitute
from shaderkit.spirv.editor import BOOL, Editor
from shaderkit.spirv.module import Block, Function, Id, Instruction

_BREAK, _CONTINUE = 0, 1
"""The operands of `OpLoopMerge` that these jump to."""


def _is_switch(block: Block) -> bool:
    return block.instructions[-1].op == "Switch"


def _switching(editor: Editor) -> Iterator[Function]:
    return (f for f in editor.module.functions if any(map(_is_switch, f.blocks)))


def separate_cases(editor: Editor) -> None:
    """Drops the cases that `default` covers, and gives a block to each that only leaves a loop.

    naga hands a shared block to `default` alone, so the case falls into the next one.
    """
    for function in _switching(editor):
        for header, scope in scopes_of(function).items():
            if not _is_switch(header):
                continue
            switch = header.instructions[-1]
            selector, default, *cases = switch.args
            step = 1 + (Code(editor)[selector].scalar.bits + 31) // 32
            rows = (cases[start : start + step] for start in range(0, len(cases), step))
            switch.args[2:] = [word for row in rows if row[-1] != default for word in row]
            for target in scope.loop.used_ids() if scope.loop else ():
                if target != end_of(header) and target in graph.successors(header):
                    _detour(editor, function, header, target, target)


def _detour(editor: Editor, function: Function, block: Block, old: Id, new: Id) -> Block:
    """Has a block's jumps to `old` go through a new block that jumps to `new`."""
    detour = Block(editor.module.new_id(), [Instruction("Branch", [new])])
    relabel(block.instructions[-1], old, detour.label)
    function.blocks.insert(function.blocks.index(block) + 1, detour)
    return detour


def flatten_plain(editor: Editor) -> None:
    """Slang and spirv-opt wrap code in a switch to jump out of it. Drops those with no jump."""
    for function in _switching(editor):
        _flatten_plain_blocks(function)


def _innermost_first(editor: Editor) -> Iterator[tuple[Function, Block, Nesting]]:
    """So that a case is copied only once the switches inside it are done."""
    for function in _switching(editor):
        scopes = scopes_of(function)
        for header in function.blocks[::-1]:
            if _is_switch(header) and header in scopes:
                yield function, header, scopes[header]


def _cases(header: Block, scope: Nesting) -> tuple[list[Id], set[Id]]:
    """The labels at which cases start, and those at which they may end."""
    ends = {end_of(header), *(scope.loop.used_ids() if scope.loop else ())}
    return [label for label in graph.successors(header) if label not in ends], ends


def remove_fallthrough(editor: Editor) -> None:
    """A case that falls into another gets a copy of it."""
    for function, header, scope in _innermost_first(editor):
        cases, ends = _cases(header, scope)
        ends.update(cases)
        for case in cases if len(cases) > 1 else ():
            while True:
                own = blocks_from(function, case, ends)
                targets = {label for block in own for label in graph.successors(block)}
                if not (others := targets.intersection(cases) - {case}):
                    break
                _copy(editor, function, own, blocks_from(function, min(others), ends))


def close_cases(editor: Editor) -> None:
    """Has every case end with a plain jump, since naga takes any other for falling through."""
    for function in _switching(editor):
        for block, scope in scopes_of(function).items():
            last = block.instructions[-1]
            if scope.switch is None or block.merge:
                continue
            if last.op == "Unreachable":
                last.op, last.args = "Branch", [end_of(scope.switch)]
            elif last.op == "BranchConditional":
                _, ends = _cases(scope.switch, scope)
                if ends.intersection(last.args[1:3]):
                    side = 2 if last.args[1] in ends else 1
                    rest = Block(editor.module.new_id(), [Instruction("Branch", [last.args[side]])])
                    last.args[side] = rest.label
                    block.instructions.insert(-1, Instruction("SelectionMerge", [rest.label, 0]))
                    function.blocks.insert(function.blocks.index(block) + 1, rest)
        variables.restore_dominance(editor, function)


def break_in_two_steps(editor: Editor) -> None:
    """naga takes a jump out of a loop from within a switch for a `break` of the switch."""
    _jump_in_two_steps(editor, _BREAK, "leaving")


def continue_in_two_steps(editor: Editor) -> None:
    """Mesa's OpenGL hangs on a `continue` within nested switches."""
    _jump_in_two_steps(editor, _CONTINUE, "skipping")


def continues_from_nested_switch(editor: Editor) -> bool:
    return any(
        scopes_of(function)[header].switch
        for function in _switching(editor)
        for header, _, _ in _jumps(function, _CONTINUE)
    )


def _flatten_plain_blocks(function: Function) -> None:
    blocks = {block.label: block for block in function.blocks}
    arrivals = arrivals_in(function)
    for header in reversed(function.blocks):
        last = header.instructions[-1]
        if last.op != "Switch" or len(last.args) > 2 or arrivals[end_of(header)] != 1:
            continue
        label, seen = last.args[1], set()
        while label not in seen and label != end_of(header):  # along the top level of its case
            seen.add(label)
            block = blocks[label]
            if block.merge or (
                block.instructions[-1].op == "Branch"
                and arrivals[block.instructions[-1].args[0]] == 1
            ):
                label = (block.merge or block.instructions[-1]).args[0]
        if label == end_of(header):
            header.instructions[-2:] = [Instruction("Branch", [last.args[1]])]


def _copy(editor: Editor, function: Function, falling: list[Block], case: list[Block]) -> None:
    """Gives the falling blocks a copy of the case to jump to."""
    inside = set(case)
    variables.spill(
        editor, function, case, [block for block in function.blocks if block not in inside]
    )
    results = [inst.id for block in case for inst in block.instructions if inst.id]
    fresh = {old: editor.module.new_id() for old in (*(block.label for block in case), *results)}
    copies = [Block(fresh[b.label], [replace(inst) for inst in b.instructions]) for b in case]
    for copy in (inst for block in copies for inst in block.instructions):
        substitute(copy, fresh)
        if copy.id:
            copy.id = fresh[copy.id]
            editor.definitions[copy.id] = copy
    for block in falling:
        substitute(block.instructions[-1], fresh)
    position = function.blocks.index(falling[-1]) + 1
    function.blocks[position:position] = copies


def _jumps(function: Function, kind: int) -> list[tuple[Block, Id, Block]]:
    """Each innermost switch, a target in the loop around it, and a block that jumps there."""
    return [
        (scope.switch, target, block)
        for block, scope in scopes_of(function).items()
        if scope.switch and scope.loop
        if (target := scope.loop.args[kind]) in graph.successors(block)
        and target != end_of(scope.switch)
    ]


def _jump_in_two_steps(editor: Editor, kind: int, name: str) -> None:
    for function in _switching(editor):
        while jumps := _jumps(function, kind):
            header, target, _ = jumps[0]
            blocks = [block for switch, _, block in jumps if switch is header]
            flag = variables.declare(editor, function, editor.type(BOOL), name)
            _leave_with_flag(editor, function, header, target, blocks, flag)
            variables.restore_dominance(editor, function)


def _leave_with_flag(
    editor: Editor, function: Function, header: Block, target: Id, blocks: list[Block], flag: Id
) -> None:
    """The blocks leave the switch with the flag set, and the jump follows after it."""
    boolean = editor.type(BOOL)
    variables.store_at_end(header, flag, editor.constant(boolean, False))
    merge = next(block for block in function.blocks if block.label == end_of(header))
    check, jump = (Block(editor.module.new_id()) for _ in range(2))
    rest = Block(editor.module.new_id(), [Instruction("Branch", [merge.label])])
    # The old end may head a loop or be a loop's step, so the switch gets a new one before it.
    loop = scopes_of(function)[header].loop
    assert loop is not None
    for block in blocks_from(function, header.label, {merge.label, *loop.used_ids()}):
        relabel(block.instructions[-1], merge.label, check.label)
    header.instructions[-2].args[0] = check.label
    for block in blocks:
        detour = _detour(editor, function, block, target, check.label)
        variables.store_at_end(detour, flag, editor.constant(boolean, True))
    code = Code(editor)
    is_set = code.load(flag)
    code.do("SelectionMerge", rest.label, 0)
    code.do("BranchConditional", is_set, jump.label, rest.label)
    check.instructions, jump.instructions = code.instructions, [Instruction("Branch", [target])]
    function.blocks += [check, jump, rest]
    sort_blocks(function)
