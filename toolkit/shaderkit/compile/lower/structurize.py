"""Rebuilds structured control flow from the branches alone. Of the merges it trusts only loops'.

A block that several others jump to follows a one-case switch, which opens in its immediate
dominator, so each of those jumps is a `break`. One that must leave several constructs sets a flag.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

from shaderkit.compile.lower import flow, variables
from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, substitute
from shaderkit.spirv.editor import BOOL, Editor
from shaderkit.spirv.module import Block, Function, Id, Instruction


def restructure(editor: Editor) -> None:
    variables.replace_phis(editor)
    variables.localize_pointers(editor)
    for function in editor.module.functions:
        _Structurizer(editor, function).run()
        variables.restore_dominance(editor, function)


@dataclass
class _Construct:
    """A loop or switch that is being written."""

    before: Block
    merge: Block
    follower: Id | None
    """The old block that comes after it."""
    loop: tuple[Id, Id] | None = None
    """The old header, and the new continue target."""
    flags: dict[Id, Id] = field(default_factory=dict)
    """By old block, the variable that says to go on there after leaving."""


class _Structurizer:
    def __init__(self, editor: Editor, function: Function) -> None:
        self._editor = editor
        self._function = function
        self._loops: set[Id] = set()
        ends = self._strip_merges()
        flow.sort_blocks(function)
        self._old = {block.label: block for block in function.blocks}
        above = flow.dominators(function)
        arrivals = Counter(
            label
            for block in function.blocks
            for label in graph.successors(block)
            if self._old[label] not in above[block]
        )
        self._joins = {label for label in self._old if arrivals[label] > 1 or label in ends}
        self._followers: dict[Id, list[Id]] = {label: [] for label in self._old}
        for block in (block for block in function.blocks if block.label in self._joins):
            dominator = max(above[block] - {block}, key=lambda each: len(above[each]))
            self._followers[dominator.label].append(block.label)
        self._open: list[_Construct] = []

    def _strip_merges(self) -> set[Id]:
        """A loop's header is left to branch to its code and its end, so it dominates both."""
        ends = set()
        for block in list(self._function.blocks):
            if merge := block.merge:
                block.instructions.remove(merge)
                ends.add(merge.args[0])
                if merge.op == "LoopMerge":
                    code = Block(self._editor.module.new_id(), block.instructions)
                    fork = [None, code.label, merge.args[0]]
                    block.instructions = [replace(merge, op="BranchConditional", args=fork)]
                    self._function.blocks.append(code)
                    self._loops.add(block.label)
                elif len(targets := set(graph.successors(block))) == 1:
                    # What follows would end up inside, where a browser takes it to diverge.
                    block.instructions[-1] = replace(merge, op="Branch", args=[*targets])
        return ends

    def run(self) -> None:
        first = self._function.blocks[0].label
        self._function.blocks = []
        self._start(self._block())
        self._write(first)

    def _block(self) -> Block:
        return Block(self._editor.module.new_id())

    def _start(self, block: Block) -> None:
        self._function.blocks.append(block)

    def _add(self, *instructions: Instruction) -> None:
        self._function.blocks[-1].instructions += instructions

    def _write(self, label: Id) -> None:
        """A block and all that it dominates."""
        while True:
            *code, last = self._old[label].instructions
            self._add(*code)
            followers = self._followers[label]
            if last.op == "Branch" and not followers and self._is_inline(last.args[0]):
                label = last.args[0]
                continue
            has_construct = label in self._loops or last.op == "Switch"
            for follower in reversed(followers[has_construct:]):
                body = self._block()
                self._open_switch(
                    Instruction("Switch", [self._editor.uint(0), body.label]), follower
                )
                self._start(body)
            self._terminate(label, last, followers[0] if followers else None)
            if not followers:
                if has_construct:
                    self._close()
                    self._add(Instruction("Unreachable"))
                return
            for follower in followers[:-1]:
                self._close()
                self._write(follower)
            self._close()
            label = followers[-1]

    def _terminate(self, label: Id, last: Instruction, follower: Id | None) -> None:
        if label in self._loops:
            self._open_loop(label, last, follower)
            self._write(last.args[1])
        elif last.op == "Branch":
            self._go(last.args[0])
        elif last.op in ("BranchConditional", "Switch"):
            arms = {target: self._block() for target in graph.successors(self._old[label])}
            branch, end = replace(last), self._block()
            substitute(branch, {target: arm.label for target, arm in arms.items()})
            if last.op == "Switch":
                self._open_switch(branch, follower)
            else:
                self._add(replace(last, op="SelectionMerge", args=[end.label, 0]), branch)
            for target, arm in arms.items():
                self._start(arm)
                self._go(target)
            if last.op != "Switch":
                self._start(end)
                self._add(Instruction("Unreachable"))
        else:
            self._add(last)

    def _open_switch(self, switch: Instruction, follower: Id | None) -> None:
        merge = self._block()
        self._open.append(_Construct(self._function.blocks[-1], merge, follower))
        self._add(replace(switch, op="SelectionMerge", args=[merge.label, 0]), switch)

    def _open_loop(self, label: Id, fork: Instruction, follower: Id | None) -> None:
        header, body, merge = Block(label), self._block(), self._block()
        latch = self._editor.module.new_id()
        self._open.append(_Construct(self._function.blocks[-1], merge, follower, (label, latch)))
        self._add(Instruction("Branch", [label]))
        self._start(header)
        self._add(replace(fork, op="LoopMerge", args=[merge.label, latch, 0]))
        self._add(Instruction("Branch", [body.label]))
        self._start(body)

    def _close(self) -> None:
        construct = self._open.pop()
        if construct.loop:
            header, latch = construct.loop
            self._start(Block(latch, [Instruction("Branch", [header])]))
        self._start(construct.merge)
        for target, flag in construct.flags.items():
            jump, rest, code = self._block(), self._block(), Code(self._editor)
            is_set = code.load(flag)
            code.do("SelectionMerge", rest.label, 0)
            code.do("BranchConditional", is_set, jump.label, rest.label)
            self._add(*code.instructions)
            self._start(jump)
            self._go(target)
            self._start(rest)

    def _is_inline(self, target: Id) -> bool:
        is_back_edge = any(each.loop and each.loop[0] == target for each in self._open)
        return target not in self._joins and not is_back_edge

    def _go(self, target: Id) -> None:
        if self._is_inline(target):
            self._write(target)
            return
        inner = self._open[-1]
        loop = next((each.loop for each in reversed(self._open) if each.loop), None)
        if loop and loop[0] == target:
            self._add(Instruction("Branch", [loop[1]]))
            return
        if inner.follower != target:
            boolean = self._editor.type(BOOL)
            no, yes = (self._editor.constant(boolean, value) for value in (False, True))
            if target not in inner.flags:
                flag = variables.declare(self._editor, self._function, boolean, "leaving")
                variables.store_at_end(inner.before, inner.flags.setdefault(target, flag), no)
            self._add(Instruction("Store", [inner.flags[target], yes]))
        self._add(Instruction("Branch", [inner.merge.label]))
