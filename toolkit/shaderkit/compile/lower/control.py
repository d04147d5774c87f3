"""Reshapes control flow that naga would misread or miswrite. Takes code with no phis."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain

from shaderkit.compile.lower import variables
from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, substitute
from shaderkit.spirv.editor import BOOL, Editor
from shaderkit.spirv.module import Block, Function, Id, Instruction


@dataclass(frozen=True)
class _Scope:
    loop: Instruction | None = None
    """The merge instruction of the innermost loop."""
    switch: Block | None = None
    """The header of the innermost switch within that loop."""


def _scopes(function: Function) -> dict[Block, _Scope]:
    blocks = {block.label: block for block in function.blocks}
    scopes = {function.blocks[0]: _Scope()}
    pending = function.blocks[:1]
    for block in pending:
        outer = inner = scopes[block]
        merge = block.merge
        if merge and merge.op == "LoopMerge":
            inner = _Scope(merge)
        elif block.instructions[-1].op == "Switch":
            inner = _Scope(outer.loop, block)
        after, *continuing = merge.used_ids() if merge else [None]
        for label in (after, *continuing, *graph.successors(block)):
            if label and blocks[label] not in scopes:
                scopes[blocks[label]] = outer if label == after else inner
                pending.append(blocks[label])
    return scopes


def _end_of(header: Block) -> Id:
    return Id(header.instructions[-2].args[0])


def _blocks_from(function: Function, start: Id, ends: set[Id]) -> list[Block]:
    """In order, those that `start` leads to before any of the ends."""
    blocks = {block.label: block for block in function.blocks}
    found, pending = {start}, [start]
    while pending:
        block = blocks[pending.pop()]
        named = {*graph.successors(block), *(block.merge.used_ids() if block.merge else ())}
        pending += named - ends - found
        found |= named - ends
    return [block for block in function.blocks if block.label in found]


def _relabel(inst: Instruction, old: Id, new: Id) -> None:
    inst.args = [new if isinstance(arg, Id) and arg == old else arg for arg in inst.args]


def _arrivals(function: Function) -> Counter[Id]:
    return Counter(label for block in function.blocks for label in graph.successors(block))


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
        # From the last, so that a case is copied only once those inside it are done.
        scopes = _scopes(function)
        for header in function.blocks[::-1]:
            if header.instructions[-1].op == "Switch" and header in scopes:
                _remove_fallthrough(editor, function, header, scopes[header])
        while way_out := _loop_exit(function):
            _exit_in_two_steps(editor, function, *way_out)


def _flatten_plain_blocks(function: Function) -> None:
    blocks = {block.label: block for block in function.blocks}
    arrivals = _arrivals(function)
    for header in reversed(function.blocks):
        last = header.instructions[-1]
        if last.op != "Switch" or len(last.args) > 2 or arrivals[_end_of(header)] != 1:
            continue
        label, seen = last.args[1], set()
        while label not in seen and label != _end_of(header):  # along the top level of its case
            seen.add(label)
            block = blocks[label]
            if block.merge or (
                block.instructions[-1].op == "Branch"
                and arrivals[block.instructions[-1].args[0]] == 1
            ):
                label = (block.merge or block.instructions[-1]).args[0]
        if label == _end_of(header):
            header.instructions[-2:] = [Instruction("Branch", [last.args[1]])]


def _remove_fallthrough(editor: Editor, function: Function, header: Block, scope: _Scope) -> None:
    """A case that falls into another gets a copy of it."""
    ends = {_end_of(header), *(scope.loop.used_ids() if scope.loop else ())}
    cases = [label for label in graph.successors(header) if label not in ends]
    for case in cases if len(cases) > 1 else ():
        while True:
            own = _blocks_from(function, case, {*ends, *cases})
            targets = {label for block in own for label in graph.successors(block)}
            if not (others := targets.intersection(cases) - {case}):
                break
            _copy_case(
                editor,
                function,
                own,
                _blocks_from(function, min(others), {*ends, *cases}),
                min(others),
            )


def _copy_case(
    editor: Editor, function: Function, falling: list[Block], case: list[Block], start: Id
) -> None:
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
        _relabel(block.instructions[-1], start, fresh[start])
    position = function.blocks.index(falling[-1]) + 1
    function.blocks[position:position] = copies


def _loop_exit(function: Function) -> tuple[Block, Id, list[Block]] | None:
    """A switch, the end of the loop around it, and the blocks in the one that jump to the other."""
    exits = [
        (scope.switch, scope.loop.args[0], block)
        for block, scope in _scopes(function).items()
        if scope.switch and scope.loop and scope.loop.args[0] in graph.successors(block)
    ]
    if not exits:
        return None
    header, loop_end, _ = exits[0]
    return header, loop_end, [block for switch, _, block in exits if switch is header]


def _exit_in_two_steps(
    editor: Editor, function: Function, header: Block, loop_end: Id, blocks: list[Block]
) -> None:
    """Leaves the switch with a flag set, and then the loop."""
    boolean = editor.type(BOOL)
    flag = variables.declare(editor, function, boolean, "leaving")
    variables.store_at_end(header, flag, editor.constant(boolean, False))
    merge = next(block for block in function.blocks if block.label == _end_of(header))
    for block in blocks:
        detour = Block(editor.module.new_id(), [Instruction("Branch", [merge.label])])
        variables.store_at_end(detour, flag, editor.constant(boolean, True))
        _relabel(block.instructions[-1], loop_end, detour.label)
        function.blocks.insert(function.blocks.index(block) + 1, detour)
    leave = Block(editor.module.new_id(), [Instruction("Branch", [loop_end])])
    rest = Block(editor.module.new_id(), merge.instructions)
    code = Code(editor)
    leaving = code.load(flag)
    code.do("SelectionMerge", rest.label, 0)
    code.do("BranchConditional", leaving, leave.label, rest.label)
    merge.instructions = code.instructions
    position = function.blocks.index(merge) + 1
    function.blocks[position:position] = [leave, rest]


def return_from_dead_ends(editor: Editor) -> None:
    """naga drops `OpUnreachable`, which leaves a function that seems not to return its value."""
    for function in editor.module.functions:
        result = function.header.type
        for block in function.blocks if editor[result].op != "TypeVoid" else ():
            if (last := block.instructions[-1]).op == "Unreachable":
                last.op, last.args = "ReturnValue", [editor.null(result)]


def offer_exits(editor: Editor) -> None:
    """A browser refuses a loop with no way out, even where no invocation enters it."""
    for function in editor.module.functions:
        arrivals = _arrivals(function)
        for header in _loop_headers(function):
            last = header.instructions[-1]
            if last.op == "Branch" and not arrivals[_end_of(header)]:
                always = editor.constant(editor.type(BOOL), True)
                last.op, last.args = "BranchConditional", [always, *last.args, _end_of(header)]


def detach_loop_steps(editor: Editor) -> None:
    """For C-like targets, where naga runs a loop's step at the top, behind a flag.

    There it works out anew any value that the step takes from the body, which may have changed,
    and drivers see no counted loop. So the step moves into a body that has no `continue`, and
    otherwise takes such values from variables.
    """
    for function in editor.module.functions:
        arrivals = _arrivals(function)
        for header in _loop_headers(function):
            end, start = header.instructions[-2].args[:2]
            if start == header.label or arrivals[start] == 1:
                _move_step_into_body(editor, function, header)
            else:
                step = _blocks_from(function, start, {end, header.label})
                variables.spill(
                    editor, function, _blocks_from(function, header.label, {end, start}), step
                )


def _loop_headers(function: Function) -> list[Block]:
    return [block for block in function.blocks if block.merge and block.merge.op == "LoopMerge"]


def _move_step_into_body(editor: Editor, function: Function, header: Block) -> None:
    merge = header.instructions[-2]
    step = _blocks_from(function, merge.args[1], {merge.args[0], header.label})
    latch = Block(editor.module.new_id(), [Instruction("Branch", [header.label])])
    function.blocks.insert(function.blocks.index(step[-1]) + 1, latch)
    merge.args[1] = latch.label
    for block in step:
        _relabel(block.instructions[-1], header.label, latch.label)


def reconverge_after_continue(editor: Editor) -> None:
    """A browser holds all later turns of a loop to diverge once some invocations `continue`.

    It does see them meet again after a switch, so in a loop with a barrier they break from one.
    """
    for function in editor.module.functions:
        for header in _loop_headers(function):
            end, start = header.instructions[-2].args[:2]
            body = _blocks_from(function, header.label, {end, start})
            continuing = [block for block in body if start in graph.successors(block)]
            entries = [label for label in graph.successors(header) if label != end]
            if len(continuing) < 2 or len(entries) > 1 or not _waits(editor, body):
                continue
            scopes = _scopes(function)
            if not any(block in scopes and scopes[block].switch for block in continuing):
                _move_step_into_body(editor, function, header)
                opening = Block(editor.module.new_id())
                opening.instructions = [
                    Instruction("SelectionMerge", [start, 0]),
                    Instruction("Switch", [editor.uint(0), entries[0]]),
                ]
                _relabel(header.instructions[-1], entries[0], opening.label)
                function.blocks.insert(function.blocks.index(header) + 1, opening)


def _waits(editor: Editor, blocks: list[Block]) -> bool:
    own = [inst for block in blocks for inst in block.instructions]
    callees = {inst.args[0] for inst in own if inst.op == "FunctionCall"}
    called = (
        f.instructions() for callee in callees for f in graph.reachable(editor.module, callee)
    )
    return any(inst.op == "ControlBarrier" for inst in chain(own, *called))
