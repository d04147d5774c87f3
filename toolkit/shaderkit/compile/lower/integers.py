"""Makes integer code say what it means: operands as signed as their operation, in 32 bits or more.

SPIR-V puts signedness in the opcode, where WGSL and GLSL put it in the type.
"""

from dataclasses import replace
from typing import Any

from shaderkit.compile.lower.words import from_bits, to_bits
from shaderkit.compile.program import unsupported
from shaderkit.spirv.code import Code, Value, operation
from shaderkit.spirv.editor import F16, U32, ScalarType
from shaderkit.spirv.module import Instruction

_ORDERINGS = ("LessThan", "LessThanEqual", "GreaterThan", "GreaterThanEqual")
_BY_SIGN = ("Div", "Mod", "Min", "Max", "Clamp", "Convert", *_ORDERINGS)
_KINDS = {
    **{f"{letter}{op}": kind for letter, kind in (("S", "int"), ("U", "uint")) for op in _BY_SIGN},
    **dict.fromkeys(("SRem", "SNegate", "SAbs", "SSign", "FindSMsb", "BitFieldSExtract"), "int"),
    **dict.fromkeys(("ShiftRightArithmetic", "ConvertSToF", "ConvertFToS", "Ldexp"), "int"),
    **dict.fromkeys(("GroupNonUniformSMin", "GroupNonUniformSMax"), "int"),
    **dict.fromkeys(("ShiftRightLogical", "ConvertUToF", "ConvertFToU", "FindUMsb"), "uint"),
    **dict.fromkeys(("BitFieldUExtract", "BitCount", "FindILsb"), "uint"),
    **dict.fromkeys(("GroupNonUniformUMin", "GroupNonUniformUMax"), "uint"),
}
_EITHER_SIGN = (
    *("IAdd", "ISub", "IMul", "IEqual", "INotEqual", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    *("Not", "ShiftLeftLogical", "BitFieldInsert", "BitReverse"),
)
_COUNTS = {"Shift": 1, "BitField": 2}
"""How many trailing operands count bits."""


def match_signedness(code: Code, inst: Instruction) -> Value | None:
    editor = code.editor
    name, operands = operation(editor, inst)
    if name not in _KINDS and name not in _EITHER_SIGN:
        return None
    result = code[inst.id].scalar
    is_integer = result.kind in ("int", "uint")
    kind = _KINDS.get(name) or (result if is_integer else code[operands[0]].scalar).kind
    start = 2 if name.startswith("Group") else 0
    end = len(operands) - next((n for part, n in _COUNTS.items() if name.startswith(part)), 0)
    matched = [
        *operands[:start],
        *(_viewed(code[operand], kind).id for operand in operands[start:end]),
        *(code[count].viewed("uint").convert("UConvert", U32).id for count in operands[end:]),
    ]
    if matched == operands and (not is_integer or result.kind == kind):
        return None
    computed = (
        editor.type(replace(result, kind=kind), editor.lanes(inst.type))
        if is_integer
        else inst.type
    )
    leading = inst.args[: len(inst.args) - len(operands)]
    return _viewed(code.repeat(inst, *leading, *matched, type=computed), result.kind)


def _viewed(value: Value, kind: str) -> Value:
    return value.viewed(kind) if value.scalar.kind in ("int", "uint") else value


def split_bitcast(code: Code, inst: Instruction) -> Value | None:
    """naga reads only bitcasts that keep the width of a lane, and none of 16-bit floats."""
    if inst.op != "Bitcast" or code.editor.scalar(inst.type) is None:
        return None
    value, result = code[inst.args[0]], code[inst.id]
    source, target = value.scalar, result.scalar
    if source.bits == target.bits and F16 not in (source, target):
        return None
    if ScalarType("float", 64) in (source, target):
        raise unsupported("this target cannot take a 64-bit float apart", inst.location)
    step = min(source.bits, target.bits, 32)
    pieces = [piece for lane in value.components() for piece in _pieces(lane, step)]
    each = target.bits // step
    groups = [pieces[start : start + each] for start in range(0, len(pieces), each)]
    return code.construct(inst.type, [_joined(group, step, target) for group in groups])


def _pieces(lane: Value, step: int) -> list[Value]:
    """Words that hold `step` bits each, the lowest first."""
    bits = lane.scalar.bits
    whole = lane.viewed("uint") if bits == 64 else to_bits(lane)
    if bits == step:
        return [whole]
    pieces = [(whole >> shift).convert("UConvert", U32) for shift in range(0, bits, step)]
    return pieces if step == 32 else [piece & (1 << step) - 1 for piece in pieces]


def _joined(pieces: list[Value], step: int, scalar: ScalarType) -> Value:
    holder = ScalarType("uint", max(scalar.bits, 32))
    whole: Any = None
    for index, piece in enumerate(pieces):
        shifted = piece.convert("UConvert", holder) << index * step
        whole = shifted if whole is None else whole | shifted
    return whole.viewed(scalar.kind) if scalar.bits == 64 else from_bits(whole, scalar)
