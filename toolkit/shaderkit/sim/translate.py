"""From an entry point's structured control flow graph to a tree of steps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from operator import eq, or_
from typing import Any

from shaderkit.model.source import Number
from shaderkit.sim import arithmetic, atomics, barriers, composites, extended, pointers, subgroups
from shaderkit.sim.access import Blame
from shaderkit.sim.builder import Builder, Tree, each, shaped
from shaderkit.sim.builtins import BUILTINS, Builtin
from shaderkit.sim.declarations import Declarations
from shaderkit.sim.faults import Line
from shaderkit.sim.ir import Block, If, Jump, Loop, Node, Scalar, constant, walk
from shaderkit.sim.values import BOOL, Undefined, unsigned
from shaderkit.spirv import module as spirv
from shaderkit.spirv.grammar import tables
from shaderkit.spirv.module import Id, Instruction

_LOWERINGS = (
    arithmetic.LOWERINGS
    | composites.LOWERINGS
    | pointers.LOWERINGS
    | atomics.LOWERINGS
    | barriers.LOWERINGS
    | subgroups.LOWERINGS
)
_IGNORED = {"Nop", "AssumeTrueKHR", "LifetimeStart", "LifetimeStop", "SelectionMerge", "LoopMerge"}
_ENDINGS = {"Unreachable", "Kill", "TerminateInvocation"}

Exits = Mapping[Id, Block]
"""The labels at which a walk through the graph stops, with the block to jump to."""


@dataclass(frozen=True)
class Translation:
    body: list[Node]
    workgroup_size: tuple[int, int, int]
    builder: Builder


def translate(module: spirv.Module, symbol: str, constants: Mapping[str, Number]) -> Translation:
    context = _Context(module, constants)
    entries = (i.args[1] for i in module.entry_points if i.args[0:3:2] == ["GLCompute", symbol])
    if (entry := next(entries, None)) is None:
        raise context.builder.unsupported(f"`{symbol}`, which is no compute entry point")
    size = context.declarations.workgroup_size(module, entry)
    _Call(context, context.functions[entry], (), None).translate()
    return Translation(context.prologue + context.builder.body, size, context.builder)


class _Context:
    """What all the inlined calls of one entry point have in common."""

    def __init__(self, module: spirv.Module, constants: Mapping[str, Number]) -> None:
        self.builder = Builder()
        self.declarations = Declarations(module, constants, self.builder)
        self.functions = {function.id: function for function in module.functions}
        self.imports = {inst.id: inst.args[0] for inst in module.imports}
        self.prologue: list[Node] = []
        self._pointers: dict[Id, pointers.Pointer] = {}

    @contextmanager
    def into(self, body: list[Node]) -> Iterator[None]:
        outer, self.builder.body = self.builder.body, body
        yield
        self.builder.body = outer

    def value(self, id_: Id) -> Tree:
        inst = self.declarations.globals[id_]
        if inst.op != "Variable":
            return self.declarations.constant(id_)
        if id_ not in self._pointers:
            with self.into(self.prologue):
                self._pointers[id_] = self.variable(inst)
        return self._pointers[id_]

    def variable(self, inst: Instruction) -> pointers.Pointer:
        variable = self.declarations.variable(inst)
        if variable.space != "private":
            return pointers.Pointer(variable, variable.type)
        initial = self.declarations.constant(inst.args[1]) if inst.args[1:] else None
        if inst.args[0] == "Input":
            name = self.declarations.decoration(inst.id, "BuiltIn")
            if name not in BUILTINS:
                raise self.builder.unsupported(f"the built-in {name}")
            parts = (
                self.builder.perform(Builtin(name, axis, dtype), [dtype])[0]
                for axis, (_, dtype) in enumerate(variable.type.leaves)
            )
            initial = shaped(variable.type, parts)
        return pointers.declare(self.builder, variable, initial)


class _Call:
    """One inlined call of a function."""

    def __init__(
        self,
        context: _Context,
        function: spirv.Function,
        arguments: tuple[Tree, ...],
        end: Block | None,
    ) -> None:
        self.context = context
        self.b = context.builder
        self.declarations = context.declarations
        self.function = function
        self.end = end
        self.caller = self.b.location if end else None
        self.blocks = {block.label: block for block in function.blocks}
        parameters = [p.id for p in function.parameters if p.op == "FunctionParameter"]
        self.values: dict[Id, Tree] = dict(zip(parameters, arguments, strict=True))
        self.incoming: dict[Id, Tree] = {}
        """For each OpPhi, the registers that the edges into its block fill."""
        self.result = self._registers(function.header.type)

    def translate(self) -> Tree:
        if not self.function.blocks:
            raise self.b.unsupported("OpFunctionCall of a function with no body")
        self._walk(self.function.blocks[0].label, {})
        return self.result

    def _registers(self, type_: Id) -> Tree:
        if self.declarations.is_void(type_):
            return ()
        return self.b.registers(self.declarations.type(type_))

    def _operand(self, operand: Any) -> Tree:
        if not isinstance(operand, Id):
            return operand
        if operand in self.values:
            return self.values[operand]
        value = self.context.value(operand)
        if self.declarations.globals[operand].op == "Undef":
            return each(self._blamed, value)
        return value

    def _blamed(self, x: Scalar) -> Scalar:
        if not isinstance(x.value, Undefined):
            return x
        return self.b.perform(Blame("a variable", self.b.location), [x.dtype], x)[0]

    def _walk(self, label: Id | None, exits: Exits) -> None:
        """Translates from a label onward. Every path ends in a jump."""
        while label is not None:
            if label in exits:
                self.b.body.append(Jump(exits[label]))
                return
            block = self.blocks[label]
            merge = _merge_of(block)
            if merge and merge.op == "LoopMerge":
                label = self._loop(block, merge, exits)
            else:
                label = self._block(block, exits)

    @contextmanager
    def _inside(self, block: Block) -> Iterator[None]:
        self.b.body.append(block)
        with self.context.into(block.body):
            yield

    def _loop(self, header: spirv.Block, merge: Instruction, exits: Exits) -> Id | None:
        after, continuing = merge.args[:2]
        whole, trip, main = Block(), Block(), Block()
        self._locate(merge)
        loop = Loop([], self.b.location)
        whole.body.append(loop)
        self.b.body.append(whole)
        exits = {**exits, after: whole, header.label: trip}
        with self.context.into(loop.body), self._inside(trip):
            with self._inside(main):
                inner = {continuing: main, **exits}
                self._walk(self._block(header, inner), inner)
            if _is_target(main, main.body):
                self._walk(continuing, exits)
        return after if _is_target(whole, whole.body) else None

    def _block(self, block: spirv.Block, exits: Exits) -> Id | None:
        """Translates one basic block, and gives the label to go on from."""
        *instructions, last = block.instructions
        for inst in instructions:
            self._instruction(inst)
        self._count(last)
        if last.op == "Branch":
            self._fill_phis(block, last.args[0], {})
            return Id(last.args[0])
        if last.op in ("BranchConditional", "Switch"):
            return self._selection(block, last, exits)
        if last.op == "ReturnValue":
            self.b.assign(self.result, self._operand(last.args[0]))
        elif last.op != "Return" and last.op not in _ENDINGS:
            raise self.b.unsupported(f"Op{last.op}")
        self.b.body.append(Jump(None if last.op in _ENDINGS else self.end))
        return None

    def _selection(self, block: spirv.Block, branch: Instruction, exits: Exits) -> Id | None:
        merge, whole = _merge_of(block), Block()
        after: Id | None = merge.args[0] if merge and merge.op == "SelectionMerge" else None
        if after is not None:
            exits = {**exits, after: whole}
        with self._inside(whole):
            selector = self._operand(branch.args[0])
            if branch.op == "Switch":
                self._switch(block, selector, branch.args[1:], exits)
            else:
                then, otherwise = (
                    self._edge(block, target, exits, _implied(block, taken))
                    for target, taken in zip(branch.args[1:3], (True, False), strict=True)
                )
                self.b.body.append(If(selector, then, otherwise))
        return after if _is_target(whole, whole.body) else None

    def _edge(
        self, source: spirv.Block, target: Id, exits: Exits, implied: Mapping[Id, bool]
    ) -> list[Node]:
        body: list[Node] = []
        with self.context.into(body):
            self._fill_phis(source, target, implied)
            self._walk(target, exits)
        return body

    def _switch(self, block: spirv.Block, selector: Scalar, args: list[Any], exits: Exits) -> None:
        """A row of tests that jump to the cases, each of which stands after a block of its own."""
        selector = self.b.view(selector, unsigned(selector.dtype))
        default, literals = args[0], _cases(args[1:], selector.dtype.itemsize)
        starts = {label: Block() for label in (*literals, default) if label not in exits}
        bodies: dict[Block, list[Node]] = {}
        for label, start in starts.items():
            with self.context.into(bodies.setdefault(start, [])):
                others = {other: b for other, b in starts.items() if other != label}
                self._walk(label, {**exits, **others})
        fallen_into = _fallthrough_order(bodies)

        def arm(label: Id) -> list[Node]:
            edge = self._edge(block, label, {**exits, **starts}, {})
            if label in starts and starts[label] not in fallen_into:
                edge[-1:] = bodies[starts[label]]
            return edge

        tests: list[Node] = []
        with self.context.into(tests):
            for label in (label for label in literals if label != default):
                matches = [self.b.compare(eq, selector, n) for n in literals[label]]
                condition = reduce(lambda x, y: self.b.binary(or_, x, y), matches)
                tests.append(If(condition, arm(label), []))
            tests += arm(default)
        for start in fallen_into:
            start.body = tests
            tests = [start, *bodies[start]]
        self.b.body += tests

    def _fill_phis(self, source: spirv.Block, target: Id, implied: Mapping[Id, bool]) -> None:
        for inst in self.blocks[target].instructions:
            if inst.op == "Phi":
                value = inst.args[inst.args.index(source.label, 1) - 1]
                given = constant(BOOL, implied[value]) if value in implied else self._operand(value)
                self.b.assign(self._incoming(inst), given)

    def _incoming(self, phi: Instruction) -> Tree:
        if phi.id not in self.incoming:
            self.incoming[phi.id] = self._registers(phi.type)
        return self.incoming[phi.id]

    def _locate(self, inst: Instruction) -> None:
        """Code that a compiler added has no line, and counts as part of what came before."""
        if inst.location:
            self.b.location = Line(inst.location.file, inst.location.line, self.caller)

    def _count(self, inst: Instruction) -> None:
        self._locate(inst)
        self.b.code().instructions += 1

    def _instruction(self, inst: Instruction) -> None:
        if inst.op in _IGNORED:
            return
        if inst.op.startswith("ExtInst"):
            if self.context.imports[inst.args[0]].startswith("NonSemantic."):
                return
        elif inst.op == "Variable":
            self.values[inst.id] = self.context.variable(inst)
            return
        self._count(inst)
        self.values[inst.id] = self._evaluate(inst)

    def _evaluate(self, inst: Instruction) -> Tree:
        if inst.op == "Phi":
            return self._copied(self._incoming(inst), inst.type)
        if inst.op == "Undef":
            return each(self._blamed, self.declarations.evaluate(inst))
        if inst.op == "FunctionCall":
            return self._call(inst)
        lowering, operands = _LOWERINGS.get(inst.op), inst.args
        if inst.op == "ExtInst":
            lowering, operands = self._extended(*inst.args[:2]), inst.args[2:]
        if lowering is None:
            raise self.b.unsupported(f"Op{inst.op}")
        typed = not self.declarations.is_void(inst.type)
        if typed and inst.op.endswith(("AccessChain", "CopyObject")):
            typed = not self.declarations.is_pointer(inst.type)
        result = self.declarations.type(inst.type) if typed else None
        return lowering(self.b, result, *map(self._operand, operands))

    def _copied(self, value: Tree, type_: Id) -> Tree:
        registers = self._registers(type_)
        self.b.assign(registers, value)
        return registers

    def _extended(self, set_: Id, number: int) -> Any:
        library = self.context.imports[set_]
        entry = tables()[library].by_number.get(number) if library == "GLSL.std.450" else None
        if entry is None or entry.name not in extended.LOWERINGS:
            raise self.b.unsupported(f"OpExtInst {entry.name if entry else number} of {library}")
        return extended.LOWERINGS[entry.name]

    def _call(self, inst: Instruction) -> Tree:
        arguments = tuple(map(self._operand, inst.args[1:]))
        end, location = Block(), self.b.location
        callee = _Call(self.context, self.context.functions[inst.args[0]], arguments, end)
        with self._inside(end):
            result = callee.translate()
        self.b.location = location
        return result


def _merge_of(block: spirv.Block) -> Instruction | None:
    before_last = block.instructions[-2:-1]
    return before_last[0] if before_last and before_last[0].op.endswith("Merge") else None


def _implied(block: spirv.Block, taken: bool) -> dict[Id, bool]:
    """What is known on one side of the block's branch. `&&` and `||` hand their condition on."""
    condition = block.instructions[-1].args[0]
    negated = (i.args[0] for i in block.instructions if i.op == "LogicalNot" and i.id == condition)
    return {condition: taken} | dict.fromkeys(negated, not taken)


def _is_target(block: Block, body: list[Node]) -> bool:
    return any(isinstance(node, Jump) and node.target is block for node in walk(body))


def _cases(args: list[Any], size: int) -> dict[Id, list[int]]:
    """The selector's values for each label."""
    found: dict[Id, list[int]] = {}
    width = 3 if size == 8 else 2
    for start in range(0, len(args), width):
        *words, label = args[start : start + width]
        value = sum(word << 32 * i for i, word in enumerate(words))
        found.setdefault(label, []).append(value % (1 << 8 * size))
    return found


def _fallthrough_order(bodies: Mapping[Block, list[Node]]) -> list[Block]:
    """The cases that another falls into, each after that other."""
    following = {
        start: node.target
        for start, body in bodies.items()
        for node in walk(body)
        if isinstance(node, Jump) and node.target and node.target in bodies
    }
    order: list[Block] = []
    for start in following:
        if start not in following.values():
            while start in following:
                order.append(start := following[start])
    return order
