"""What a module declares outside its functions, worked out when first needed."""

from dataclasses import replace
from typing import Any

import numpy as np

from shaderkit.sim.decode import arithmetic, bfloat, composites
from shaderkit.sim.decode.builder import Builder, Tree, shaped
from shaderkit.sim.ir.dtypes import BOOL, F16, F32, U64, Dtype, stored_as, unsigned
from shaderkit.sim.ir.matrices import matrix_length
from shaderkit.sim.ir.nodes import Operand, constant
from shaderkit.sim.ir.types import ARGUMENT, Field, Space, Type, Variable
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.fields import is_address
from shaderkit.spirv.layout import round_up
from shaderkit.spirv.matrices import matrix_type
from shaderkit.spirv.module import Id, Instruction

_SPACES: dict[str, Space] = {
    "StorageBuffer": "buffer",
    "Uniform": "uniform",
    "PushConstant": "push",
    "Workgroup": "workgroup",
    "Private": "private",
    "Function": "private",
    "Input": "private",
}
_CONSTANT_DECODERS = arithmetic.DECODERS | composites.DECODERS
_MOST_SCALARS = 1 << 20


def _repeated(kind: Any, part: Type, count: int) -> Type:
    return Type(kind, count * part.size, part.dtype, part, count, part.size, bfloat=part.bfloat)


