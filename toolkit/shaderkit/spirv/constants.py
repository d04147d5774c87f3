"""The values of constants, specialization constants and the expressions made of them."""

import operator
from collections.abc import Callable
from typing import Any

from shaderkit.errors import UnsupportedError
from shaderkit.spirv.editor import F16, Editor, ScalarType
from shaderkit.spirv.module import Id, Instruction


def _quotient(a: int, b: int) -> int:
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ORDERINGS = {
    "LessThan": operator.lt,
    "LessThanEqual": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEqual": operator.ge,
}
_SIGNED: dict[str, Callable[..., Any]] = {
    "SConvert": int,
    "ConvertSToF": float,
    "SNegate": operator.neg,
    "SDiv": _quotient,
    "SRem": lambda a, b: a - b * _quotient(a, b),
    "SMod": lambda a, b: a % b if b else 0,
    "ShiftRightArithmetic": lambda a, b: a >> (b & 63),
    **{f"S{name}": compare for name, compare in _ORDERINGS.items()},
}
_UNSIGNED: dict[str, Callable[..., Any]] = {
    "UConvert": int,
    "ConvertUToF": float,
    "Not": operator.invert,
    "IAdd": operator.add,
    "ISub": operator.sub,
    "IMul": operator.mul,
    "UDiv": _quotient,
    "UMod": lambda a, b: a % b if b else 0,
    "ShiftRightLogical": lambda a, b: a >> (b & 63),
    "ShiftLeftLogical": lambda a, b: a << (b & 63),
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "BitwiseAnd": operator.and_,
    "IEqual": operator.eq,
    "INotEqual": operator.ne,
    **{f"U{name}": compare for name, compare in _ORDERINGS.items()},
}
_AS_TYPED: dict[str, Callable[..., Any]] = {
    "LogicalOr": operator.or_,
    "LogicalAnd": operator.and_,
    "LogicalNot": operator.not_,
    "LogicalEqual": operator.eq,
    "LogicalNotEqual": operator.ne,
    "Select": lambda condition, a, b: a if condition else b,
    "FConvert": float,
    "QuantizeToF16": lambda a: F16.decode(F16.encode(a)),
}
FOLDABLE = frozenset({*_SIGNED, *_UNSIGNED, *_AS_TYPED})


def is_constant(inst: Instruction) -> bool:
    return inst.op.startswith(("Constant", "SpecConstant"))


def evaluate(editor: Editor, constant: Id) -> Any:
    """A number, or nested tuples of them for a composite."""
    inst = editor[constant]
    if inst.op in ("ConstantNull", "Undef"):
        return _zero(editor, inst.type)
    if inst.op.endswith("Composite"):
        return tuple(evaluate(editor, part) for part in inst.args)
    if inst.op == "SpecConstantOp":
        return _expression(editor, inst)
    chosen = editor.specialization.get(editor.decoration("SpecId", constant))
    return default(editor, inst) if chosen is None else chosen


def default(editor: Editor, inst: Instruction) -> Any:
    """The value that a scalar constant is declared with."""
    scalar = editor.scalar(inst.type)
    if scalar is None:
        raise UnsupportedError(f"Op{inst.op} of this type cannot be evaluated")
    if scalar.kind == "bool":
        return inst.op.endswith("True")
    return scalar.decode(sum(word << 32 * index for index, word in enumerate(inst.args)))


def known(editor: Editor, value: Id) -> Any:
    """The value if no specialization can change it, else `None`."""
    return evaluate(editor, value) if editor[value].op.startswith("Constant") else None


def count(editor: Editor, type: Id) -> int:
    """How many parts a composite type has."""
    inst = editor[type]
    if inst.op == "TypeStruct":
        return len(inst.args)
    return int(evaluate(editor, inst.args[1]) if inst.op == "TypeArray" else inst.args[1])


def _zero(editor: Editor, type: Id) -> Any:
    if editor[type].op in ("TypeVector", "TypeMatrix", "TypeArray", "TypeStruct"):
        return tuple(_zero(editor, editor.part(type, i)) for i in range(count(editor, type)))
    scalar = editor.scalar(type)
    return scalar.decode(0) if scalar else 0


def _expression(editor: Editor, inst: Instruction) -> Any:
    op, *operands = inst.args
    if op == "CompositeExtract":
        value = evaluate(editor, operands[0])
        for index in operands[1:]:
            value = value[index]
        return value
    if op == "CompositeInsert":
        return _inserted(evaluate(editor, operands[1]), operands[2:], evaluate(editor, operands[0]))
    if op == "VectorShuffle":
        lanes = evaluate(editor, operands[0]) + evaluate(editor, operands[1])
        return tuple(lanes[min(index, len(lanes) - 1)] for index in operands[2:])
    if op not in FOLDABLE:
        raise UnsupportedError(f"Op{op} in a specialization constant cannot be evaluated")
    values = [evaluate(editor, Id(operand)) for operand in operands]
    return fold(editor, op, inst.type, Id(operands[0]), values)


def _inserted(whole: Any, path: list[int], part: Any) -> Any:
    if not path:
        return part
    return (*whole[: path[0]], _inserted(whole[path[0]], path[1:], part), *whole[path[0] + 1 :])


def fold(editor: Editor, op: str, result_type: Id, first: Id, values: list[Any]) -> Any:
    """Applies one of `FOLDABLE` to numbers, lane by lane. `first` is its first operand."""
    result, operand = editor.scalar(result_type), editor.scalar(editor[first].type)
    if result is None or operand is None:
        return _AS_TYPED[op](*values)
    if (lanes := editor.lanes(result_type)) == 1:
        return _fold_scalar(op, result, operand.bits, values)
    spread = [value if isinstance(value, tuple) else (value,) * lanes for value in values]
    return tuple(_fold_scalar(op, result, operand.bits, lane) for lane in zip(*spread, strict=True))


def _fold_scalar(op: str, result: ScalarType, bits: int, values: Any) -> Any:
    if op in _AS_TYPED:
        value = _AS_TYPED[op](*values)
    else:
        view = ScalarType("int" if op in _SIGNED else "uint", bits)
        value = (_SIGNED.get(op) or _UNSIGNED[op])(*map(view.decode, values))
    return result.decode(result.encode(value))
