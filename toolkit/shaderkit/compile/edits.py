"""Editing text by position."""

from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def keeping_lines(text: str, start: int, end: int, replacement: str = "") -> Edit:
    """An edit after which every later line is where it was."""
    return Edit(start, end, replacement + "\n" * text.count("\n", start, end))


def edited(text: str, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
    """The text from `start` to `end`. Insertions at one position keep their order."""
    pieces, position = [], start
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        assert edit.start >= position, "edits overlap"
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:end]])