class Declarations:
    def __init__(self, editor: Editor, builder: Builder, widened: bool) -> None:
        """With `widened`, float16 is held in 32 bits, except in buffers."""
        self.widened = widened
        self.editor = editor
        self._builder = builder
        self._types: dict[tuple[Id, bool], Type] = {}
        self._constants: dict[Id, Tree] = {}

    def is_void(self, id_: Id) -> bool:
        return not id_ or self.editor[id_].op == "TypeVoid"

    def is_pointer(self, id_: Id) -> bool:
        """Of the kind that exists only while decoding."""
        return self.editor[id_].op == "TypePointer" and not is_address(self.editor, id_)

    def type(self, id_: Id, *, stored: bool = False) -> Type:
        """Of a value, or as it is `stored` where the layout is given."""
        key = id_, self.widened and not stored
        if key not in self._types:
            self._types[key] = self._make_type(self.editor[id_], stored)
        return self._types[key]

    def types_of(self, operands: list[Any]) -> list[Type | None]:
        """`None` for a literal, a pointer or a type."""
        types = (self.editor[x].type if isinstance(x, Id) else Id(0) for x in operands)
        return [None if self.is_void(t) or self.is_pointer(t) else self.type(t) for t in types]

    def _make_type(self, inst: Instruction, stored: bool) -> Type:
        if inst.op in ("TypeBool", "TypeInt", "TypeFloat"):
            dtype = self._dtype(inst)
            dtype = F32 if dtype == F16 and self.widened and not stored else dtype
            return Type(
                "scalar", stored_as(dtype).itemsize, dtype, bfloat="BFloat16KHR" in inst.args
            )
        if inst.op == "TypeCooperativeMatrixKHR":
            return self._matrix(inst, stored)
        if inst.op == "TypeStruct":
            return self._struct(inst, stored)
        if inst.op in ("TypeVector", "TypeMatrix"):
            element, count = self.type(inst.args[0], stored=stored), inst.args[1]
            kind: Any = inst.op.removeprefix("Type").lower()
            return _repeated(kind, element, count)
        if inst.op in ("TypeArray", "TypeRuntimeArray"):
            element = self.type(inst.args[0], stored=stored)
            count = max(0, int(self.constant(inst.args[1]).value)) if inst.args[1:] else None
            stride = self._layout("ArrayStride", stored, inst.id) or element.size
            return Type("array", (count or 0) * stride, element.dtype, element, count, stride)
        if is_address(self.editor, inst.id):
            return Type("scalar", U64.itemsize, U64)
        if inst.op == "TypePointer":
            raise self._builder.unsupported(f"a {inst.args[0]} pointer (OpTypePointer) as a value")
        raise self._builder.unsupported(f"Op{inst.op}")

    def _matrix(self, inst: Instruction, stored: bool) -> Type:
        matrix = matrix_type(self.editor, inst.id)
        if matrix.scope != "subgroup" or min(matrix.rows, matrix.columns) < 1:
            shape = f"{matrix.rows} × {matrix.columns}"
            raise self._builder.unsupported(f"a {shape} matrix of {matrix.scope} scope")
        length = matrix_length(matrix, self._builder.shader.subgroup_size)
        share = _repeated("vector", self.type(inst.args[0], stored=stored), length)
        return replace(share, matrix=matrix)

    def _layout(self, kind: str, stored: bool, *subject: int) -> Any:
        return self.editor.decoration(kind, *subject) if stored or not self.widened else None

    def _is_coherent(self, *subject: int) -> bool:
        return not self.editor.decorations(*subject).keys().isdisjoint(("Coherent", "Volatile"))

    def _dtype(self, inst: Instruction) -> Dtype:
        if inst.op == "TypeBool":
            return BOOL
        if inst.op == "TypeInt":
            return np.dtype(f"{'i' if inst.args[1] else 'u'}{inst.args[0] // 8}")
        if "BFloat16KHR" in inst.args:
            return np.dtype(np.uint16)
        if inst.args[1:]:
            raise self._builder.unsupported(f"8-bit floats (OpTypeFloat {inst.args[1]})")
        return np.dtype(f"f{inst.args[0] // 8}")

    def _struct(self, inst: Instruction, stored: bool) -> Type:
        fields: list[Field] = []
        end = 0
        for index, member in enumerate(inst.args):
            subject, type_ = (inst.id, index), self.type(member, stored=stored)
            if stride := self._layout("MatrixStride", stored, *subject):
                type_ = type_.with_matrix_layout(
                    stride, "RowMajor" in self.editor.decorations(*subject)
                )
            offset = self._layout("Offset", stored, *subject)
            offset = round_up(end, type_.alignment) if offset is None else offset
            name = self.editor.name(*subject) or (
                "" if len(inst.args) == 1 else f"(member {index})"
            )
            wrapper = len(inst.args) == 1 and name.startswith("_")
            fields.append(
                Field("" if wrapper else name, offset, type_, self._is_coherent(*subject))
            )
            end = max(end, offset + type_.size)
        struct = Type("struct", end, fields=tuple(fields))
        return replace(struct, size=round_up(end, struct.alignment))

    def constant(self, id_: Id) -> Tree:
        if id_ not in self._constants:
            self._constants[id_] = self.evaluate(self.editor[id_])
        return self._constants[id_]

    def evaluate(self, inst: Instruction) -> Tree:
        type_, op = self.type(inst.type), inst.op.removeprefix("Spec")
        given = self.editor.specialization.get(self.editor.decoration("SpecId", inst.id))
        if given is not None:
            return Operand(type_.dtype, value=np.array(given).astype(type_.dtype)[()])
        if op in ("ConstantTrue", "ConstantFalse"):
            return constant(BOOL, op == "ConstantTrue")
        if op == "Constant":
            bits = sum(word << 32 * i for i, word in enumerate(inst.args))
            dtype = self.type(inst.type, stored=True).dtype
            return constant(type_.dtype, np.uint64(bits).astype(unsigned(dtype)).view(dtype))
        if op in ("ConstantNull", "Undef"):
            return self._filled(type_, defined=op != "Undef")
        op, *operands = inst.args if op == "ConstantOp" else (op, *inst.args)
        if op == "CooperativeMatrixLengthKHR":
            return constant(type_.dtype, self.type(inst.args[1]).length)
        if type_.matrix and op.startswith("ConstantComposite"):
            return self.constant(inst.args[0])
        if op not in _CONSTANT_DECODERS:
            raise self._builder.unsupported(f"Op{op}")
        resolved = [self.constant(x) if isinstance(x, Id) else x for x in operands]
        decoder = bfloat.adapted(op, _CONSTANT_DECODERS[op], self.types_of(operands))
        return decoder(self._builder, type_, *resolved)

    def _filled(self, type_: Type, defined: bool) -> Tree:
        if type_.size > 4 * _MOST_SCALARS:
            raise self._builder.unsupported(f"a constant of {type_.size:,} bytes")
        dtypes = (dtype for _, dtype in type_.leaves)
        return shaped(type_, (constant(d, 0) if defined else Operand(d) for d in dtypes))

    def variable(self, inst: Instruction) -> Variable:
        pointee: Id = self.editor[inst.type].args[1]
        space, overlaid = _SPACES.get(inst.args[0]), "Block" in self.editor.decorations(pointee)
        # A matrix load or store may take workgroup memory's bytes for another type.
        by_bytes = overlaid or self._builder.shader.subgroup_size > 0
        stored = space != "private" and (space != "workgroup" or by_bytes)
        type_ = self.type(pointee, stored=stored)
        if space is None:
            raise self._builder.unsupported(f"OpVariable in {inst.args[0]} storage")
        name = self.editor.name(inst.id)
        if inst.args[0] == "Function" and name in ("param", "tempArg"):  # glslang's copies
            name = ARGUMENT
        if space == "workgroup":
            return Variable(name, space, type_, overlaid=overlaid, zeroed=len(inst.args) > 1)
        if space not in ("buffer", "uniform"):
            return Variable(name, space, type_)
        arrayed = type_.kind == "array"
        if arrayed:
            pointee = self.editor[pointee].args[0]
        if "BufferBlock" in self.editor.decorations(pointee):
            space = "buffer"
        group, binding = (
            self.editor.decoration(n, inst.id) or 0 for n in ("DescriptorSet", "Binding")
        )
        type_, coherent = self.type(pointee, stored=True), self._is_coherent(inst.id)
        return Variable(name, space, type_, (group, binding), arrayed, coherent=coherent)
