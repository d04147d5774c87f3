"""The integer expressions of `#if`, by C's rules, with WGSL's literals too."""

import operator
import re
from collections.abc import Callable

from shaderkit.compile import limits
from shaderkit.compile.text.macros import TOKEN, DirectiveError, Macros

_DEFINED = re.compile(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})[uUiIlL]{0,3}")


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_LEVELS: list[dict[str, Callable[[int, int], int]]] = [
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    {"<<": lambda a, b: a << (b & 63), ">>": lambda a, b: a >> (b & 63)},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b)},
]
_BINARY = {sign: (rank, apply) for rank, row in enumerate(_LEVELS) for sign, apply in row.items()}
_UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}


def holds(condition: str, macros: Macros) -> bool:
    def flag(match: re.Match[str]) -> str:
        macro = macros.table.get(match[0])
        # A macro that is defined as nothing counts as set.
        return "1" if macro and macro.parameters is None and not macro.body else match[0]

    condition = _DEFINED.sub(lambda m: f" {int((m[1] or m[2]) in macros.table)} ", condition)
    expanded = macros.expand(re.sub(r"\w+", flag, condition))
    reader = _Reader([word for word in TOKEN.findall(expanded) if not word.isspace()])
    value = reader.conditional(True, 0)
    reader.expect("")
    return bool(value)


class _Reader:
    """Evaluates as it reads. Where `live` is false the value is not used, so it cannot fail."""

    def __init__(self, words: list[str]) -> None:
        self._pending = ["", *reversed(words)]

    def expect(self, wanted: str) -> None:
        if self._pending[-1] != wanted:
            raise self._unexpected()
        self._pending.pop()

    def _unexpected(self) -> DirectiveError:
        word = self._pending[-1]
        return DirectiveError(f"unexpected `{word}` in #if" if word else "the #if ends too early")

    def conditional(self, live: bool, depth: int) -> int:
        condition = self._binary(0, live, depth)
        if self._pending[-1] != "?":
            return condition
        self.expect("?")
        if_true = self.conditional(live and bool(condition), depth + 1)
        self.expect(":")
        if_false = self.conditional(live and not condition, depth + 1)
        return if_true if condition else if_false

    def _binary(self, least: int, live: bool, depth: int) -> int:
        left = self._operand(live, depth)
        while (sign := self._pending[-1]) in _BINARY and _BINARY[sign][0] >= least:
            rank, apply = _BINARY[self._pending.pop()]
            decided = (sign == "||" and left != 0) or (sign == "&&" and left == 0)
            right = self._binary(rank + 1, live and not decided, depth)
            if sign in ("/", "%") and right == 0:
                if live:
                    raise DirectiveError("division by zero in #if")
                right = 1
            left = (int(apply(left, right)) + (1 << 63)) % (1 << 64) - (1 << 63)
        return left

    def _operand(self, live: bool, depth: int) -> int:
        if depth > limits.NESTING:
            raise DirectiveError(f"the #if is nested more than {limits.NESTING} deep")
        word = self._pending[-1]
        number = _INTEGER.fullmatch(word)
        if not (number or word in _UNARY or word == "(" or word.isidentifier()):
            raise self._unexpected()
        self._pending.pop()
        if word in _UNARY:
            return int(_UNARY[word](self._operand(live, depth + 1)))
        if word == "(":
            value = self.conditional(live, depth + 1)
            self.expect(")")
            return value
        if number:
            return int(number[1], 16 if "x" in word.lower() else 10)
        return int(word == "true")
