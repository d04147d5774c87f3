"""The lines of source that a finding points at."""

from dataclasses import replace
from pathlib import Path

from shaderkit.files import read_text
from shaderkit.model.result import Finding, SourceLine

_CONTEXT = 1
_WIDEST = 200


def source_lines(file: str | None) -> list[str]:
    """None of a binary, or of a file that cannot be read."""
    if not file or file.lower().endswith(".spv"):
        return []
    try:
        return read_text(Path(file)).split("\n")
    except OSError:
        return []


def line_text(file: str | None, line: int | None) -> str:
    return "".join(source_lines(file)[line - 1 : line]) if line else ""


def source_line(finding: Finding) -> str:
    """The one that it is on, or nothing."""
    return line_text(finding.file, finding.line)


def with_excerpt(finding: Finding) -> Finding:
    if not finding.line or not (lines := source_lines(finding.file)):
        return finding
    marked = {finding.line}
    if finding.other_line and not finding.other_file:
        marked.add(finding.other_line)
    numbers = {line + step for line in marked for step in range(-_CONTEXT, _CONTEXT + 1)}
    excerpt = tuple(
        SourceLine(number, lines[number - 1].rstrip()[:_WIDEST], number in marked)
        for number in sorted(numbers)
        if 1 <= number <= len(lines)
    )
    return replace(finding, excerpt=excerpt)
