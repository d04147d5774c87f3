"""The operands for which each language leaves an instruction's result undefined.

From GLSL 4.60 (5.4.1, 5.9 and chapter 8), WGSL (the domains of its built-in functions), Slang's
language reference, and SPIR-V with Vulkan's environment. Slang has SPIR-V's rules, except where it
promises more.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shaderkit.sim.decode.builder import Builder, Decoder, Tree, each
from shaderkit.sim.ir.dtypes import BOOL, F64, U32, Signedness, signed, unsigned
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.operations import UndefinedIf
from shaderkit.sim.ir.types import Type

Test = Callable[..., Operand]
"""Takes the builder, and one component of the result and of each operand."""

_ALL = ("wgsl", "glsl", "slang", "hlsl", "spirv")
_NOT_WGSL, _GLSL, _IEEE = _ALL[1:], ("glsl", "spirv"), ("wgsl", "slang", "hlsl")


class _UndefinedRule(NamedTuple):
    languages: tuple[str, ...]
    test: Test
    action: str
    advice: str
    signedness: Signedness | None = None
    """How the test and the message read the operands."""


def _is(side: int, name: str, bound: float) -> Test:
    return lambda b, result, *operands: b.compare(name, operands[side], bound)


def _both(one: Test, other: Test) -> Test:
    return lambda b, *operands: b.binary("LogicalAnd", one(b, *operands), other(b, *operands))


def _either(one: Test, other: Test) -> Test:
    return lambda b, *operands: b.binary("LogicalOr", one(b, *operands), other(b, *operands))


def _ordered(name: str, first: int) -> Test:
    return lambda b, result, *operands: b.apply(name, BOOL, *operands[first : first + 2])


def _magnitude(name: str, bound: float) -> Test:
    return lambda b, result, x: b.compare(name, b.apply("FAbs", x.dtype, x), bound)


def _is_least(b: Builder, result: Operand, x: Operand, y: Operand) -> Operand:
    return b.compare("IEqual", x, np.iinfo(x.dtype).min)


def _too_wide(b: Builder, result: Operand, base: Operand, count: Operand) -> Operand:
    count = b.view(count, unsigned(count.dtype))
    return b.compare("UGreaterThanEqual", count, 8 * result.dtype.itemsize)


def _past_the_word(b: Builder, result: Operand, *operands: Operand) -> Operand:
    offset, count = (b.convert(x, U32) for x in operands[-2:])
    reach = b.binary("UMax", b.binary("UMax", offset, count), b.add(offset, count))
    return b.compare("UGreaterThan", reach, 8 * result.dtype.itemsize)


def _out_of_range(signedness: Signedness) -> Test:
    def test(b: Builder, result: Operand, x: Operand) -> Operand:
        limits, whole = np.iinfo(signedness(result.dtype)), b.convert(x, F64)
        whole = b.apply("Trunc", F64, whole)
        below = b.compare("FOrdLessThan", whole, limits.min)
        return b.binary(
            "LogicalOr", below, b.compare("FOrdGreaterThanEqual", whole, limits.max + 1)
        )

    return test


def _is_nan(b: Builder, result: Operand, x: Operand) -> Operand:
    return b.apply("IsNan", BOOL, x)


def _not_finite(b: Builder, result: Operand, x: Operand) -> Operand:
    return b.compare("FUnordEqual", b.apply("FAbs", x.dtype, x), np.inf)


def _past_the_exponents(b: Builder, result: Operand, x: Operand, exponent: Operand) -> Operand:
    exponent = b.view(exponent, signed(exponent.dtype))
    return b.compare(
        "SGreaterThan", b.convert(exponent, np.dtype(np.int64)), np.finfo(x.dtype).maxexp
    )


def _domain(languages: tuple[str, ...], test: Test, function: str, advice: str) -> _UndefinedRule:
    return _UndefinedRule(languages, test, f"takes `{function}` of {{}}", advice)


def _positive_only(function: str) -> list[_UndefinedRule]:
    """GLSL leaves out zero too, which IEEE 754 takes to an infinity."""
    advice = "add a small constant, or take the `max` with one"
    return [
        _domain(_GLSL, _is(0, "FOrdLessThanEqual", 0), function, advice),
        _domain(_IEEE, _is(0, "FOrdLessThan", 0), function, advice),
    ]


def _conversion(signedness: Signedness) -> list[_UndefinedRule]:
    action = f"converts {{}} to {'a signed' if signedness is signed else 'an unsigned'} integer"
    return [
        _UndefinedRule(_ALL, _is_nan, action, "test for that case first"),
        _UndefinedRule(
            _NOT_WGSL, _out_of_range(signedness), action, "clamp it to the type's range first"
        ),
    ]


def _clamp(name: str, signedness: Signedness | None = None) -> list[_UndefinedRule]:
    action, advice = "clamps {} between {} and the smaller {}", "write `min(max(x, low), high)`"
    return [_UndefinedRule(_NOT_WGSL, _ordered(name, 1), action, advice, signedness)]


_BY_ZERO = _UndefinedRule(
    _NOT_WGSL, _is(1, "IEqual", 0), "divides {} by zero", "test the divisor first"
)
_OVERFLOW = _UndefinedRule(
    _NOT_WGSL, _both(_is_least, _is(1, "IEqual", -1)), "divides {} by {}", "test for -1", signed
)
_NEGATIVE_REMAINDER = _UndefinedRule(
    _GLSL,
    _either(_is(0, "SLessThan", 0), _is(1, "SLessThan", 0)),
    "takes {} % {}, with a negative operand",
    "some GPUs take it as unsigned, so add a multiple of the divisor, or write `a - a / b * b`",
    signed,
)
_SHIFT = _UndefinedRule(
    _NOT_WGSL,
    _too_wide,
    "shifts {} by {} bits",
    "some GPUs wrap the count and others give 0, so keep it under the width",
)
_FIELD = "takes a bit field of {%d} bits at offset {%d}", "keep their sum within the width"
_CLAMP_TO_ONE = "clamp it to [-1, 1] first, since rounding alone can take it outside"
_POWER = (
    "GPUs compute `exp2(y * log2(x))`, so multiply a whole power out, or keep the base positive"
)
_SMOOTH_STEP = "takes `smoothstep` from {} to {}", "put the lower edge first, and subtract from 1"

_RULES: dict[str, list[_UndefinedRule]] = {
    **{name: [_BY_ZERO] for name in ("UDiv", "UMod")},
    **{name: [_BY_ZERO, _NEGATIVE_REMAINDER, _OVERFLOW] for name in ("SRem", "SMod")},
    **{f"Shift{name}": [_SHIFT] for name in ("LeftLogical", "RightLogical", "RightArithmetic")},
    **{
        f"BitField{name}": [
            _UndefinedRule(_NOT_WGSL, _past_the_word, _FIELD[0] % (n + 1, n), _FIELD[1])
        ]
        for name, n in (("UExtract", 1), ("SExtract", 1), ("Insert", 2))
    },
    **{
        name: [_BY_ZERO._replace(languages=_ALL, test=_is(1, "FOrdEqual", 0))]
        for name in ("FMod", "FRem")
    },
    **{name: _clamp("FOrdGreaterThan") for name in ("FClamp", "NClamp")},
    "SDiv": [_BY_ZERO, _OVERFLOW],
    "SClamp": _clamp("SGreaterThan", signed),
    "UClamp": _clamp("UGreaterThan", unsigned),
    "ConvertFToS": _conversion(signed),
    "ConvertFToU": _conversion(unsigned),
    "Sqrt": [_domain(_ALL, _is(0, "FOrdLessThan", 0), "sqrt", "take the `max` with 0 first")],
    "InverseSqrt": _positive_only("inversesqrt"),
    "Log": _positive_only("log"),
    "Log2": _positive_only("log2"),
    "Asin": [_domain(_ALL, _magnitude("FOrdGreaterThan", 1), "asin", _CLAMP_TO_ONE)],
    "Acos": [_domain(_ALL, _magnitude("FOrdGreaterThan", 1), "acos", _CLAMP_TO_ONE)],
    "Acosh": [_domain(_ALL, _is(0, "FOrdLessThan", 1), "acosh", "take the `max` with 1 first")],
    "Atanh": [
        _domain(_GLSL, _magnitude("FOrdGreaterThanEqual", 1), "atanh", "keep it within (-1, 1)"),
        _domain(_IEEE, _magnitude("FOrdGreaterThan", 1), "atanh", _CLAMP_TO_ONE),
    ],
    "Atan2": [
        _UndefinedRule(
            _ALL,
            _both(_is(0, "FOrdEqual", 0), _is(1, "FOrdEqual", 0)),
            "takes the angle of ({}, {})",
            "test for the origin first",
        )
    ],
    "Pow": [
        _UndefinedRule(_ALL, _is(0, "FOrdLessThan", 0), "takes `pow({}, {})`", _POWER),
        _UndefinedRule(
            _NOT_WGSL,
            _both(_is(0, "FOrdEqual", 0), _is(1, "FOrdLessThanEqual", 0)),
            "takes `pow({}, {})`",
            _POWER,
        ),
    ],
    "SmoothStep": [
        _UndefinedRule(_NOT_WGSL, _ordered("FOrdGreaterThanEqual", 0), *_SMOOTH_STEP),
        _UndefinedRule(
            ("wgsl",), _ordered("FOrdEqual", 0), _SMOOTH_STEP[0], "keep the edges apart"
        ),
    ],
    "Ldexp": [
        _UndefinedRule(_ALL, _past_the_exponents, "takes `ldexp({}, {})`", "scale it in two steps"),
    ],
    "Frexp": [_domain(_ALL, _not_finite, "frexp", "test for that case first")],
}


def guarded(name: str, decoder: Decoder) -> Decoder:
    """The decoder, with its result marked as undefined where the shader's language says so."""
    rules = _RULES.get(name.removesuffix("Struct"))
    if not rules:
        return decoder

    def decode(b: Builder, result: Type, *operands: Tree) -> Tree:
        def guard(value: Operand, *scalars: Operand) -> Tree:
            for rule in (rule for rule in rules if b.shader.language in rule.languages):
                read = [
                    b.view(x, rule.signedness(x.dtype)) if rule.signedness else x for x in scalars
                ]
                why = UndefinedIf(rule.action, rule.advice)
                value = b.undefined_if(value, rule.test(b, value, *read), why, *read)
            return value

        value = decoder(b, result, *operands)
        numbers = [x for x in operands if isinstance(x, Operand | tuple)]
        if result.kind == "struct":
            return tuple(each(guard, part, *numbers) for part in value)
        return each(guard, value, *numbers)

    return decode
