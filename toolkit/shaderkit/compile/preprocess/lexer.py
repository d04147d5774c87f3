"""Logical lines and preprocessing tokens: the first three of C's translation phases.

WGSL differs. Its block comments nest, and a backslash continues a line comment only in a directive.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from shaderkit.compile.wgsl.tokens import BLANKSPACE, LINE_BREAKS, block_comment_end

_LETTER = rf"[^\0-#%-@\[-^`{{-\x7f{BLANKSPACE}]"
_LETTER_OR_DIGIT = rf"[^\0-#%-/:-@\[-^`{{-\x7f{BLANKSPACE}]"
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
TOKEN = re.compile(
    rf"[{BLANKSPACE}]+|{_LETTER}{_LETTER_OR_DIGIT}*+"
    # C reads `0xE+N` as one token, which is then no number in any language.
    rf"|0[xX](?:[pP][+-]|{_LETTER_OR_DIGIT}|\.)*+|\.?[0-9](?:[eEpP][+-]|{_LETTER_OR_DIGIT}|\.)*+"
    rf"|{_STRING}|'(?:[^'\\\n]|\\.\w{{0,3}})'"
    r"|\.\.\.|<<=?|>>=?|[-+*/%&|^<>=!]=|&&|\|\||\+\+|--|->|##|[\s\S]"
)
NAME = re.compile(f"{_LETTER}{_LETTER_OR_DIGIT}*+")
_MARK = re.compile(rf"\n|\\\n|//|/\*|{_STRING}")
_WGSL_MARK = re.compile(rf"\n|\\[ \t]*\n|//|/\*|{_STRING}")
_LINE_COMMENT = re.compile(r"(?:\\\n|[^\n])*+")
_WGSL_LINE_COMMENT = re.compile(f"[^{LINE_BREAKS}]*+")


class LinePart(NamedTuple):
    """Code or a comment. Continuations lie between parts."""

    is_comment: bool
    text: str
    start: int
    line: int


@dataclass(slots=True)
class LogicalLine:
    """Runs on over continuations and block comments."""

    parts: list[LinePart] = field(default_factory=list)
    first: str = ""
    """The first character of its code."""
    start: int = 0
    """Of that character."""
    number: int = 0
    """Of the line that holds it, or else of the first."""
    end: int = 0
    unclosed_comment: int | None = None
    """The line on which it starts."""

    @property
    def code(self) -> str:
        return "".join(" " if part.is_comment else part.text for part in self.parts)

    def directive(self) -> tuple[str, str]:
        """Its keyword and the rest, if it starts with `#`."""
        rest = self.code.lstrip(BLANKSPACE)[1:].lstrip(BLANKSPACE)
        keyword = found[0] if (found := TOKEN.match(rest)) else ""
        return keyword, rest[len(keyword) :].strip(BLANKSPACE)


def logical_lines(text: str, *, wgsl: bool) -> Iterator[LogicalLine]:
    marks = _WGSL_MARK if wgsl else _MARK
    position, number = 0, 1
    line = LogicalLine(number=number)
    while position < len(text):
        mark = marks.search(text, position)
        kind = mark[0] if mark else ""
        start, end = mark.span() if mark else (len(text), len(text))
        if code := text[position : end if kind[:1] == '"' else start]:
            line.parts.append(LinePart(False, code, position, number))
            if not line.first and (solid := code.lstrip(BLANKSPACE)):
                line.first, line.number = solid[0], number
                line.start = position + len(code) - len(solid)
        if kind in ("//", "/*"):
            closed = _comment_end(text, start, wgsl, line.first == "#")
            line.unclosed_comment, end = (None, closed) if closed else (number, len(text))
            line.parts.append(LinePart(True, text[start:end], start, number))
        number += text.count("\n", start, end)
        position = end
        if kind == "\n" or position == len(text):
            line.end = start if kind == "\n" else end
            yield line
            line = LogicalLine(number=number)


def _comment_end(text: str, start: int, wgsl: bool, in_directive: bool) -> int | None:
    if text.startswith("//", start):
        pattern = _WGSL_LINE_COMMENT if wgsl and not in_directive else _LINE_COMMENT
        return found.end() if (found := pattern.match(text, start)) else None
    if wgsl:
        return block_comment_end(text, start)
    end = text.find("*/", start + 2)
    return end + 2 if end >= 0 else None


def directives(text: str, *, wgsl: bool) -> Iterator[tuple[LogicalLine, str, str]]:
    """Each with its keyword and the rest."""
    for line in logical_lines(text, wgsl=wgsl) if "#" in text else ():
        if line.first == "#":
            yield line, *line.directive()


def without_comments(text: str) -> str:
    return "\n".join(line.code for line in logical_lines(text + "\n", wgsl=False))


def is_blank(word: str) -> bool:
    return word[0] in BLANKSPACE


class CodeTokens:
    """The tokens of GLSL or Slang outside comments and directives, each with its span."""

    def __init__(self, text: str) -> None:
        self.text = text
        found = [
            token
            for line in logical_lines(text, wgsl=False)
            if line.first not in ("", "#")
            for part in line.parts
            if not part.is_comment
            for token in TOKEN.finditer(text, part.start, part.start + len(part.text))
            if token[0][0] not in BLANKSPACE
        ]
        self.words = [token[0] for token in found]
        self.starts = [token.start() for token in found]

    def span(self, first: int, last: int) -> tuple[int, int]:
        return self.starts[first], self.starts[last] + len(self.words[last])

    def spelled(self, first: int, last: int) -> str:
        return self.text[slice(*self.span(first, last))]

    def has(self, index: int, *words: str) -> bool:
        return index >= 0 and tuple(self.words[index : index + len(words)]) == words

    def find(self, *words: str) -> list[int]:
        """Where each such run starts."""
        return [i for i, word in enumerate(self.words) if word == words[0] and self.has(i, *words)]

    def closer(self, opener: int) -> int:
        """The index of the matching bracket."""
        depth = 0
        for index in range(opener, len(self.words)):
            depth += (self.words[index] in ("(", "[", "{")) - (self.words[index] in (")", "]", "}"))
            if depth == 0:
                return index
        return len(self.words) - 1

    @cached_property
    def declarations(self) -> list[tuple[int, int]]:
        """The first and last token of each, at file scope."""
        found, first, index = [], 0, 0
        while index < len(self.words):
            word = self.words[index]
            is_body = word == "{" and self.words[index - 1] in (")", "]")
            index = self.closer(index) if word in ("(", "[", "{") else index
            if is_body or word == ";":
                found.append((first, index))
                first = index + 1
            index += 1
        return found
