"""What all the inlined calls of one entry point have in common."""

from itertools import count
from typing import Any

from shaderkit.sim.decode import (
    addresses,
    arithmetic,
    atomics,
    barriers,
    bfloat,
    composites,
    extended,
    matrices,
    pointers,
    subgroups,
    swizzles,
    undefined,
)
from shaderkit.sim.decode.builder import Builder, Decoder, Tree, shaped
from shaderkit.sim.decode.declarations import Declarations
from shaderkit.sim.exec.builtins import BUILTINS
from shaderkit.sim.ir.nodes import Node
from shaderkit.sim.ir.operations import Builtin
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.grammar import tables
from shaderkit.spirv.module import Id, Instruction

_FAMILIES = (
    arithmetic,
    extended,
    composites,
    pointers,
    addresses,
    atomics,
    barriers,
    subgroups,
    matrices,
)
_DECODERS: dict[str, Decoder] = {
    name: undefined.guarded(name, decoder)
    for family in _FAMILIES
    for name, decoder in family.DECODERS.items()
}
"""No opcode has the name of an instruction of GLSL.std.450, so one table holds both."""


class DecodingContext:
    def __init__(self, editor: Editor, widened: bool, named: bool, profiled: bool) -> None:
        self.editor, self.named = editor, named
        self.builder = Builder()
        self.declarations = Declarations(editor, self.builder, widened)
        self.addresses = addresses.AddressTable(self.declarations, self.builder)
        self.functions = {function.id: function for function in editor.module.functions}
        self.swizzled = swizzles.swizzled_loads(editor.module) if profiled else {}
        self.calls = count()
        self.prologue: list[Node] = []
        """Sets up the module-scope variables that the code uses."""
        self._pointers: dict[Id, pointers.Pointer] = {}
        self._needs_types = any(
            inst.op == "TypeCooperativeMatrixKHR" or "BFloat16KHR" in inst.args
            for inst in editor.module.globals
        )
        """Whether an operand's dtype may leave open what an instruction does with it."""

    def value(self, id_: Id) -> Tree:
        inst = self.editor[id_]
        if inst.op == "TypeCooperativeMatrixKHR":
            return self.declarations.type(id_)
        if inst.op != "Variable":
            return self.declarations.constant(id_)
        if id_ not in self._pointers:
            with self.builder.into(self.prologue):
                self._pointers[id_] = self.variable(inst)
        return self._pointers[id_]

    def variable(self, inst: Instruction) -> pointers.Pointer:
        variable = self.declarations.variable(inst)
        if variable.space != "private":
            return pointers.Pointer(variable, variable.type)
        initial = self.declarations.constant(inst.args[1]) if inst.args[1:] else None
        if inst.args[0] == "Input":
            name = self.editor.decoration("BuiltIn", inst.id)
            if name not in BUILTINS:
                raise self.builder.unsupported(f"the built-in {name}")
            parts = (
                self.builder.perform(Builtin(name, axis), [dtype])[0]
                for axis, (_, dtype) in enumerate(variable.type.leaves)
            )
            initial = shaped(variable.type, parts)
        return pointers.declare(self.builder, variable, initial)

    def is_non_semantic(self, inst: Instruction) -> bool:
        return inst.op.startswith("ExtInst") and self._library(inst).startswith("NonSemantic.")

    def printf_template(self, inst: Instruction) -> str | None:
        if inst.op == "ExtInst" and self._library(inst) == "NonSemantic.DebugPrintf":
            return str(self.editor[inst.args[2]].args[0])
        return None

    def decoder(self, inst: Instruction) -> tuple[Decoder, list[Any]]:
        """With the operands that it takes."""
        if inst.op != "ExtInst":
            if inst.op not in _DECODERS:
                raise self.builder.unsupported(f"Op{inst.op}")
            return self._typed(inst) if self._needs_types else _DECODERS[inst.op], inst.args
        library, number = self._library(inst), inst.args[1]
        entry = tables()[library].by_number.get(number) if library == "GLSL.std.450" else None
        if entry is None or entry.name not in _DECODERS:
            name = entry.name if entry else number
            raise self.builder.unsupported(f"OpExtInst {name} of {library}")
        return _DECODERS[entry.name], inst.args[2:]

    def _typed(self, inst: Instruction) -> Decoder:
        result, *types = self.declarations.types_of([inst.id or None, *inst.args])
        decoder = bfloat.adapted(inst.op, _DECODERS[inst.op], types)
        return matrices.adapted(inst.op, decoder, result, types)

    def _library(self, inst: Instruction) -> str:
        return str(self.editor[inst.args[0]].args[0])
