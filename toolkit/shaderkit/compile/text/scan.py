"""Finding comments and brackets, and editing text by position."""

import re
from collections.abc import Iterable, Iterator

Edit = tuple[int, int, str]
"""The start and end of some text, and what replaces it."""

_OPENER = re.compile(r'//[^\n]*|/\*|"[^"\n]*"')
_MARK = re.compile(r"/\*|\*/")
_BRACKET = re.compile(r"[(\[{}\])]")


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


def closing(code: str, opening: int) -> int:
    """The position after the bracket that closes the one at `opening`."""
    depth = 0
    for bracket in _BRACKET.finditer(code, opening):
        depth += 1 if bracket[0] in "([{" else -1
        if depth == 0:
            return bracket.end()
    return len(code)


def split_arguments(code: str) -> list[str]:
    """At the commas outside brackets."""
    parts, start, position = [], 0, 0
    while position < len(code):
        if code[position] in "([{":
            position = closing(code, position)
            continue
        if code[position] == ",":
            parts.append(code[start:position])
            start = position + 1
        position += 1
    return [part.strip() for part in (*parts, code[start:]) if part.strip()]


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
