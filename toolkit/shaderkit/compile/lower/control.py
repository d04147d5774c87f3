"""Reshapes control flow for naga."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, substitute
from shaderkit.spirv.editor import BOOL, Editor
from shaderkit.spirv.module import Block, Function, Id, Instruction


@dataclass(frozen=True)
class _Scope:
    loop_merge: Id | None = None
    switch: Block | None = None
    """The header of the innermost switch within that loop."""


def _merge_of(block: Block) -> Instruction | None:
    return next((inst for inst in block.instructions[-2:] if inst.op.endswith("Merge")), None)


def _scopes(function: Function) -> dict[Block, _Scope]:
    blocks = {block.label: block for block in function.blocks}
    scopes = {function.blocks[0]: _Scope()}
    pending = function.blocks[:1]
    for block in pending:
        outer = inner = scopes[block]
        following = graph.successors(block)
        merge = _merge_of(block)
        if merge and merge.op == "LoopMerge":
            inner = _Scope(merge.args[0])
        elif block.instructions[-1].op == "Switch":
            inner = _Scope(outer.loop_merge, block)
        placed = (
            [(merge.args[0], outer), *((x, inner) for x in merge.args[1:-1] if isinstance(x, Id))]
            if merge
            else []
        )
        for label, scope in (*placed, *((label, inner) for label in following)):
            if blocks[label] not in scopes:
                scopes[blocks[label]] = scope
                pending.append(blocks[label])
    return scopes


def simplify_switches(editor: Editor) -> None:
    """Afterwards no case leaves a loop or falls into another, and no switch is only a block.

    Slang and spirv-opt jump by means of switches. naga takes a jump out of a loop from within one
    for a `break` of the switch, without a word. Values may cease to dominate their uses, which
    naga handles, so this comes after spirv-opt.
    """
    for function in editor.module.functions:
        if not any(block.instructions[-1].op == "Switch" for block in function.blocks):
            continue
        _flatten_plain_blocks(function)
        while found := _fallthrough(function):
            _copy_case(editor, function, *found)
        while way_out := _loop_exit(function):
            _exit_in_two_steps(editor, function, *way_out)


def _flatten_plain_blocks(function: Function) -> None:
    blocks = {block.label: block for block in function.blocks}
    arrivals = Counter(label for block in function.blocks for label in graph.successors(block))
    for header in reversed(function.blocks):
        last, merge = header.instructions[-1], _merge_of(header)
        if (
            last.op != "Switch"
            or len(last.args) > 2
            or merge is None
            or arrivals[merge.args[0]] != 1
        ):
            continue
        label, seen = last.args[1], set()
        while label != merge.args[0] and label not in seen:  # along the top level of the one case
            seen.add(label)
            inner, end = _merge_of(blocks[label]), blocks[label].instructions[-1]
            label = inner.args[0] if inner else end.args[0] if end.op == "Branch" else label
        if label == merge.args[0] and _stays_inside(function, header, seen):
            header.instructions[-2:] = [Instruction("Branch", [last.args[1]])]


def _stays_inside(function: Function, header: Block, labels: set[Id]) -> bool:
    return all(
        scope.switch is header
        for block, scope in _scopes(function).items()
        if block.label in labels
    )


def _case_blocks(function: Function, header: Block, start: Id) -> list[Block]:
    """Those that run from a case's label to the end of its switch or to another case."""
    blocks = {block.label: block for block in function.blocks}
    ends = {*graph.successors(header), header.instructions[-2].args[0]}
    outer = _scopes(function).get(header, _Scope()).loop_merge
    for block in function.blocks:
        if (merge := _merge_of(block)) and merge.op == "LoopMerge" and merge.args[0] == outer:
            ends.update(merge.args[:2])
    found = [start]
    for label in found:
        merge = _merge_of(blocks[label])
        named = [*graph.successors(blocks[label]), *(merge.used_ids() if merge else ())]
        found += [
            other for other in dict.fromkeys(named) if other not in ends and other not in found
        ]
    return [block for block in function.blocks if block.label in found]


def _fallthrough(function: Function) -> tuple[list[Block], list[Block]] | None:
    """The blocks of a case that falls into another, and the blocks of that one."""
    for header in function.blocks:
        if header.instructions[-1].op == "Switch":
            cases = [c for c in graph.successors(header) if c != header.instructions[-2].args[0]]
            for case in cases if len(cases) > 1 else ():
                own = _case_blocks(function, header, case)
                for label in (label for block in own for label in graph.successors(block)):
                    if label in cases and label != case:
                        return own, _case_blocks(function, header, label)
    return None


def _copy_case(editor: Editor, function: Function, falling: list[Block], case: list[Block]) -> None:
    results = [inst.id for block in case for inst in block.instructions if inst.id]
    fresh = {old: editor.module.new_id() for old in (*(block.label for block in case), *results)}
    copies = [Block(fresh[b.label], [replace(inst) for inst in b.instructions]) for b in case]
    fallers = {block.label for block in falling}
    for inst, copy in zip(case[0].instructions, copies[0].instructions, strict=True):
        if inst.op == "Phi":
            copy.args = [
                x for value, label in _incoming(inst) if label in fallers for x in (value, label)
            ]
            inst.args = [
                x
                for value, label in _incoming(inst)
                if label not in fallers
                for x in (value, label)
            ]
    for copy in (inst for block in copies for inst in block.instructions):
        substitute(copy, fresh)
        if copy.id:
            copy.id = fresh[copy.id]
            editor.definitions[copy.id] = copy
    for block in function.blocks:
        for inst in block.instructions if block not in case else ():
            if inst.op == "Phi":
                inst.args += [
                    fresh.get(x, x) for pair in _incoming(inst) if pair[1] in fresh for x in pair
                ]
    for block in falling:
        _relabel(block.instructions[-1], case[0].label, copies[0].label)
    position = function.blocks.index(falling[-1]) + 1
    function.blocks[position:position] = copies


