"""Keeps constants from breaking WGSL's stricter rules.

WGSL has no literal for infinity or NaN. It also evaluates what it can when a shader is created,
and fails on an overflow, a zero divisor or a bad index, even in a branch that never runs. The
result of a call is no constant, so such values pass through a function that returns its argument.
"""

import math
from typing import Any

from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, Routine, Value, operation, prepend, rewrite
from shaderkit.spirv.constants import FOLDABLE, count, evaluate, fold, is_constant, known
from shaderkit.spirv.editor import F32, U32, Editor
from shaderkit.spirv.module import Id, Instruction

_HARMLESS = (
    *("CompositeConstruct", "CompositeExtract", "VectorShuffle", "CopyObject", "Select"),
    *("FNegate", "Any", "All"),
)
_DIVISIONS = ("UDiv", "SDiv", "UMod", "SRem", "SMod")
_RANGES = ("FClamp", "UClamp", "SClamp", "NClamp", "SmoothStep", "Ldexp", "BitField")
_NOT_EXPRESSIONS = ("Variable", "FunctionCall", "Load", "ArrayLength", "Atomic", "Group")


def _flat(value: Any) -> list[Any]:
    return [lane for part in value for lane in _flat(part)] if isinstance(value, tuple) else [value]


class _Shield:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._identities: dict[Id, Id] = {}
        self._early = {inst.id for inst in editor.module.globals if is_constant(inst)}
        """Values that WGSL would work out before the shader runs."""
        self.unwritable: set[Id] = set()
        for inst in editor.module.globals:
            infinite = inst.op == "Constant" and not math.isfinite(evaluate(editor, inst.id))
            if infinite or (is_constant(inst) and self.unwritable.intersection(inst.used_ids())):
                self.unwritable.add(inst.id)

    def late(self, value: Value) -> Value:
        if value.type not in self._identities:
            identity = Routine(self._editor, "at_run_time", value.type, [value.type])
            self._editor.set_name("value", identity.parameters[0].id)
            self._identities[value.type] = identity.finish(identity.parameters[0])
        return value.code.call(self._identities[value.type], value)

    def written(self, code: Code, operand: Any) -> Any:
        """The operand, built from its bits if it has no literal."""
        if not isinstance(operand, Id) or operand not in self.unwritable:
            return operand
        inst = self._editor[operand]
        if inst.op != "Constant":
            return code.op(
                "CompositeConstruct", inst.type, *(self.written(code, a) for a in inst.args)
            ).id
        bits = self.late(code.uint(F32.encode(evaluate(self._editor, operand))))
        return bits.viewed("float").convert("FConvert", code[operand].scalar).id

    def rule(self, code: Code, inst: Instruction) -> Value | None:
        editor = self._editor
        if inst.op == "Variable":
            return None
        inst.args = [self.written(code, arg) for arg in inst.args]
        if not inst.id or inst.op.startswith(_NOT_EXPRESSIONS):
            return None
        name, operands = operation(editor, inst)
        start = len(inst.args) - len(operands)
        values = [i for i in range(start, len(inst.args)) if isinstance(inst.args[i], Id)]
        early = [i for i in values if inst.args[i] in self._early]
        if folded := self._folded(code, inst):
            return folded
        if early == values and (name in _HARMLESS or name.startswith("Logical")):
            self._early.add(inst.id)
            return None
        for index in early[-1:] if early == values else early:
            if early == values or self._may_fail(inst, name, index - start, inst.args[index]):
                inst.args[index] = self.late(code[inst.args[index]]).id
        return None

    def _folded(self, code: Code, inst: Instruction) -> Value | None:
        editor = self._editor
        scalar = editor.scalar(inst.type)
        if inst.op not in (*FOLDABLE, "Bitcast") or editor.lanes(inst.type) > 1 or scalar is None:
            return None
        values = [known(editor, operand) for operand in inst.args]
        if None in values or any(isinstance(value, float | tuple) for value in values):
            return None
        if inst.op == "Bitcast":
            value = scalar.decode(values[0])
        elif scalar.kind == "float" and scalar.bits < 32:
            return None
        else:
            value = fold(editor, inst.op, inst.type, inst.args[0], values)
        if not math.isfinite(value):
            return None
        result = editor.constant(inst.type, value)
        self._early.add(result)
        return code[result]

    def _may_fail(self, inst: Instruction, name: str, position: int, operand: Id) -> bool:
        value = known(self._editor, operand)
        if name in _DIVISIONS and position == 1:
            return value is None or 0 in _flat(value)
        if name.startswith("Shift") and position == 1:
            return value is None or max(_flat(value)) >= 32
        if name.endswith("AccessChain") and position > 0:
            return value is None or not 0 <= value < self._length(inst, position)
        if name.endswith("Dynamic") and position == len(inst.args) - 1:
            return value is None or not 0 <= value < self._editor.lanes(
                self._editor[inst.args[0]].type
            )
        return name.startswith(_RANGES) and not self._in_order(inst, name)

    def _length(self, chain: Instruction, position: int) -> float:
        editor = self._editor
        type = editor.pointee(chain.args[0])
        for index in chain.args[1:position]:
            type = editor.part(type, known(editor, index) or 0)
        return math.inf if editor[type].op == "TypeRuntimeArray" else count(editor, type)

    def _in_order(self, inst: Instruction, name: str) -> bool:
        operands = operation(self._editor, inst)[1]
        bounds = operands[:2] if name == "SmoothStep" else operands[-2:]
        first, second = (known(self._editor, bound) for bound in bounds)
        if name == "Ldexp":
            return second is not None and max(_flat(second)) <= 16
        if not self._early.issuperset(bounds):
            return True
        if first is None or second is None:
            return False
        pairs = zip(_flat(first), _flat(second), strict=True)
        return all(a + b <= U32.bits if name.startswith("Bit") else a < b for a, b in pairs)


def shield(editor: Editor) -> None:
    module, guard = editor.module, _Shield(editor)
    functions = list(module.functions)
    rewrite(editor, guard.rule)
    for function in functions:
        code = Code(editor)
        for inst in function.instructions():
            if inst.op == "Variable" and guard.unwritable.intersection(inst.args[1:]):
                code.do("Store", inst.id, guard.written(code, inst.args.pop()))
        prepend(function, code)
    private = [v for v in editor.variables("Private") if guard.unwritable.intersection(v.args[1:])]
    for entry in module.entry_points:
        code = Code(editor)
        for variable in private:
            code.do("Store", variable.id, guard.written(code, variable.args[1]))
        prepend(graph.reachable(module, entry.args[1])[0], code)
    for variable in private:
        del variable.args[1:]
