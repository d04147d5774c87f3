"""Spells out the operations that WGSL lacks, or that naga reads or writes wrongly."""

from collections.abc import Callable
from functools import reduce

from shaderkit.compile.lower.narrow import quantized
from shaderkit.compile.program import unsupported
from shaderkit.spirv.code import Code, Value, operation
from shaderkit.spirv.constants import count, known
from shaderkit.spirv.editor import F32, ScalarType
from shaderkit.spirv.module import Id, Instruction

_EXPONENT, _MAGNITUDE = 0x7F800000, 0x7FFFFFFF


def _carry(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    return total, total.test("ULessThan", a).select(a.like(1), 0)


def _borrow(a: Value, b: Value) -> tuple[Value, Value]:
    return a - b, a.test("ULessThan", b).select(a.like(1), 0)


def _unsigned_product(a: Value, b: Value) -> tuple[Value, Value]:
    half = a.scalar.bits // 2
    mask = (1 << half) - 1
    a_low, a_high, b_low, b_high = a & mask, a >> half, b & mask, b >> half
    middle = a_high * b_low + (a_low * b_low >> half)
    other = a_low * b_high + (middle & mask)
    return a * b, a_high * b_high + (middle >> half) + (other >> half)


def _signed_product(a: Value, b: Value) -> tuple[Value, Value]:
    low, high = _unsigned_product(a, b)
    top = a.scalar.bits - 1
    return low, high - (a >> top) * b - (b >> top) * a


_PAIRS: dict[str, Callable[[Value, Value], tuple[Value, Value]]] = {
    "IAddCarry": _carry,
    "ISubBorrow": _borrow,
    "UMulExtended": _unsigned_product,
    "SMulExtended": _signed_product,
}


def extended(code: Code, inst: Instruction) -> Value | None:
    """Carries, borrows and the high half of a product."""
    if inst.op not in _PAIRS:
        return None
    a, b = (code[operand] for operand in inst.args)
    results = _PAIRS[inst.op](a.viewed("uint"), b.viewed("uint"))
    return code.construct(inst.type, [result.viewed(a.scalar.kind) for result in results])


def remainder(code: Code, inst: Instruction) -> Value | None:
    """Vulkan and GLSL leave `%` of negatives undefined, and naga takes `OpSMod` through floats."""
    if inst.op not in ("SRem", "SMod"):
        return None
    a, b = (code[operand].viewed("int") for operand in inst.args)
    rest = a - a // b * b
    if inst.op == "SMod":
        wrong_sign = rest.test("INotEqual", 0).select(rest ^ b, 0).test("SLessThan", 0)
        rest = wrong_sign.select(rest + b, rest)
    return rest.viewed(code[inst.id].scalar.kind)


_OPPOSITES = {
    "FUnordNotEqual": "FOrdEqual",
    "FUnordLessThan": "FOrdGreaterThanEqual",
    "FUnordLessThanEqual": "FOrdGreaterThan",
    "FUnordGreaterThan": "FOrdLessThanEqual",
    "FUnordGreaterThanEqual": "FOrdLessThan",
}


def classification(code: Code, inst: Instruction) -> Value | None:
    """WGSL has no `isnan` or `isinf`, and may assume that no comparison sees either."""
    if inst.op in _OPPOSITES:
        return code.op(_OPPOSITES[inst.op], inst.type, *inst.args).apply("LogicalNot")
    if inst.op not in ("IsNan", "IsInf"):
        return None
    value = code[inst.args[0]]
    if value.scalar.bits == 64:
        magnitude = value.viewed("uint") & (1 << 63) - 1
        return magnitude.test("UGreaterThan" if inst.op == "IsNan" else "IEqual", 0x7FF << 52)
    magnitude = value.convert("FConvert", F32).viewed("uint") & _MAGNITUDE
    return magnitude.test("UGreaterThan" if inst.op == "IsNan" else "IEqual", _EXPONENT)


def mask_shift_count(code: Code, shift: Instruction) -> None:
    """Takes it modulo the width."""
    shift.args[1] = (code[shift.args[1]] & code[shift.id].scalar.bits - 1).id


def ordered_inequality(code: Code, inst: Instruction) -> Value | None:
    """Unlike `!=` it is false for NaN. Only a SPIR-V source means it so."""
    if inst.op not in ("FOrdNotEqual", "FUnordEqual"):
        return None
    a, b = (code[operand] for operand in inst.args)
    less = a.test("FOrdLessThan", b)
    differ = less.select(less, a.test("FOrdGreaterThan", b))
    return differ if inst.op == "FOrdNotEqual" else differ.apply("LogicalNot")


def reversed_bounds(code: Code, inst: Instruction) -> Value | None:
    """WGSL defines `clamp` and `smoothstep` with the higher bound first, and SPIR-V does not."""
    name, operands = operation(code.editor, inst)
    if name not in ("FClamp", "SmoothStep"):
        return None
    x, low, high = (code[operands[i]] for i in ((0, 1, 2) if name == "FClamp" else (2, 0, 1)))
    lows, highs = (known(code.editor, bound.id) for bound in (low, high))
    if lows is not None and highs is not None:
        pairs = zip(lows, highs, strict=True) if x.lanes > 1 else [(lows, highs)]
        if all(a <= b for a, b in pairs):
            return None
    if name == "FClamp":
        return code.standard("FMin", x.type, code.standard("FMax", x.type, x, low), high)
    t = x.apply("FSub", low).apply("FDiv", high.apply("FSub", low))
    t = code.standard("FClamp", x.type, t, t.like(0), t.like(1))
    return t.apply("FMul", t).apply("FMul", t.like(3).apply("FSub", t.apply("FAdd", t)))


def float_parts(code: Code, inst: Instruction) -> Value | None:
    """`modf`, `frexp` and rounding to 16 bits."""
    name, operands = operation(code.editor, inst)
    if name == "QuantizeToF16":
        return quantized(code[operands[0]])
    if name not in ("Modf", "ModfStruct", "Frexp", "FrexpStruct"):
        return None
    value = code[operands[0]]
    if name.startswith("Modf"):
        second = code.standard("Trunc", value.type, value)
        first = value.apply("FSub", second)
    elif value.scalar.bits == 64:
        raise unsupported("this target has no frexp of a 64-bit float", inst.location)
    else:
        first, second = _frexp(value)
    if name.endswith("Struct"):
        return code.construct(inst.type, [first, second])
    code.do("Store", operands[1], second)
    return first


def _frexp(value: Value) -> tuple[Value, Value]:
    bits = value.convert("FConvert", F32).viewed("uint")
    exponent = (bits & _EXPONENT) >> 23
    is_zero = exponent.test("IEqual", 0)  # a subnormal may be flushed
    fraction = is_zero.select(bits & 1 << 31, bits & ~_EXPONENT | 126 << 23).viewed("float")
    power = is_zero.select(bits.like(0), exponent - 126).viewed("int")
    return fraction.convert("FConvert", value.scalar), power


def scalar_geometry(code: Code, inst: Instruction) -> Value | None:
    """WGSL has these for vectors only. A second lane of zero changes nothing."""
    name, operands = operation(code.editor, inst)
    vectors = {"Normalize": 1, "Reflect": 2, "Refract": 2, "FaceForward": 3}.get(name)
    if vectors is None or code.editor.lanes(inst.type) > 1:
        return None
    values = [code[operand] for operand in operands]
    pairs = [code.vector([value, value.like(0)]) for value in values[:vectors]]
    return code.standard(name, pairs[0].type, *pairs, *values[vectors:]).part(0)


def integer_dot(code: Code, inst: Instruction) -> Value | None:
    kinds = {"SDot": "ii", "UDot": "uu", "SUDot": "iu"}.get(inst.op.removesuffix("AccSat"))
    if kinds is None:
        return None
    result = code[inst.id].scalar
    a, b = (
        _factors(code[x], kind == "i", result) for x, kind in zip(inst.args, kinds, strict=False)
    )
    total = reduce(Value.__add__, map(Value.__mul__, a, b))
    if not inst.op.endswith("AccSat"):
        return total
    kind = "uint" if kinds == "uu" else "int"
    return _saturated_sum(total.viewed(kind), code[inst.args[2]].viewed(kind)).viewed(result.kind)


def _factors(operand: Value, signed: bool, result: ScalarType) -> list[Value]:
    kind, widening = ("int", "SConvert") if signed else ("uint", "UConvert")
    value = operand.viewed(kind)
    lanes = value.components()
    if len(lanes) == 1:
        lanes = [value << 24 - shift >> 24 for shift in range(0, 32, 8)]
    return [
        lane.convert(widening, ScalarType(kind, result.bits)).viewed(result.kind) for lane in lanes
    ]


def _saturated_sum(a: Value, b: Value) -> Value:
    total, top = a + b, a.scalar.bits - 1
    if a.scalar.kind == "uint":
        return total.test("ULessThan", a).select(a.like(-1), total)
    overflowed = ((total ^ a) & (total ^ b)).test("SLessThan", 0)
    return overflowed.select(a >> top ^ (1 << top) - 1, total)


def composites(code: Code, inst: Instruction) -> Value | None:
    """Logic on vectors, outer products, and selecting and copying aggregates."""
    editor = code.editor
    if inst.op in ("LogicalAnd", "LogicalOr") and editor.lanes(inst.type) > 1:
        a, b = (code[operand] for operand in inst.args)
        return a.select(b, False) if inst.op == "LogicalAnd" else a.select(a, b)
    if inst.op == "OuterProduct":
        column, row = (code[operand] for operand in inst.args)
        columns = [column.apply("VectorTimesScalar", factor) for factor in row.components()]
        return code.construct(inst.type, columns)
    if inst.op == "CopyLogical":
        return copied(code[inst.args[0]], inst.type)
    if inst.op == "Select" and _is_aggregate(code, inst.type):
        return _selected(*(code[operand] for operand in inst.args))
    return None


def _is_aggregate(code: Code, type: Id) -> bool:
    return code.editor[type].op in ("TypeStruct", "TypeArray", "TypeMatrix")


def copied(value: Value, type: Id) -> Value:
    """As another type of the same shape."""
    editor = value.code.editor
    if value.type == type:
        return value
    if editor[value.id].op == "ConstantNull":
        return value.code[editor.null(type)]
    parts = [copied(value.part(i), editor.part(type, i)) for i in range(count(editor, type))]
    return value.code.construct(type, parts)


def _selected(condition: Value, a: Value, b: Value) -> Value:
    code = condition.code
    if not _is_aggregate(code, a.type):
        return condition.select(a, b)
    parts = [_selected(condition, a.part(i), b.part(i)) for i in range(count(code.editor, a.type))]
    return code.construct(a.type, parts)
