"""What a module declares outside its functions, worked out when first needed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from shaderkit.model.source import Number
from shaderkit.sim import arithmetic, composites
from shaderkit.sim.builder import Builder, Tree, shaped
from shaderkit.sim.ir import Scalar, constant
from shaderkit.sim.types import Field, Space, Type, Variable, round_up, stored_as
from shaderkit.sim.values import BOOL, Dtype, unsigned, unwritten
from shaderkit.spirv.module import Id, Instruction, Module

_SPACES: dict[str, Space] = {
    "StorageBuffer": "buffer",
    "Uniform": "uniform",
    "PushConstant": "push",
    "Workgroup": "workgroup",
    "Private": "private",
    "Function": "private",
    "Input": "private",
}
_CONSTANT_LOWERINGS = arithmetic.LOWERINGS | composites.LOWERINGS
_MOST_SCALARS = 1 << 20


class Declarations:
    def __init__(self, module: Module, constants: Mapping[str, Number], builder: Builder) -> None:
        self.globals = {inst.id: inst for inst in module.globals}
        self._builder = builder
        self._given = constants
        self._types: dict[Id, Type] = {}
        self._constants: dict[Id, Tree] = {}
        self._names: dict[Any, str] = {}
        self._decorations: dict[Any, dict[str, Any]] = defaultdict(dict)
        for inst in module.names:
            subject = inst.args[0] if inst.op == "Name" else tuple(inst.args[:2])
            self._names[subject] = inst.args[-1]
        for inst in module.decorations:
            self._note(inst)

    def _note(self, inst: Instruction) -> None:
        if inst.op == "GroupDecorate":
            for target in inst.args[1:]:
                self._decorations[target] |= self._decorations[inst.args[0]]
        elif inst.op in ("Decorate", "MemberDecorate"):
            skip = 1 if inst.op == "Decorate" else 2
            subject = inst.args[0] if skip == 1 else tuple(inst.args[:2])
            name, *values = inst.args[skip:]
            self._decorations[subject][name] = values[0] if values else True

    def decoration(self, subject: Any, name: str) -> Any:
        return self._decorations[subject].get(name)

    def is_void(self, id_: Id) -> bool:
        return not id_ or self.globals[id_].op == "TypeVoid"

    def is_pointer(self, id_: Id) -> bool:
        return self.globals[id_].op == "TypePointer"

    def type(self, id_: Id) -> Type:
        if id_ not in self._types:
            self._types[id_] = self._make_type(self.globals[id_])
        return self._types[id_]

    def _make_type(self, inst: Instruction) -> Type:
        if inst.op in ("TypeBool", "TypeInt", "TypeFloat"):
            dtype = self._dtype(inst)
            return Type("scalar", stored_as(dtype).itemsize, dtype)
        if inst.op == "TypeStruct":
            return self._struct(inst)
        if inst.op in ("TypeVector", "TypeMatrix"):
            element, count = self.type(inst.args[0]), inst.args[1]
            kind: Any = inst.op.removeprefix("Type").lower()
            return Type(kind, count * element.size, element.dtype, element, count, element.size)
        if inst.op in ("TypeArray", "TypeRuntimeArray"):
            element = self.type(inst.args[0])
            count = max(0, int(self.constant(inst.args[1]).value)) if inst.args[1:] else None
            stride = self.decoration(inst.id, "ArrayStride") or element.size
            return Type("array", (count or 0) * stride, element.dtype, element, count, stride)
        if inst.op == "TypePointer":
            raise self._builder.unsupported(f"a {inst.args[0]} pointer (OpTypePointer) as a value")
        raise self._builder.unsupported(f"Op{inst.op}")

    def _dtype(self, inst: Instruction) -> Dtype:
        if inst.op == "TypeBool":
            return BOOL
        if inst.op == "TypeInt":
            return np.dtype(f"{'i' if inst.args[1] else 'u'}{inst.args[0] // 8}")
        if inst.args[1:]:
            raise self._builder.unsupported("OpTypeFloat with an encoding (bfloat16, float8)")
        return np.dtype(f"f{inst.args[0] // 8}")

    def _struct(self, inst: Instruction) -> Type:
        fields: list[Field] = []
        end = 0
        for index, member in enumerate(inst.args):
            subject, type_ = (inst.id, index), self.type(member)
            if stride := self.decoration(subject, "MatrixStride"):
                type_ = type_.with_matrix_layout(stride, self.decoration(subject, "RowMajor"))
            offset = self.decoration(subject, "Offset")
            offset = round_up(end, type_.alignment) if offset is None else offset
            name = self._names.get(subject, "" if len(inst.args) == 1 else f"(member {index})")
            wrapper = len(inst.args) == 1 and name.startswith("_")
            fields.append(Field("" if wrapper else name, offset, type_))
            end = max(end, offset + type_.size)
        struct = Type("struct", end, fields=tuple(fields))
        return replace(struct, size=round_up(end, struct.alignment))

    def constant(self, id_: Id) -> Tree:
        if id_ not in self._constants:
            self._constants[id_] = self.evaluate(self.globals[id_])
        return self._constants[id_]

    def evaluate(self, inst: Instruction) -> Tree:
        type_, op = self.type(inst.type), inst.op.removeprefix("Spec")
        key = self.decoration(inst.id, "SpecId")
        if key is not None and str(key) in self._given:
            return Scalar(
                type_.dtype, value=np.array(self._given[str(key)]).astype(type_.dtype)[()]
            )
        if op in ("ConstantTrue", "ConstantFalse"):
            return constant(BOOL, op == "ConstantTrue")
        if op == "Constant":
            bits = sum(word << 32 * i for i, word in enumerate(inst.args))
            raw = np.uint64(bits).astype(unsigned(type_.dtype))
            return Scalar(type_.dtype, value=raw.view(type_.dtype))
        if op in ("ConstantNull", "Undef"):
            return self._filled(type_, defined=op != "Undef")
        op, *operands = inst.args if op == "ConstantOp" else (op, *inst.args)
        if op not in _CONSTANT_LOWERINGS:
            raise self._builder.unsupported(f"Op{op}")
        resolved = [self.constant(x) if isinstance(x, Id) else x for x in operands]
        return _CONSTANT_LOWERINGS[op](self._builder, type_, *resolved)

    def _filled(self, type_: Type, defined: bool) -> Tree:
        if type_.size > 4 * _MOST_SCALARS:
            raise self._builder.unsupported(f"a constant of {type_.size:,} bytes")
        dtypes = (dtype for _, dtype in type_.leaves)
        return shaped(
            type_, (constant(d, 0) if defined else Scalar(d, value=unwritten(d)) for d in dtypes)
        )

    def variable(self, inst: Instruction) -> Variable:
        pointee: Id = self.globals[inst.type].args[1]
        type_, space = self.type(pointee), _SPACES.get(inst.args[0])
        if space is None:
            raise self._builder.unsupported(f"OpVariable in {inst.args[0]} storage")
        name = self._names.get(inst.id, "")
        if inst.args[0] == "Function" and name in ("param", "tempArg"):  # glslang's copies
            name = "(argument)"
        if space == "workgroup":
            overlaid = bool(self.decoration(pointee, "Block"))
            return Variable(name, space, type_, overlaid=overlaid, zeroed=len(inst.args) > 1)
        if space not in ("buffer", "uniform"):
            return Variable(name, space, type_)
        arrayed = type_.kind == "array"
        if arrayed:
            pointee = self.globals[pointee].args[0]
        if self.decoration(pointee, "BufferBlock"):
            space = "buffer"
        group, binding = (self.decoration(inst.id, n) or 0 for n in ("DescriptorSet", "Binding"))
        return Variable(name, space, self.type(pointee), (group, binding), arrayed)

    def workgroup_size(self, module: Module, function: Id) -> tuple[int, int, int]:
        sizes = [1, 1, 1]
        for inst in module.execution_modes:
            if inst.args[:2] == [function, "LocalSize"]:
                sizes = inst.args[2:]
            elif inst.args[:2] == [function, "LocalSizeId"]:
                sizes = [int(self.constant(id_).value) for id_ in inst.args[2:]]
        for id_, inst in self.globals.items():
            if "Constant" in inst.op and self.decoration(id_, "BuiltIn") == "WorkgroupSize":
                sizes = [int(part.value) for part in self.constant(id_)]
        return sizes[0], sizes[1], sizes[2]
