"""Looks things up in a module, and adds types, constants, names and decorations to it."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from shaderkit.model.source import Number
from shaderkit.spirv.module import Id, Instruction, Module

_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}
_NUMBER_TYPES = ("TypeBool", "TypeInt", "TypeFloat")
_UNIQUE = (*_NUMBER_TYPES, "TypeVoid", "TypeVector", "TypeMatrix", "TypePointer", "TypeFunction")
_UNIQUE_CONSTANTS = ("Constant", "ConstantTrue", "ConstantFalse", "ConstantComposite")


@dataclass(frozen=True)
class ScalarType:
    kind: str
    """ "bool", "int", "uint" or "float"."""
    bits: int = 32

    @property
    def dtype(self) -> str:
        return "bool" if self.kind == "bool" else f"{self.kind}{self.bits}"

    def encode(self, value: Number) -> int:
        if self.kind == "float":
            return int.from_bytes(struct.pack(_FLOAT_FORMATS[self.bits], value), "little")
        return int(value) & (1 << self.bits) - 1

    def decode(self, bits: int) -> Number:
        bits &= (1 << self.bits) - 1
        if self.kind == "float":
            data = bits.to_bytes(self.bits // 8, "little")
            return float(struct.unpack(_FLOAT_FORMATS[self.bits], data)[0])
        if self.kind == "int" and bits >> self.bits - 1:
            return bits - (1 << self.bits)
        return bool(bits) if self.kind == "bool" else bits


BOOL, U32 = ScalarType("bool"), ScalarType("uint")
F16, F32 = ScalarType("float", 16), ScalarType("float")


class Editor:
    """New globals go to the end of their section; `prune` puts them in order."""

    def __init__(self, module: Module, specialization: Mapping[int, Number] | None = None) -> None:
        self.module = module
        self.specialization = specialization or {}
        """Values by SpecId, which `constants.evaluate` takes over the defaults."""
        self.index()

    def index(self) -> None:
        """Catches up with changes made to the module behind the editor's back."""
        module = self.module
        self.definitions = module.definitions()
        # The first name counts: glslang names a constant again for each `const` that equals it.
        self._names = {tuple(inst.args[:-1]): inst.args[-1] for inst in reversed(module.names)}
        self._decorations: dict[tuple[int, ...], dict[str, list[Any]]] = defaultdict(dict)
        for inst in module.decorations:
            self._index_decoration(inst)
        self._interned = {
            (inst.op, inst.type, *inst.args): inst.id
            for inst in reversed(module.globals)
            if inst.op in _UNIQUE or (inst.op in _UNIQUE_CONSTANTS and not self.name(inst.id))
        }

    def _index_decoration(self, inst: Instruction) -> None:
        if inst.op == "GroupDecorate":
            for target in inst.args[1:]:
                self._decorations[target,] |= self._decorations[inst.args[0],]
        elif inst.op in ("Decorate", "MemberDecorate"):
            split = 1 if inst.op == "Decorate" else 2
            self._decorations[tuple(inst.args[:split])][inst.args[split]] = inst.args[split + 1 :]

    def __getitem__(self, result: Id) -> Instruction:
        return self.definitions[result]

    def name(self, *target: int) -> str:
        """Of an id, or of a struct and the index of a member."""
        return str(self._names.get(target, ""))

    def set_name(self, name: str, *target: int) -> None:
        if target in self._names:
            self.module.names = [i for i in self.module.names if tuple(i.args[:-1]) != target]
        self._names[target] = name
        op = "Name" if len(target) == 1 else "MemberName"
        self.module.names.append(Instruction(op, [*target, name]))

    def decorations(self, *target: int) -> Mapping[str, list[Any]]:
        return self._decorations.get(target, {})

    def decoration(self, kind: str, *target: int) -> Any:
        """The first operand of a decoration, or `None`."""
        return next(iter(self.decorations(*target).get(kind, ())), None)

    def decorate(self, target: Id, kind: str, *operands: Any, member: int | None = None) -> None:
        if member is None:
            self.undecorate(target, kind)
            inst = Instruction("Decorate", [target, kind, *operands])
        else:
            inst = Instruction("MemberDecorate", [target, member, kind, *operands])
        self.module.decorations.append(inst)
        self._index_decoration(inst)

    def undecorate(self, target: Id, kind: str) -> None:
        if self._decorations[target,].pop(kind, None) is not None:
            self.module.decorations = [
                inst for inst in self.module.decorations if inst.args[:2] != [target, kind]
            ]

    def declare(self, op: str, *args: Any, type: Id = Id(0)) -> Id:  # noqa: B008
        inst = Instruction(op, list(args), type, self.module.new_id())
        self.module.globals.append(inst)
        self.definitions[inst.id] = inst
        return inst.id

    def intern(self, op: str, *args: Any, type: Id = Id(0)) -> Id:  # noqa: B008
        key = (op, type, *args)
        if key not in self._interned:
            self._interned[key] = self.declare(op, *args, type=type)
        return self._interned[key]

    def variable(self, storage: str, pointee: Id, name: str) -> Id:
        variable = self.declare("Variable", storage, type=self.pointer(storage, pointee))
        self.set_name(name, variable)
        return variable

    def variables(self, *storage: str) -> list[Instruction]:
        return [i for i in self.module.globals if i.op == "Variable" and i.args[0] in storage]

    def type(self, scalar: ScalarType, lanes: int = 1) -> Id:
        if lanes > 1:
            return self.intern("TypeVector", self.type(scalar), lanes)
        if scalar.kind == "bool":
            return self.intern("TypeBool")
        if scalar.kind == "float":
            return self.intern("TypeFloat", scalar.bits)
        return self.intern("TypeInt", scalar.bits, int(scalar.kind == "int"))

    @property
    def void(self) -> Id:
        return self.intern("TypeVoid")

    def pointer(self, storage: str, pointee: Id) -> Id:
        return self.intern("TypePointer", storage, pointee)

    def pointee(self, pointer: Id) -> Id:
        """The type that a pointer value points to."""
        return Id(self[self[pointer].type].args[1])

    def scalar(self, type: Id) -> ScalarType | None:
        """What a scalar, vector or matrix type is made of."""
        inst = self.definitions.get(type)
        if inst is None:
            return None
        if inst.op in ("TypeVector", "TypeMatrix"):
            return self.scalar(inst.args[0])
        if inst.op == "TypeInt":
            return ScalarType("int" if inst.args[1] else "uint", inst.args[0])
        if inst.op == "TypeFloat":
            # To us, bfloat16 and the 8-bit floats are only bits.
            return ScalarType("uint" if inst.args[1:] else "float", inst.args[0])
        return BOOL if inst.op == "TypeBool" else None

    def lanes(self, type: Id) -> int:
        return int(self[type].args[1]) if self[type].op == "TypeVector" else 1

    def part(self, type: Id, index: int = 0) -> Id:
        """The type of a member, element, column or component."""
        inst = self[type]
        return Id(inst.args[index if inst.op == "TypeStruct" else 0])

    def type_at(self, pointer: Id, indices: Iterable[Id]) -> Id:
        """The type that an access chain reaches."""
        type = self.pointee(pointer)
        for index in indices:
            type = self.part(type, self[index].args[0] if self[type].op == "TypeStruct" else 0)
        return type

    def scalars_within(self, type: Id) -> set[ScalarType]:
        inst = self[type]
        if inst.op in ("TypeArray", "TypeRuntimeArray"):
            return self.scalars_within(inst.args[0])
        if inst.op == "TypeStruct":
            return {scalar for member in inst.args for scalar in self.scalars_within(member)}
        return {scalar} if (scalar := self.scalar(type)) else set()

    def constant(self, type: Id, value: Number) -> Id:
        """A scalar, or a vector with the value in every lane."""
        if (lanes := self.lanes(type)) > 1:
            lane = self.constant(self.part(type), value)
            return self.intern("ConstantComposite", *[lane] * lanes, type=type)
        op, words = self.literal(type, value)
        return self.intern(op, *words, type=type)

    def literal(self, type: Id, value: Number) -> tuple[str, list[int]]:
        """The opcode and operands of a scalar constant."""
        scalar = self.scalar(type)
        assert scalar is not None
        if scalar.kind == "bool":
            return "ConstantTrue" if value else "ConstantFalse", []
        bits = scalar.encode(value)
        if scalar.kind == "int":
            bits = int(scalar.decode(bits))  # narrow signed literals are stored sign-extended
        return "Constant", [bits >> shift & 0xFFFFFFFF for shift in range(0, scalar.bits, 32)]

    def uint(self, value: int) -> Id:
        return self.constant(self.type(U32), value)

    def null(self, type: Id) -> Id:
        return self.intern("ConstantNull", type=type)

    def builtin(self, name: str, type: Id, label: str) -> Id:
        """The input variable of a built-in, declared with this type and label if it is new."""
        for variable in self.variables("Input"):
            if self.decoration("BuiltIn", variable.id) == name:
                return variable.id
        declared = self.variable("Input", type, label)
        self.decorate(declared, "BuiltIn", name)
        return declared

    def standard_library(self) -> Id:
        for inst in self.module.imports:
            if inst.args[0] == "GLSL.std.450":
                return inst.id
        inst = Instruction("ExtInstImport", ["GLSL.std.450"], id=self.module.new_id())
        self.module.imports.append(inst)
        self.definitions[inst.id] = inst
        return inst.id