def _incoming(phi: Instruction) -> list[tuple[Id, Id]]:
    return list(zip(phi.args[::2], phi.args[1::2], strict=True))


def _loop_exit(function: Function) -> tuple[Block, _Scope] | None:
    scopes = _scopes(function).items()
    return next(
        ((b, s) for b, s in scopes if s.switch and s.loop_merge in graph.successors(b)), None
    )


def _exit_in_two_steps(editor: Editor, function: Function, block: Block, scope: _Scope) -> None:
    """Leaves the switch, and then the loop if a phi says that this is how control came."""
    assert scope.switch is not None and scope.loop_merge is not None
    blocks = {other.label: other for other in function.blocks}
    merge = blocks[scope.switch.instructions[-2].args[0]]
    detour, leave, rest = (Block(editor.module.new_id()) for _ in range(3))
    detour.instructions = [Instruction("Branch", [merge.label])]
    leave.instructions = [Instruction("Branch", [scope.loop_merge])]
    _relabel(block.instructions[-1], scope.loop_merge, detour.label)
    _relabel_phis(blocks[scope.loop_merge], block.label, leave.label)
    for label in graph.successors(merge):
        _relabel_phis(blocks[label], merge.label, rest.label)

    code, boolean = Code(editor), editor.type(BOOL)
    for inst in merge.instructions:
        if inst.op == "Phi":
            inst.args += [editor.null(inst.type), detour.label]
            code.instructions.append(inst)
    rest.instructions = merge.instructions[len(code.instructions) :]
    others = [
        other.label
        for other in function.blocks
        if other is not merge and merge.label in graph.successors(other)
    ]
    ways = [x for label in others for x in (editor.constant(boolean, False), label)]
    leaving = code.op("Phi", boolean, *ways, editor.constant(boolean, True), detour.label)
    code.do("SelectionMerge", rest.label, 0)
    code.do("BranchConditional", leaving, leave.label, rest.label)
    merge.instructions = code.instructions
    function.blocks.insert(function.blocks.index(block) + 1, detour)
    position = function.blocks.index(merge) + 1
    function.blocks[position:position] = [leave, rest]


def _relabel_phis(block: Block, old: Id, new: Id) -> None:
    for inst in block.instructions:
        if inst.op == "Phi":
            _relabel(inst, old, new)


def localize_pointers(editor: Editor) -> None:
    """naga cannot carry a pointer out of the scope that made it, so each use makes its own."""
    home = {
        inst.id: block
        for f in editor.module.functions
        for block in f.blocks
        for inst in block.instructions
    }

    def remade(code: Code, block: Block, operand: Any) -> Any:
        inst = editor.definitions.get(operand) if isinstance(operand, Id) else None
        if inst is None or not inst.op.endswith("AccessChain") or home[inst.id] is block:
            return operand
        access = graph.trace(editor, inst.id)
        return code.op(inst.op, inst.type, access.root, *access.indices).id

    for block in (block for function in editor.module.functions for block in function.blocks):
        code = Code(editor)
        for inst in block.instructions:
            inst.args = [remade(code, block, operand) for operand in inst.args]
            code.instructions.append(inst)
        block.instructions = code.instructions


def return_from_dead_ends(editor: Editor) -> None:
    """naga drops `OpUnreachable`, which leaves a function that seems not to return its value."""
    for function in editor.module.functions:
        result = function.header.type
        for block in function.blocks if editor[result].op != "TypeVoid" else ():
            if (last := block.instructions[-1]).op == "Unreachable":
                last.op, last.args = "ReturnValue", [editor.null(result)]


def empty_continuing_blocks(editor: Editor) -> None:
    """Moves a loop's step into its body, where it has no `continue`.

    Otherwise naga's GLSL runs the step at the top, behind a flag, and drivers see no counted loop.
    """
    for function in editor.module.functions:
        arrivals = Counter(label for block in function.blocks for label in graph.successors(block))
        for header in list(function.blocks):
            merge = _merge_of(header)
            if (
                merge
                and merge.op == "LoopMerge"
                and arrivals[merge.args[1]] == 1
                and merge.args[1] != header.label
            ):
                _add_latch(editor, function, header, merge)


def _add_latch(editor: Editor, function: Function, header: Block, merge: Instruction) -> None:
    later = function.blocks[function.blocks.index(header) + 1 :]
    old = next(block for block in later if header.label in graph.successors(block))
    latch = Block(editor.module.new_id(), [Instruction("Branch", [header.label])])
    function.blocks.insert(function.blocks.index(old) + 1, latch)
    merge.args[1] = latch.label
    _relabel(old.instructions[-1], header.label, latch.label)
    _relabel_phis(header, old.label, latch.label)


def _relabel(inst: Instruction, old: Id, new: Id) -> None:
    inst.args = [new if isinstance(arg, Id) and arg == old else arg for arg in inst.args]
