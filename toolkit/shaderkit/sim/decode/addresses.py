"""Pointers into physical storage. As a value, one is a 64-bit address like any other number.

An instruction that follows one gets a `Pointer` instead, whose first index is that address.
"""

from dataclasses import replace

from shaderkit.sim.decode.builder import Builder, Decoder, Tree
from shaderkit.sim.decode.declarations import Declarations
from shaderkit.sim.decode.pointers import Pointer
from shaderkit.sim.ir.dtypes import U64, signed, unsigned
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.operations import Axis
from shaderkit.sim.ir.types import Type, Variable
from shaderkit.spirv.fields import is_address
from shaderkit.spirv.module import Id, Instruction

CHAINS = ("AccessChain", "InBoundsAccessChain", "PtrAccessChain", "InBoundsPtrAccessChain")
_UNSPELLED = "{!s:.0}"
"""Takes the address's turn among a path's indices, and shows nothing."""


class AddressTable:
    def __init__(self, declarations: Declarations, builder: Builder) -> None:
        self._declarations, self._editor, self._b = declarations, declarations.editor, builder
        self._variables: dict[Id, Variable] = {}
        self._chains: dict[Operand, Pointer] = {}
        """How an address was reached, so that an array on the way is held to its length."""

    def followed(self, inst: Instruction, operands: list[Tree]) -> list[Tree]:
        """The last operands of an instruction, with pointers for the addresses that it follows."""
        count = {"CopyMemory": 2, "ExtInst": len(operands)}.get(inst.op, 1)
        follows = inst.op.startswith(("Atomic", "CooperativeMatrix", "Load", "Store"))
        if not follows and inst.op not in ("CopyMemory", "ExtInst"):
            return operands
        ids = inst.args[len(inst.args) - len(operands) :]
        pairs = zip(ids[:count], operands, strict=False)
        return [self._pointer(*pair) for pair in pairs] + operands[count:]

    def chain(self, inst: Instruction, base: Operand, *indices: Operand) -> Operand:
        b, pointer = self._b, self._pointer(inst.args[0], base)
        if "Ptr" in inst.op:
            stride = self._editor.decoration("ArrayStride", self._editor[inst.args[0]].type)
            pointer = pointer.along(b, _wide(b, indices[0]), pointer.type, stride, None)
            pointer = replace(pointer, parent=None)
        for index in indices["Ptr" in inst.op :]:
            pointer = pointer.part(b, index)
        address = b.binary("IAdd", pointer.indices[0], pointer.offset)
        for axis, index in zip(pointer.axes[1:], pointer.indices[1:], strict=True):
            address = b.add(address, b.multiply(b.view(_wide(b, index), U64), axis.stride))
        self._chains[address] = pointer
        return address

    def _pointer(self, id_: Id | int, value: Tree) -> Tree:
        if not isinstance(id_, Id) or not is_address(self._editor, self._editor[id_].type):
            return value
        pointee = self._editor.pointee(id_)
        if self._editor[id_].op in CHAINS:
            return self._chains[value]
        if pointee not in self._variables:
            type_ = self._declarations.type(pointee, stored=True)
            name = self._editor.name(pointee) or "(pointer)"
            self._variables[pointee] = Variable(name, "buffer", type_, addressed=True)
        variable, axis = self._variables[pointee], Axis(1, None, 0, "", U64)
        return Pointer(variable, variable.type, 0, (axis,), (value,), _UNSPELLED)


def _wide(b: Builder, index: Operand) -> Operand:
    """An index is signed, whatever its type."""
    return b.convert(b.view(index, signed(index.dtype)), signed(U64))


def _conversion(b: Builder, result: Type, value: Operand) -> Operand:
    return b.convert(b.view(value, unsigned(value.dtype)), result.dtype)


DECODERS: dict[str, Decoder] = dict.fromkeys(("ConvertUToPtr", "ConvertPtrToU"), _conversion)
