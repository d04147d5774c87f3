"""Which of the author's lines ran, over any number of runs."""

from dataclasses import replace
from pathlib import Path

from shaderkit.files import shown
from shaderkit.model.job import Outcome
from shaderkit.model.result import Coverage, FileLine, Result


def is_authors(file: str) -> bool:
    """A preamble or a compiler's own library is no file on disk."""
    return Path(file).is_file()


class CoverageCollector:
    def __init__(self) -> None:
        self._lines: set[tuple[str, int]] = set()
        self._reached: set[tuple[str, int]] = set()

    def add(self, outcome: Outcome | None) -> None:
        if outcome and outcome.executed:
            self._lines |= outcome.executed.lines
            self._reached |= outcome.executed.reached

    def added_to(self, result: Result) -> Result:
        files = {
            file: shown(file) for file in {file for file, _ in self._lines} if is_authors(file)
        }

        def authors(lines: set[tuple[str, int]]) -> set[FileLine]:
            return {FileLine(files[file], line) for file, line in lines if file in files}

        lines, reached = authors(self._lines), authors(self._reached)
        covered: dict[str, tuple[int, ...]] = {}
        for each in sorted(reached):
            covered[each.file] = (*covered.get(each.file, ()), each.line)
        coverage = Coverage(len(lines), tuple(sorted(lines - reached)))
        return replace(result, coverage=coverage, covered_lines=covered)
