"""Works out which barriers every invocation of a workgroup reaches, and shows that to a browser.

A browser takes a barrier only where its own analysis finds the control flow uniform, and that
distrusts all memory that can be written. Where a condition is the same for all invocations but
comes from such memory, it is passed through `workgroupUniformLoad`.
"""

from collections import defaultdict
from enum import IntEnum

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import barriers
from shaderkit.compile.lower.calls import adopt
from shaderkit.compile.program import unsupported
from shaderkit.compile.tools import spirv_tools
from shaderkit.errors import UnsupportedError
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.code import Code, Routine, Value, rewrite, substitute
from shaderkit.spirv.editor import BOOL, U32, Editor
from shaderkit.spirv.module import Block, Function, Id, Instruction, Module

AGREED = "sk_agreed"
"""The workgroup variable whose load the back end turns into `workgroupUniformLoad`."""
_UNIFORM_BUILTINS = ("WorkgroupId", "NumWorkgroups", "SubgroupSize", "NumSubgroups")
_TO_SSA = ("--scalar-replacement=0", "--convert-local-access-chains", "--ssa-rewrite")
_FOLDING = ("--ccp", "--eliminate-dead-branches")


class Level(IntEnum):
    UNIFORM = 0
    STORED = 1
    """The same for all invocations, but read from memory that a browser distrusts."""
    VARYING = 2


class UniformityAnalysis:
    """Of one function with no calls."""

    def __init__(self, editor: Editor, function: Function) -> None:
        self._editor = editor
        self.blocks = {block.label: block for block in function.blocks}
        self._read_only = {b.variable for b in reflect.buffers(editor) if not b.writable}
        self._values: dict[Id, Level] = defaultdict(lambda: Level.UNIFORM)
        """For a pointer, of its indices; for a variable of one invocation, of its contents."""
        self.control = dict.fromkeys(self.blocks, Level.UNIFORM)
        self.following = {label: graph.successors(block) for label, block in self.blocks.items()}
        self.regions = _regions(self.following)
        self._changed = True
        while self._changed:
            self._changed = False
            for block in function.blocks:
                self._visit(block)

    def condition(self, label: Id) -> Level:
        return (
            self._values[self.blocks[label].instructions[-1].args[0]]
            if label in self.regions
            else Level.UNIFORM
        )

    def barriers(self) -> list[tuple[Id, Instruction]]:
        blocks = self.blocks.items()
        return [
            (label, i) for label, b in blocks for i in b.instructions if i.op == "ControlBarrier"
        ]

    def _raise(self, table: dict[Id, Level], key: Id, level: Level) -> None:
        if level > table[key]:
            table[key] = level
            self._changed = True

    def _visit(self, block: Block) -> None:
        for inst in block.instructions:
            if inst.op == "Store":
                root = graph.trace(self._editor, inst.args[0]).root
                if self._storage(root) in ("Function", "Private"):
                    level = max(self.control[block.label], self._of_operands(inst))
                    self._raise(self._values, root, level)
            elif inst.id and inst.op != "Variable":
                self._raise(self._values, inst.id, self._level(inst))
        if level := self.condition(block.label):
            for label in self.regions[block.label]:
                self._raise(self.control, label, level)

    def _storage(self, root: Id) -> str:
        return str(self._editor[self._editor[root].type].args[0])

    def _of_operands(self, inst: Instruction) -> Level:
        return max((self._values[used] for used in inst.used_ids()), default=Level.UNIFORM)

    def _level(self, inst: Instruction) -> Level:
        if inst.op.startswith(("Atomic", "Group", "Subgroup")):
            return Level.VARYING
        level = self._of_operands(inst)
        if inst.op == "Phi":
            paths = (max(self.control[label], self.condition(label)) for label in inst.args[1::2])
            return max(level, *paths)
        if inst.op != "Load":
            return level
        root = graph.trace(self._editor, inst.args[0]).root
        if self._storage(root) == "Input":
            is_uniform = self._editor.decoration("BuiltIn", root) in _UNIFORM_BUILTINS
            return level if is_uniform else Level.VARYING
        is_trusted = self._storage(root) == "Function" or root in self._read_only
        return level if is_trusted else max(level, Level.STORED)


def _regions(following: dict[Id, list[Id]]) -> dict[Id, set[Id]]:
    """For each block that ends in a choice, those that run before its paths meet again."""
    blocks = list(following)
    bits = {label: 1 << index for index, label in enumerate(blocks)}
    certain = dict.fromkeys(blocks, -1)  # as bits, the blocks on every path from each to the end
    changed = True
    while changed:
        changed = False
        for label in reversed(blocks):
            common = -1 if following[label] else 0
            for successor in following[label]:
                common &= certain[successor]
            changed |= certain[label] != common | bits[label]
            certain[label] = common | bits[label]
    regions: dict[Id, set[Id]] = {}
    for label in (label for label in blocks if len(following[label]) > 1):
        meeting = certain[label] & ~bits[label]
        found = regions[label] = set()
        pending = list(following[label])
        while pending:
            if (reached := pending.pop()) not in found and not meeting & bits[reached]:
                found.add(reached)
                pending += following[reached]
    return regions


