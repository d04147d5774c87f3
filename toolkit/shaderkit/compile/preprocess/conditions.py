"""The expressions of `#if`, in C's signed and unsigned 64 bits, with WGSL's literals too."""

import codecs
import contextlib
import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from shaderkit.compile import limits
from shaderkit.compile.preprocess.definitions import BLANK, DirectiveError, PpToken
from shaderkit.compile.preprocess.lexer import NAME
from shaderkit.compile.wgsl.expressions import PRECEDENCE

_INTEGER = re.compile(r"(0x[0-9a-f]{1,64}|0b[01]{1,64}|0[0-7]{0,64}|[1-9][0-9]{0,19})([uil]{0,3})")


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda a, b: a - b * _divide(a, b),
}
_TESTS: dict[str, Callable[[int, int], bool]] = {
    "||": lambda a, b: bool(a or b),
    "&&": lambda a, b: bool(a and b),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class _MaxInt(NamedTuple):
    """An `intmax_t` or a `uintmax_t`."""

    value: int
    is_unsigned: bool = False


def _wrapped(value: int, is_unsigned: bool) -> _MaxInt:
    least = 0 if is_unsigned else -(1 << 63)
    return _MaxInt((value - least) % (1 << 64) + least, is_unsigned)


def holds(tokens: list[PpToken]) -> bool:
    """Takes the condition with its macros expanded."""
    return value_of(tokens) != 0


def value_of(tokens: list[PpToken]) -> int:
    reader = _ConditionReader([token.text for token in tokens if token.role is not BLANK])
    result = reader.sequence(True, 0)
    reader.expect("")
    return result.value


def _applied(sign: str, left: _MaxInt, right: _MaxInt, live: bool) -> _MaxInt:
    if sign in ("<<", ">>"):
        count = min(abs(right.value), 64)
        goes_left = (sign == "<<") == (right.value >= 0)
        return _wrapped(left.value << count if goes_left else left.value >> count, left.is_unsigned)
    is_unsigned = left.is_unsigned or right.is_unsigned
    a, b = (_wrapped(operand.value, is_unsigned).value for operand in (left, right))
    if sign in _TESTS:
        return _MaxInt(int(_TESTS[sign](a, b)))
    if sign in ("/", "%") and b == 0:
        if live:
            raise DirectiveError("division by zero in #if")
        b = 1
    return _wrapped(_ARITHMETIC[sign](a, b), is_unsigned)


def _literal(word: str) -> _MaxInt | None:
    if number := _INTEGER.fullmatch(word.lower()):
        digits = number[1]
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        return _MaxInt(value, "u" in number[2] or value >= 1 << 63) if value < 1 << 64 else None
    if word[:1] == "'" and word.isascii():
        with contextlib.suppress(ValueError, TypeError):
            return _MaxInt(ord(codecs.decode(word[1:-1], "unicode_escape")))
    return _MaxInt(int(word == "true")) if NAME.fullmatch(word) else None


class _ConditionReader:
    """Evaluates as it reads. Where `live` is false the value is not used, so it cannot fail."""

    def __init__(self, words: list[str]) -> None:
        self._pending = ["", *reversed(words)]

    def _accept(self, wanted: str) -> bool:
        if found := self._pending[-1] == wanted:
            self._pending.pop()
        return found

    def expect(self, wanted: str) -> None:
        if not self._accept(wanted):
            raise self._unexpected()

    def _unexpected(self) -> DirectiveError:
        word = self._pending[-1][:40]
        return DirectiveError(f"unexpected `{word}` in #if" if word else "the #if ends too early")

    def sequence(self, live: bool, depth: int) -> _MaxInt:
        if depth > limits.NESTING:
            raise DirectiveError(f"the #if is nested more than {limits.NESTING} deep")
        result = self._conditional(live, depth)
        while self._accept(","):
            result = self._conditional(live, depth)
        return result

    def _conditional(self, live: bool, depth: int) -> _MaxInt:
        """A chain `a ? b : c ? d : e` is unsigned if any of its results is."""
        chosen, is_unsigned = None, False
        while True:
            undecided = live and chosen is None
            last = self._binary(0, undecided, depth)
            if not self._accept("?"):
                return _wrapped((chosen or last).value, is_unsigned or last.is_unsigned)
            result = self.sequence(undecided and last.value != 0, depth + 1)
            self.expect(":")
            is_unsigned |= result.is_unsigned
            if chosen is None and last.value:
                chosen = result

    def _binary(self, least: int, live: bool, depth: int) -> _MaxInt:
        left = self._operand(live, depth)
        while PRECEDENCE.get(self._pending[-1], -1) >= least:
            sign = self._pending.pop()
            decided = sign == ("||" if left.value else "&&")
            right = self._binary(PRECEDENCE[sign] + 1, live and not decided, depth)
            left = _applied(sign, left, right, live)
        return left

    def _operand(self, live: bool, depth: int) -> _MaxInt:
        signs = []
        while self._pending[-1] in ("!", "-", "+", "~"):
            signs.append(self._pending.pop())
        if self._accept("("):
            result = self.sequence(live, depth + 1)
            self.expect(")")
        elif literal := _literal(self._pending[-1]):
            self._pending.pop()
            result = literal
        else:
            raise self._unexpected()
        for sign in reversed(signs):
            if sign == "!":
                result = _MaxInt(int(result.value == 0))
            elif sign != "+":
                result = _wrapped(-result.value - (sign == "~"), result.is_unsigned)
        return result
