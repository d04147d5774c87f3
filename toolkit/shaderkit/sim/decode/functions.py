"""From a function's structured control flow graph to a tree, with every call inlined."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from shaderkit.sim.decode.addresses import CHAINS
from shaderkit.sim.decode.builder import Tree, each, flatten, shaped
from shaderkit.sim.decode.context import DecodingContext
from shaderkit.sim.decode.pointers import Pointer, load
from shaderkit.sim.decode.swizzles import left_out
from shaderkit.sim.ir.dtypes import BOOL, unsigned
from shaderkit.sim.ir.lines import Line, Visit
from shaderkit.sim.ir.nodes import (
    If,
    Jump,
    LabeledBlock,
    Loop,
    Node,
    Operand,
    constant,
    jumps_to,
    walk,
)
from shaderkit.sim.ir.operations import Named, Printf, ReadRegister
from shaderkit.sim.ir.types import ARGUMENT, Type
from shaderkit.spirv import module as spirv
from shaderkit.spirv.fields import is_address
from shaderkit.spirv.grammar import tables
from shaderkit.spirv.module import Id, Instruction

_IGNORED = {"Nop", "AssumeTrueKHR", "LifetimeStart", "LifetimeStop", "SelectionMerge", "LoopMerge"}
_ENDINGS = {"Unreachable", "Kill", "TerminateInvocation"}
_OF_NO_LINE = {"Phi", "Undef", "Unreachable"}
"""They may run although the line that they are filed under does not."""
_JUMPS = {"Branch", "Return"}

Exits = Mapping[Id, LabeledBlock]
"""The labels at which a walk through the graph stops, with the block to jump to."""


class InlinedCall:
    """One inlined call of a function."""

    def __init__(
        self,
        context: DecodingContext,
        function: spirv.Function,
        arguments: tuple[Tree, ...],
        end: LabeledBlock | None,
    ) -> None:
        self.context = context
        self.b = context.builder
        self.declarations = context.declarations
        self.function = function
        self.end, self.number = end, next(context.calls)
        self.caller = self.b.line if end else None
        self.blocks = {block.label: block for block in function.blocks}
        parameters = [p.id for p in function.parameters if p.op == "FunctionParameter"]
        self.values: dict[Id, Tree] = dict(zip(parameters, arguments, strict=True))
        self.incoming: dict[Id, Tree] = {}
        """For each OpPhi, the registers that the edges into its block fill."""
        self.label = Id(0)
        """Of the block that is being decoded."""
        self.result = self._registers(function.header.type)

    def decode(self) -> Tree:
        if not self.function.blocks:
            raise self.b.unsupported("OpFunctionCall of a function with no body")
        for parameter in self.function.parameters if self.context.named else ():
            self._name_parameter(parameter)
        self._walk(self.function.blocks[0].label, {})
        return self.result

    def _name_parameter(self, parameter: Instruction) -> None:
        """At the function's first line. glslang passes a pointer to an unnamed copy."""
        value, name = self.values.get(parameter.id), self.context.editor.name(parameter.id)
        first = next((inst for inst in self.function.instructions() if inst.location), None)
        if first and name and value is not None:
            self._locate(first)
            if not isinstance(value, Pointer):
                self._name(parameter)
            elif value.variable.name == ARGUMENT:
                self._named(name, value.type, load(self.b, value))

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
        if self.declarations.editor[operand].op == "Undef":
            return each(self._read_undefined, value)
        return value

    def _read_undefined(self, x: Operand) -> Operand:
        if x.value is not None:
            return x
        return self.b.perform(ReadRegister("a variable"), [x.dtype], x)[0]

    def _walk(self, label: Id | None, exits: Exits) -> None:
        """Decodes from a label onward. Every path ends in a jump."""
        while label is not None:
            if label in exits:
                self.b.body.append(Jump(exits[label], self.b.line))
                return
            block = self.blocks[label]
            merge = block.merge
            if merge and merge.op == "LoopMerge":
                label = self._loop(block, merge, exits)
            else:
                label = self._block(block, exits)

    @contextmanager
    def _inside(self, block: LabeledBlock) -> Iterator[None]:
        self.b.body.append(block)
        with self.b.into(block.body):
            yield

    def _loop(self, header: spirv.Block, merge: Instruction, exits: Exits) -> Id | None:
        after, continuing = merge.args[:2]
        self._locate(merge)
        whole, trip, main = (LabeledBlock(self.b.line) for _ in range(3))
        loop = Loop([], self.b.line)
        whole.body.append(loop)
        self.b.body.append(whole)
        exits = {**exits, after: whole, header.label: trip}
        with self.b.into(loop.body), self._inside(trip):
            with self._inside(main):
                inner = {continuing: main, **exits}
                self._walk(self._block(header, inner), inner)
            if jumps_to(main):
                self._walk(continuing, exits)
        return after if jumps_to(whole) else None

    def _block(self, block: spirv.Block, exits: Exits) -> Id | None:
        """Decodes one basic block, and gives the label to go on from."""
        *instructions, last = block.instructions
        self.label = block.label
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
        self.b.body.append(Jump(None if last.op in _ENDINGS else self.end, self.b.line))
        return None

    def _selection(self, block: spirv.Block, branch: Instruction, exits: Exits) -> Id | None:
        merge, whole = block.merge, LabeledBlock(self.b.line)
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
                self.b.body.append(If(selector, then, otherwise, whole.line))
        return after if jumps_to(whole) else None

    def _edge(
        self, source: spirv.Block, target: Id, exits: Exits, implied: Mapping[Id, bool]
    ) -> list[Node]:
        body: list[Node] = []
        with self.b.into(body):
            self._fill_phis(source, target, implied)
            self._walk(target, exits)
        return body

    def _switch(self, block: spirv.Block, selector: Operand, args: list[Any], exits: Exits) -> None:
        """A row of tests that jump to the cases, each of which stands after a block of its own."""
        line, selector = self.b.line, self.b.view(selector, unsigned(selector.dtype))
        default, literals = args[0], _cases(args[1:], selector.dtype.itemsize)
        starts = {label: LabeledBlock(line) for label in (*literals, default) if label not in exits}
        bodies: dict[LabeledBlock, list[Node]] = {}
        for label, start in starts.items():
            with self.b.into(bodies.setdefault(start, [])):
                others = {other: b for other, b in starts.items() if other != label}
                self._walk(label, {**exits, **others})
        fallen_into = _fallthrough_order(bodies)

        def arm(label: Id) -> list[Node]:
            edge = self._edge(block, label, {**exits, **starts}, {})
            if label in starts and starts[label] not in fallen_into:
                edge[-1:] = bodies[starts[label]]
            return edge

        tests: list[Node] = []
        with self.b.into(tests):
            for label in (label for label in literals if label != default):
                self.b.line = line
                matches = [self.b.compare("IEqual", selector, n) for n in literals[label]]
                condition = self.b.reduce("LogicalOr", matches)
                tests.append(If(condition, arm(label), [], line))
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
        """BasicBlock that a compiler added has no line, and counts as part of what came before."""
        if inst.location:
            self.b.line = Line(inst.location.file, inst.location.line, self.caller, inst)

    def _count(self, inst: Instruction) -> None:
        self._locate(inst)
        block = self.b.block()
        block.instructions += 1
        if inst.location and inst.op not in _OF_NO_LINE:
            place = inst.location.file, inst.location.line
            block.lines.add(place)
            block.visits.add(Visit(self.number, *place, inst.op in _JUMPS))
            block.labels.add(int(self.label))

    def _instruction(self, inst: Instruction) -> None:
        if self.context.named and (template := self.context.printf_template(inst)) is not None:
            self._locate(inst)
            values = tuple(map(self._operand, inst.args[3:]))
            self.b.perform(Printf(template), (), *flatten(values))
        if inst.op in _IGNORED or self.context.is_non_semantic(inst):
            return
        if inst.op == "Variable":
            self.values[inst.id] = self.context.variable(inst)
            return
        self._count(inst)
        self.values[inst.id] = self._evaluate(inst)
        if parts := self.context.swizzled.get(inst.id):
            self.b.shader.swizzled_away |= left_out(self.values[inst.id], parts)
        if self.context.named:
            self._name(inst)

    def _name(self, inst: Instruction) -> None:
        name = self.context.editor.name(inst.id) if inst.id else None
        if not name or self.declarations.is_void(inst.type):
            return
        if not self.declarations.is_pointer(inst.type):
            type_ = self.declarations.type(inst.type)
            self.values[inst.id] = self._named(name, type_, self.values[inst.id])

    def _named(self, name: str, type_: Type, value: Tree) -> Tree:
        paths = ("" if type_.matrix else type_.path_to(at, t.itemsize) for at, t in type_.leaves)
        pairs = zip(paths, flatten(value), strict=True)
        return shaped(type_, (self.b.perform(Named(name, p), [x.dtype], x)[0] for p, x in pairs))

    def _evaluate(self, inst: Instruction) -> Tree:
        if inst.op == "Phi":
            return self._copied(self._incoming(inst), inst.type)
        if inst.op == "Undef":
            return each(self._read_undefined, self.declarations.evaluate(inst))
        if inst.op == "FunctionCall":
            return self._call(inst)
        if inst.op == "Bitcast" and self.declarations.widened:
            return self._bitcast_of_widened(inst)
        if inst.op in CHAINS and is_address(self.context.editor, inst.type):
            return self.context.addresses.chain(inst, *map(self._operand, inst.args))
        decoder, operands = self.context.decoder(inst)
        self.b.precise = "NoContraction" in self.context.editor.decorations(inst.id)
        typed = not self.declarations.is_void(inst.type)
        if typed and inst.op.endswith(("AccessChain", "CopyObject")):
            typed = not self.declarations.is_pointer(inst.type)
        result = self.declarations.type(inst.type) if typed else None
        values = self.context.addresses.followed(inst, list(map(self._operand, operands)))
        if inst.op in ("ConvertFToS", "ConvertFToU") and self.b.shader.language == "wgsl":
            values = [self._with_nan(inst.args[0])]
        return decoder(self.b, result, *values)

    def _with_nan(self, id_: Id) -> Tree:
        """naga clamps a float before it converts it, which would hide a NaN."""
        b, source, value = self.b, self.context.editor[id_], self._operand(id_)
        if (
            source.op != "ExtInst"
            or source.args[1] != tables()["GLSL.std.450"].by_name["FClamp"].number
        ):
            return value
        given = self._operand(source.args[2])
        return b.select(each(lambda x: b.apply("IsNan", BOOL, x), given), given, value)

    def _bitcast_of_widened(self, inst: Instruction) -> Tree:
        """The bits of a float16 are those of the rounded value."""
        b, type_of, value = self.b, self.declarations.type, self._operand(inst.args[0])
        source = type_of(self.context.editor[inst.args[0]].type, stored=True)
        narrow = each(lambda x: b.convert(x, source.dtype), value)
        cast = self.context.decoder(inst)[0](b, type_of(inst.type, stored=True), narrow)
        return each(lambda x: b.convert(x, type_of(inst.type).dtype), cast)

    def _copied(self, value: Tree, type_: Id) -> Tree:
        registers = self._registers(type_)
        self.b.assign(registers, value)
        return registers

    def _call(self, inst: Instruction) -> Tree:
        arguments = tuple(map(self._operand, inst.args[1:]))
        end = LabeledBlock(self.b.line)
        callee = InlinedCall(self.context, self.context.functions[inst.args[0]], arguments, end)
        with self._inside(end):
            result = callee.decode()
        self.b.line = end.line
        return result


def _implied(block: spirv.Block, taken: bool) -> dict[Id, bool]:
    """What is known on one side of the block's branch. `&&` and `||` hand their condition on."""
    condition = block.instructions[-1].args[0]
    negated = (i.args[0] for i in block.instructions if i.op == "LogicalNot" and i.id == condition)
    return {condition: taken} | dict.fromkeys(negated, not taken)


def _cases(args: list[Any], size: int) -> dict[Id, list[int]]:
    """The selector's values for each label."""
    found: dict[Id, list[int]] = {}
    width = 3 if size == 8 else 2
    for start in range(0, len(args), width):
        *words, label = args[start : start + width]
        value = sum(word << 32 * i for i, word in enumerate(words))
        found.setdefault(label, []).append(value % (1 << 8 * size))
    return found


def _fallthrough_order(bodies: Mapping[LabeledBlock, list[Node]]) -> list[LabeledBlock]:
    """The cases that another falls into, each after that other."""
    following = {
        start: node.target
        for start, body in bodies.items()
        for node in walk(body)
        if isinstance(node, Jump) and node.target and node.target in bodies
    }
    order: list[LabeledBlock] = []
    for start in following:
        if start not in following.values():
            while start in following:
                order.append(start := following[start])
    return order