def flattened(module: Module) -> Module:
    """With no calls, and with values in place of local variables."""
    return _without_idle_phis(spirv_tools.inlined(module, *_TO_SSA))


def _without_idle_phis(module: Module) -> Module:
    """A phi of one value would seem to vary with the branch before it."""
    for function in module.functions:
        while idle := _idle_phis(function):
            for block in function.blocks:
                block.instructions = [inst for inst in block.instructions if inst.id not in idle]
            for inst in function.instructions():
                substitute(inst, idle)
    return module


def _idle_phis(function: Function) -> dict[Id, Id]:
    """With the value of each, which is none of the others."""
    idle: dict[Id, Id] = {}
    for inst in function.instructions():
        values = {idle.get(v, v) for v in inst.args[::2]} - {inst.id} if inst.op == "Phi" else set()
        if len(values) == 1:
            value = values.pop()
            idle = {phi: value if same == inst.id else same for phi, same in idle.items()}
            idle[inst.id] = value
    return idle


def analyses(editor: Editor) -> list[UniformityAnalysis]:
    entries = {entry.args[1] for entry in editor.module.entry_points}
    return [UniformityAnalysis(editor, f) for f in editor.module.functions if f.id in entries]


def settle(context: LoweringContext) -> None:
    """For a browser, refuses the barriers that only some invocations may reach.

    Subgroup barriers that all reach become workgroup barriers. Calls are inlined only where that
    or a browser's analysis demands it, since it costs the names of functions and variables.
    """
    program, editor = context.program, context.editor
    for_browser = context.request.target == "wgsl"
    found = [inst for inst in graph.body(editor.module) if inst.op == "ControlBarrier"]
    has_subgroup_barriers = any(barriers.is_subgroup_barrier(editor, inst) for inst in found)
    if not (has_subgroup_barriers or (found and for_browser)):
        return
    flat = flattened(editor.module)
    if not has_subgroup_barriers:
        levels = (a.control[label] for a in analyses(Editor(flat)) for label, _ in a.barriers())
        if not any(levels):
            return
    adopt(
        program,
        _without_idle_phis(spirv_tools.optimized(flat, "--private-to-local", *_TO_SSA, *_FOLDING)),
    )
    divergent, agreeing = [], set()
    for analysis in analyses(editor):
        reached = {
            label for label, _ in analysis.barriers() if analysis.control[label] < Level.VARYING
        }
        divergent += [inst for label, inst in analysis.barriers() if label not in reached]
        agreeing |= {
            analysis.blocks[label].instructions[-1]
            for label, region in analysis.regions.items()
            if for_browser and analysis.condition(label) == Level.STORED and region & reached
        }
    if for_browser and divergent:
        raise _refusal(editor, divergent[0])
    _repair(editor, divergent, agreeing)


def _refusal(editor: Editor, barrier: Instruction) -> UnsupportedError:
    if barriers.is_subgroup_barrier(editor, barrier):
        what = "a subgroup barrier, except where the whole workgroup reaches it"
    else:
        what = "a barrier under a condition that may differ between invocations"
    return unsupported(f"standard WGSL cannot express {what}", barrier.location)


def _repair(editor: Editor, divergent: list[Instruction], agreeing: set[Instruction]) -> None:
    agree = _agreement(editor) if agreeing else Id(0)

    def rule(code: Code, inst: Instruction) -> Value | None:
        if inst in agreeing:
            choice = code[inst.args[0]]
            if choice.scalar == BOOL:
                inst.args[0] = (
                    code.call(agree, choice.select(code.uint(1), 0)).test("INotEqual", 0).id
                )
            else:
                inst.args[0] = code.call(agree, choice.viewed("uint")).viewed(choice.scalar.kind).id
        elif barriers.is_subgroup_barrier(editor, inst) and inst not in divergent:
            return barriers.widen(code, inst)
        return None

    rewrite(editor, rule)


def _agreement(editor: Editor) -> Id:
    word = editor.type(U32)
    shared = editor.variable("Workgroup", word, AGREED)
    code = Routine(editor, "as_uniform", word, [word])
    with code.when(code.builtin("LocalInvocationIndex", "local_index").test("IEqual", 0)):
        code.do("Store", shared, code.parameters[0])
    return code.finish(code.load(shared))
