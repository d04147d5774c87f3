"""Finding comments and brackets, and editing text by position."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

Edit = tuple[int, int, str]
"""The start and end of some text, and what replaces it."""

_OPENER = re.compile(r'//[^\n]*|/\*|"[^"\n]*"')
_MARK = re.compile(r"/\*|\*/")
_BRACKET = re.compile(r"[(\[{}\])]")
_SEPARATOR = re.compile(r"[(\[{,]|\barray\s*<[^(;]*>(?=\s*\()")
_SOLID = re.compile(r"\S(?:.*\S)?", re.DOTALL)


def comments(text: str, *, nested: bool) -> Iterator[tuple[int, int]]:
    """WGSL's block comments nest; those of GLSL and Slang do not."""
    position = 0
    while opener := _OPENER.search(text, position):
        position = opener.end()
        if opener[0] == "/*":
            position = _comment_end(text, position, nested)
            if position < 0:
                return  # the compiler reports it
        if opener[0][0] == "/":
            yield opener.start(), position


def _comment_end(text: str, position: int, nested: bool) -> int:
    if not nested:
        end = text.find("*/", position)
        return end + 2 if end >= 0 else -1
    depth = 1
    for mark in _MARK.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return -1


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def masked(text: str, *, nested: bool) -> str:
    """With spaces for comments, so that every position and line stays."""
    spans = comments(text, nested=nested)
    return edited(text, ((start, end, blank(text[start:end])) for start, end in spans))


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Of edits that overlap, the first wins."""
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        if start >= position:
            pieces += [text[position:start], replacement]
            position = end
    return "".join([*pieces, text[position:]])


def closing(code: str, start: int, depth: int = 0) -> int:
    """The position after the bracket that closes the next one, or `depth` that are open."""
    for bracket in _BRACKET.finditer(code, start):
        depth += 1 if bracket[0] in "([{" else -1
        if depth == 0:
            return bracket.end()
    return len(code)


def argument_spans(code: str, start: int, end: int) -> list[tuple[int, int]]:
    """Between the commas outside brackets and WGSL's templates, with no space around."""
    commas, position = [start - 1], start
    while mark := _SEPARATOR.search(code, position, end):
        position = closing(code, mark.start()) if mark[0] in "([{" else mark.end()
        commas += [mark.start()] if mark[0] == "," else []
    found = (_SOLID.search(code, a + 1, b) for a, b in pairwise([*commas, end]))
    return [argument.span() for argument in found if argument]


def split_arguments(code: str) -> list[str]:
    return [code[start:end] for start, end in argument_spans(code, 0, len(code))]


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
