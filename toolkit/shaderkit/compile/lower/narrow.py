"""Holds 8- and 16-bit values in 32 bits, for targets and devices that lack the narrow types.

Integers wrap exactly as before. A 16-bit float may only be moved and converted: arithmetic on it
would be more precise than its author wrote, so that needs the real type.
"""

from collections.abc import Collection

from shaderkit.spirv import graph
from shaderkit.spirv.code import Code, Value, operation, rewrite
from shaderkit.spirv.constants import default
from shaderkit.spirv.editor import F16, F32, U32, Editor, ScalarType
from shaderkit.spirv.module import Instruction

INT8 = (ScalarType("int", 8), ScalarType("uint", 8))
INT16 = (ScalarType("int", 16), ScalarType("uint", 16))
_MOVES = (
    *("Load", "Store", "Phi", "Select", "Undef", "FunctionCall", "ReturnValue", "CopyObject"),
    *("CompositeConstruct", "CompositeExtract", "CompositeInsert", "VectorShuffle"),
    *("VectorExtractDynamic", "VectorInsertDynamic"),
)
_CONVERSIONS = ("UConvert", "SConvert", "FConvert", "Bitcast")
_IN_RANGE = (*_MOVES, "BitwiseAnd", "BitwiseOr", "BitwiseXor", "ShiftRightLogical", "UDiv", "UMod")


def only_holds(inst: Instruction) -> bool:
    """Whether it moves or converts its operands, and computes nothing with them."""
    return inst.op in (*_MOVES, *_CONVERSIONS) or inst.op.startswith("Convert")


def half_arithmetic(editor: Editor) -> Instruction | None:
    """The first instruction that computes with 16-bit floats."""
    for inst in graph.body(editor.module):
        if not only_holds(inst):
            values = (editor.definitions.get(used, inst) for used in inst.used_ids())
            if any(editor.scalar(value.type) == F16 for value in (inst, *values)):
                return inst
    return None


def widen(editor: Editor, narrow: Collection[ScalarType]) -> None:
    """Takes code in which signedness is matched, bitcasts are split and no buffer is narrow."""
    types = {inst.id for inst in editor.module.globals if editor.scalar(inst.id) in narrow}
    if not types:
        return
    was = {i.id: editor.scalar(i.type) for i in graph.body(editor.module) if i.type in types}
    _retype(editor, narrow)

    def rule(code: Code, inst: Instruction) -> Value | None:
        before = was.get(inst.id)
        if inst.op in _CONVERSIONS and editor.scalar(inst.type):
            value, scalar = code[inst.args[0]], code[inst.id].scalar
            if value.scalar.bits == scalar.bits:
                value = value.viewed(scalar.kind)
                return _wrapped(value, before) if before else value
        if before is None or inst.op in _IN_RANGE:
            return None
        value = code.repeat(inst, *inst.args)
        if inst.op == "BitReverse":
            value = value >> 32 - before.bits
        return _wrapped(value, before)

    rewrite(editor, rule)


def _retype(editor: Editor, narrow: Collection[ScalarType]) -> None:
    module = editor.module
    values = {
        inst.id: default(editor, inst)
        for inst in module.globals
        if inst.op in ("Constant", "SpecConstant") and editor.scalar(inst.type) in narrow
    }
    for inst in module.globals:
        if inst.op in ("TypeInt", "TypeFloat") and editor.scalar(inst.id) in narrow:
            inst.args[0] = 32
    for constant, value in values.items():
        editor[constant].args = editor.literal(editor[constant].type, value)[1]
    graph.merge_equal_types(editor)


def _wrapped(value: Value, scalar: ScalarType) -> Value:
    """What the narrow type would hold of a 32-bit value."""
    if scalar.kind == "float":
        return value if _is_unpacked(value) else quantized(value)
    if scalar.kind == "uint":
        return value & (1 << scalar.bits) - 1
    return value << 32 - scalar.bits >> 32 - scalar.bits


def _is_unpacked(value: Value) -> bool:
    editor = value.code.editor
    inst = editor[value.id]
    return (
        inst.op == "CompositeExtract"
        and operation(editor, editor[inst.args[0]])[0] == "UnpackHalf2x16"
    )


def quantized(value: Value) -> Value:
    """32-bit floats, rounded to the nearest that 16 bits hold."""
    code, editor = value.code, value.code.editor
    lanes = []
    for lane in value.components():
        packed = code.standard("PackHalf2x16", editor.type(U32), code.vector([lane, lane]))
        lanes.append(code.standard("UnpackHalf2x16", editor.type(F32, 2), packed).part(0))
    return code.vector(lanes)
