"""A source file with remarks on its lines, as the macro in templates/source.html shows it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shaderkit.files import read_text

_CONTEXT = 10
_WIDEST = 400


@dataclass(frozen=True)
class Annotation:
    tone: Literal["", "good", "warn", "bad"] = ""
    cells: tuple[str, ...] = ()
    """Columns beside the line number, such as counts."""
    notes: tuple[str, ...] = ()
    """Sentences under the line."""


@dataclass(frozen=True)
class AnnotatedLine:
    number: int
    text: str
    annotation: Annotation
    follows_gap: bool


@dataclass(frozen=True)
class AnnotatedSource:
    file: str
    lines: tuple[AnnotatedLine, ...]
    is_readable: bool
    """False where a report is rendered away from its sources; the lines then have no text."""


def annotate(file: str, annotations: Mapping[int, Annotation]) -> AnnotatedSource:
    """Leaves out what is far from any annotation, such as the unused part of a header."""
    try:
        texts = dict(enumerate(read_text(Path(file)).removesuffix("\n").split("\n"), 1))
    except OSError:
        texts = {}
    near = {line + step for line in annotations for step in range(-_CONTEXT, _CONTEXT + 1)}
    numbers = annotations.keys() | (near & texts.keys())
    lines = tuple(
        AnnotatedLine(
            number,
            texts.get(number, "").rstrip()[:_WIDEST],
            annotations.get(number, Annotation()),
            follows_gap=number > 1 and number - 1 not in numbers,
        )
        for number in sorted(numbers)
    )
    return AnnotatedSource(file, lines, bool(texts))
