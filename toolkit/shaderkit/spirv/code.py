"""Writes instructions, with Python's operators standing for integer arithmetic."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from shaderkit.model.source import Number
from shaderkit.spirv.editor import BOOL, U32, Editor, ScalarType
from shaderkit.spirv.grammar import tables
from shaderkit.spirv.module import Block, Function, Id, Instruction, Location


@dataclass(frozen=True, eq=False)
class Value:
    """A result. A Python number beside it becomes a constant of its type."""

    code: "Code"
    id: Id

    @property
    def type(self) -> Id:
        return self.code.editor[self.id].type

    @property
    def scalar(self) -> ScalarType:
        scalar = self.code.editor.scalar(self.type)
        assert scalar is not None
        return scalar

    @property
    def lanes(self) -> int:
        return self.code.editor.lanes(self.type)

    def like(self, other: "Value | Number") -> "Value":
        if isinstance(other, Value):
            return other
        return self.code[self.code.editor.constant(self.type, other)]

    def apply(self, op: str, *others: "Value | Number") -> "Value":
        return self.code.op(op, self.type, self, *map(self.like, others))

    def convert(self, op: str, scalar: ScalarType) -> "Value":
        """Lane by lane; nothing to do if the type is the same."""
        if scalar == self.scalar:
            return self
        return self.code.op(op, self.code.editor.type(scalar, self.lanes), self)

    def viewed(self, kind: str) -> "Value":
        """The same bits as "int", "uint" or "float"."""
        return self.convert("Bitcast", replace(self.scalar, kind=kind))

    def test(self, op: str, *others: "Value | Number") -> "Value":
        result = self.code.editor.type(BOOL, self.lanes)
        return self.code.op(op, result, self, *map(self.like, others))

    def select(self, if_true: "Value", if_false: "Value | Number") -> "Value":
        return self.code.op("Select", if_true.type, self, if_true, if_true.like(if_false))

    def part(self, index: int) -> "Value":
        part_type = self.code.editor.part(self.type, index)
        return self.code.op("CompositeExtract", part_type, self, index)

    def components(self) -> list["Value"]:
        return [self] if self.lanes == 1 else [self.part(lane) for lane in range(self.lanes)]

    def __add__(self, other: "Value | int") -> "Value":
        return self if other == 0 else self.apply("IAdd", other)

    def __sub__(self, other: "Value | int") -> "Value":
        return self if other == 0 else self.apply("ISub", other)

    def __mul__(self, other: "Value | int") -> "Value":
        return self if other == 1 else self.apply("IMul", other)

    def __floordiv__(self, other: "Value | int") -> "Value":
        op = "SDiv" if self.scalar.kind == "int" else "UDiv"
        return self if other == 1 else self.apply(op, other)

    def __and__(self, other: "Value | int") -> "Value":
        return self.apply("BitwiseAnd", other)

    def __or__(self, other: "Value | int") -> "Value":
        return self.apply("BitwiseOr", other)

    def __xor__(self, other: "Value | int") -> "Value":
        return self.apply("BitwiseXor", other)

    def __invert__(self) -> "Value":
        return self.apply("Not")

    def __lshift__(self, other: "Value | int") -> "Value":
        return self._shift("ShiftLeftLogical", other)

    def __rshift__(self, other: "Value | int") -> "Value":
        signed = self.scalar.kind == "int"
        return self._shift("ShiftRightArithmetic" if signed else "ShiftRightLogical", other)

    def _shift(self, op: str, amount: "Value | int") -> "Value":
        if isinstance(amount, Value):
            return self.apply(op, amount)
        return self.apply(op, self.code.uint(amount, self.lanes)) if amount else self


class Code:
    """A run of instructions under construction."""

    def __init__(self, editor: Editor, location: Location | None = None) -> None:
        self.editor = editor
        self.location = location
        self.instructions: list[Instruction] = []

    def __getitem__(self, result: Id) -> Value:
        return Value(self, result)

    def op(self, op: str, type: Id, *args: Any) -> Value:
        inst = self.do(op, *args)
        inst.type, inst.id = type, self.editor.module.new_id()
        self.editor.definitions[inst.id] = inst
        return self[inst.id]

    def do(self, op: str, *args: Any) -> Instruction:
        """An instruction with no result."""
        operands = [arg.id if isinstance(arg, Value) else arg for arg in args]
        self.instructions.append(Instruction(op, operands, location=self.location))
        return self.instructions[-1]

    def repeat(self, inst: Instruction, *args: Any, type: Id | None = None) -> Value:
        """The same operation on other operands."""
        if inst.id:
            return self.op(inst.op, type or inst.type, *args)
        self.do(inst.op, *args)
        return self.nothing

    @property
    def nothing(self) -> Value:
        """What a rule answers for an instruction with no result."""
        return self[Id(0)]

    def uint(self, value: int, lanes: int = 1) -> Value:
        return self[self.editor.constant(self.editor.type(U32, lanes), value)]

    def standard(self, name: str, type: Id, *args: Value) -> Value:
        number = tables()["GLSL.std.450"].by_name[name].number
        return self.op("ExtInst", type, self.editor.standard_library(), number, *args)

    def construct(self, type: Id, parts: Sequence[Value]) -> Value:
        if len(parts) == 1 and parts[0].type == type:
            return parts[0]
        return self.op("CompositeConstruct", type, *parts)

    def vector(self, parts: Sequence[Value]) -> Value:
        return self.construct(self.editor.type(parts[0].scalar, len(parts)), parts)

    def chain(self, base: Id, indices: Sequence[Value]) -> Id:
        """A pointer into what `base` points to."""
        editor = self.editor
        pointee = editor.type_at(base, (index.id for index in indices))
        pointer = editor.pointer(editor[editor[base].type].args[0], pointee)
        return self.op("AccessChain", pointer, base, *indices).id if indices else base

    def load(self, pointer: Id) -> Value:
        return self.op("Load", self.editor.pointee(pointer), pointer)

    def call(self, function: Id, *args: Value) -> Value:
        return self.op("FunctionCall", self.editor[function].type, function, *args)

    def builtin(self, name: str, label: str, lanes: int = 1) -> Value:
        variable = self.editor.builtin(name, self.editor.type(U32, lanes), label)
        return self.load(variable).viewed("uint")


class Routine(Code):
    """A new function, added to the module at once."""

    def __init__(self, editor: Editor, name: str, result: Id, parameters: Sequence[Id] = ()):
        super().__init__(editor)
        self.id = self.op(
            "Function", result, 0, editor.intern("TypeFunction", result, *parameters)
        ).id
        self.parameters = [self.op("FunctionParameter", type) for type in parameters]
        self.function = Function(self.instructions[0], self.instructions[1:])
        editor.module.functions.append(self.function)
        editor.set_name(name, self.id)
        self.start(editor.module.new_id())

    def start(self, label: Id) -> None:
        self.instructions = []
        self.function.blocks.append(Block(label, self.instructions))

    def labels(self, number: int) -> list[Id]:
        return [self.editor.module.new_id() for _ in range(number)]

    def local(self, type: Id, name: str) -> Id:
        variable = self.op("Variable", self.editor.pointer("Function", type), "Function").id
        self.function.blocks[0].instructions.insert(0, self.instructions.pop())
        self.editor.set_name(name, variable)
        return variable

    def finish(self, result: Value | None = None) -> Id:
        if result is None or not result.id:
            self.do("Return")
        else:
            self.do("ReturnValue", result)
        return self.id

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        body, merge = self.labels(2)
        self.do("SelectionMerge", merge, 0)
        self.do("BranchConditional", condition, body, merge)
        self.start(body)
        yield
        self.do("Branch", merge)
        self.start(merge)

    @contextmanager
    def counting(self, first: Value, end: Value, step: Value) -> Iterator[Value]:
        counter = self.local(first.type, "i")
        self.do("Store", counter, first)
        header, check, body, advance, merge = self.labels(5)
        self.do("Branch", header)
        self.start(header)
        self.do("LoopMerge", merge, advance, 0)
        self.do("Branch", check)
        self.start(check)
        self.do("BranchConditional", self.load(counter).test("ULessThan", end), body, merge)
        self.start(body)
        yield self.load(counter)
        self.do("Branch", advance)
        self.start(advance)
        self.do("Store", counter, self.load(counter) + step)
        self.do("Branch", header)
        self.start(merge)


Rule = Callable[[Code, Instruction], Value | None]
"""Writes what replaces an instruction and answers with its result. With `None` the instruction
stays, after whatever was written."""


def rewrite(editor: Editor, rule: Rule) -> None:
    """Applies a rule to the functions that exist now."""
    replaced: dict[Id, Id] = {}
    for function in list(editor.module.functions):
        for block in function.blocks:
            code = Code(editor)
            for inst in block.instructions:
                code.location = inst.location
                if replaced:
                    substitute(inst, replaced)
                result = rule(code, inst)
                if result is None:
                    code.instructions.append(inst)
                elif inst.id:
                    replaced[inst.id] = result.id
            block.instructions = _merge_last(code.instructions)
    for function in editor.module.functions if replaced else ():
        for inst in function.instructions():
            if inst.op == "Phi":
                substitute(inst, replaced)


def _merge_last(instructions: list[Instruction]) -> list[Instruction]:
    """What a rule wrote for a terminator belongs before the merge instruction."""
    body = instructions[:-1]
    merges = [inst for inst in body if inst.op.endswith("Merge")]
    return [inst for inst in body if inst not in merges] + merges + instructions[-1:]


def substitute(inst: Instruction, replaced: dict[Id, Id]) -> None:
    inst.type = replaced.get(inst.type, inst.type)
    inst.args = [replaced.get(arg, arg) if isinstance(arg, Id) else arg for arg in inst.args]


def operation(editor: Editor, inst: Instruction) -> tuple[str, list[Any]]:
    """An instruction's name and operands, seeing through calls of the standard library."""
    if inst.op == "ExtInst" and editor[inst.args[0]].args[0] == "GLSL.std.450":
        return tables()["GLSL.std.450"].by_number[inst.args[1]].name, inst.args[2:]
    return inst.op, inst.args


def prepend(function: Function, code: Code) -> None:
    """Puts code at the start of a function, after its variables."""
    first = function.blocks[0].instructions
    start = max((i + 1 for i, inst in enumerate(first) if inst.op == "Variable"), default=0)
    first[start:start] = code.instructions
