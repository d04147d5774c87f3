"""What each operation computes, and how WGSL, GLSL and Slang spell it."""

import operator
from typing import NamedTuple

from differential.datatypes import U32

LANGUAGES = ("wgsl", "glsl", "slang")


class UndefinedError(Exception):
    """The program has no one right output."""


class TooLongError(UndefinedError):
    pass


class Meaning(NamedTuple):
    """`compute` works on components, unless `is_whole`. `{T}` spells the result's type."""

    compute: object
    wgsl: str | None
    glsl: str | None
    slang: str | None
    is_whole: bool = False


def _divide(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else a


def _remainder(a, b):
    return a - b * _divide(a, b) if b else 0


def _extract(value, offset, count, is_signed):
    offset = min(offset, 32)
    count = min(count, 32 - offset)
    bits = value >> offset & (1 << count) - 1
    return bits - (1 << count) if is_signed and count and bits >> count - 1 else bits


def _insert(value, bits, offset, count):
    mask = (1 << min(count, 32)) - 1 << min(offset, 32)
    return value & ~mask | bits << min(offset, 32) & mask


def _dot(a, b):
    return sum(map(operator.mul, a, b))


def _transpose(matrix):
    return [list(row) for row in zip(*matrix, strict=True)]


def _times_vector(matrix, vector):
    return [_dot(row, vector) for row in _transpose(matrix)]


def _everywhere(compute, spelling, is_whole=False):
    return Meaning(compute, spelling, spelling, spelling, is_whole)


INFIX = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": _remainder,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << b % 32,
    ">>": lambda a, b: a >> b % 32,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": operator.and_,
    "||": operator.or_,
}
_EXTRACT = (
    "extractBits({0}, {1}, {2})",
    "bitfieldExtract({0}, int({1}), int({2}))",
    "bitfieldExtract({0}, {1}, {2})",
)

OPERATIONS = {
    **{sign: _everywhere(compute, f"{{0}} {sign} {{1}}") for sign, compute in INFIX.items()},
    "negate": _everywhere(operator.neg, "-{0}"),
    "complement": _everywhere(operator.invert, "~{0}"),
    "not": _everywhere(operator.not_, "!{0}"),
    "convert": _everywhere(int, "{T}({0})"),
    "bitcast": Meaning(int, "bitcast<{T}>({0})", "{T}({0})", "bit_cast<{T}>({0})"),
    "abs": _everywhere(abs, "abs({0})"),
    "sign": _everywhere(lambda a: (a > 0) - (a < 0), "sign({0})"),
    "min": _everywhere(min, "min({0}, {1})"),
    "max": _everywhere(max, "max({0}, {1})"),
    "clamp": _everywhere(lambda a, low, high: min(max(a, low), high), "clamp({0}, {1}, {2})"),
    "select": Meaning(
        lambda no, yes, test: yes if test else no,
        "select({0}, {1}, {2})",
        "mix({0}, {1}, {2})",
        "select({2}, {1}, {0})",
    ),
    "?:": Meaning(None, None, "{0} ? {1} : {2}", "{0} ? {1} : {2}"),
    "less": Meaning(operator.lt, "(({0}) < ({1}))", "lessThan({0}, {1})", "(({0}) < ({1}))"),
    "any": _everywhere(any, "any({0})", is_whole=True),
    "all": _everywhere(all, "all({0})", is_whole=True),
    "count bits": Meaning(
        lambda a: U32.wrap(a).bit_count(),
        "countOneBits({0})",
        "{T}(bitCount({0}))",
        "{T}(countbits({0}))",
    ),
    "reverse bits": Meaning(
        lambda a: int(f"{U32.wrap(a):032b}"[::-1], 2),
        "reverseBits({0})",
        "bitfieldReverse({0})",
        None,
    ),
    "highest bit": Meaning(
        lambda a: max(a, ~a).bit_length() - 1,
        "firstLeadingBit({0})",
        "{T}(findMSB({0}))",
        "{T}(firstbithigh({0}))",
    ),
    "lowest bit": Meaning(
        lambda a: (a & -a).bit_length() - 1,
        "firstTrailingBit({0})",
        "{T}(findLSB({0}))",
        "{T}(firstbitlow({0}))",
    ),
    "leading zeros": Meaning(
        lambda a: 32 - U32.wrap(a).bit_length(), "countLeadingZeros({0})", None, None
    ),
    "trailing zeros": Meaning(
        lambda a: (a & -a).bit_length() - 1 if a else 32, "countTrailingZeros({0})", None, None
    ),
    "extract int": Meaning(lambda *a: _extract(*a, is_signed=True), *_EXTRACT),
    "extract uint": Meaning(lambda *a: _extract(*a, is_signed=False), *_EXTRACT),
    "insert": Meaning(
        _insert,
        "insertBits({0}, {1}, {2}, {3})",
        "bitfieldInsert({0}, {1}, int({2}), int({3}))",
        "bitfieldInsert({0}, {1}, {2}, {3})",
    ),
    "dot": _everywhere(_dot, "dot({0}, {1})", is_whole=True),
    "transpose": _everywhere(_transpose, "transpose({0})", is_whole=True),
    "matrix times vector": Meaning(
        _times_vector, "(({0}) * ({1}))", "(({0}) * ({1}))", "mul({1}, {0})", is_whole=True
    ),
}


def is_portable(name, operands):
    """Whether GLSL and Slang define this result on these components. WGSL defines them all."""
    match name, operands:
        case "/", (a, b):
            return b != 0 and (a, b) != (-(1 << 31), -1)
        case "%", (a, b):
            return a >= 0 and b > 0
        case "<<" | ">>", (_, count):
            return count < 32
        case "extract int" | "extract uint" | "insert", (*_, offset, count):
            return offset + count <= 32
    return True
