"""Reshapes loops that naga would miswrite or a browser refuse. Takes code with no phis."""

from itertools import chain

from shaderkit.compile.lower import variables
from shaderkit.compile.lower.flow import (
    arrivals_in,
    blocks_from,
    end_of,
    relabel,
    scopes_of,
)
from shaderkit.spirv import graph
from shaderkit.spirv.editor import BOOL, Editor
from shaderkit.spirv.module import Block, Function, Instruction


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
        arrivals = arrivals_in(function)
        for header in _loop_headers(function):
            last = header.instructions[-1]
            if last.op == "Branch" and not arrivals[end_of(header)]:
                always = editor.constant(editor.type(BOOL), True)
                last.op, last.args = "BranchConditional", [always, *last.args, end_of(header)]


def detach_loop_steps(editor: Editor) -> None:
    """For C-like targets, where naga runs a loop's step at the top, behind a flag.

    There it works out anew any value that the step takes from the body, which may have changed,
    and drivers see no counted loop. So the step moves into a body that has no `continue`, and
    otherwise takes such values from variables.
    """
    for function in editor.module.functions:
        arrivals = arrivals_in(function)
        for header in _loop_headers(function):
            end, start = header.instructions[-2].args[:2]
            if start == header.label or arrivals[start] == 1:
                _move_step_into_body(editor, function, header)
            else:
                step = blocks_from(function, start, {end, header.label})
                variables.spill(
                    editor, function, blocks_from(function, header.label, {end, start}), step
                )


def _loop_headers(function: Function) -> list[Block]:
    return [block for block in function.blocks if block.merge and block.merge.op == "LoopMerge"]


def _move_step_into_body(editor: Editor, function: Function, header: Block) -> None:
    merge = header.instructions[-2]
    step = blocks_from(function, merge.args[1], {merge.args[0], header.label})
    latch = Block(editor.module.new_id(), [Instruction("Branch", [header.label])])
    function.blocks.insert(function.blocks.index(step[-1]) + 1, latch)
    merge.args[1] = latch.label
    for block in step:
        relabel(block.instructions[-1], header.label, latch.label)


def reconverge_after_continue(editor: Editor) -> None:
    """A browser holds all later turns of a loop to diverge once some invocations `continue`.

    It does see them meet again after a switch, so in a loop with a barrier they break from one.
    """
    for function in editor.module.functions:
        for header in _loop_headers(function):
            end, start = header.instructions[-2].args[:2]
            body = blocks_from(function, header.label, {end, start})
            continuing = [block for block in body if start in graph.successors(block)]
            entries = [label for label in graph.successors(header) if label != end]
            if len(continuing) < 2 or len(entries) > 1 or not _waits(editor, body):
                continue
            scopes = scopes_of(function)
            if not any(block in scopes and scopes[block].switch for block in continuing):
                _move_step_into_body(editor, function, header)
                opening = Block(editor.module.new_id())
                opening.instructions = [
                    Instruction("SelectionMerge", [start, 0]),
                    Instruction("Switch", [editor.uint(0), entries[0]]),
                ]
                relabel(header.instructions[-1], entries[0], opening.label)
                function.blocks.insert(function.blocks.index(header) + 1, opening)


def _waits(editor: Editor, blocks: list[Block]) -> bool:
    own = [inst for block in blocks for inst in block.instructions]
    callees = {inst.args[0] for inst in own if inst.op == "FunctionCall"}
    called = (
        f.instructions() for callee in callees for f in graph.reachable(editor.module, callee)
    )
    return any(inst.op == "ControlBarrier" for inst in chain(own, *called))
