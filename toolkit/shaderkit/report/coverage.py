"""Line coverage, united over results and put into words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from shaderkit.model.result import FileLine, Result, written

Ran = dict[FileLine, bool]
"""For each line that holds code, in order: whether it ran."""
_MOST_RANGES = 12
_MOST_FILES = 6


def united(results: Iterable[Result]) -> Ran:
    """A line ran if it did in any of them."""
    ran: Ran = {}
    for result in results:
        for line in result.coverage.missed if result.coverage else ():
            ran.setdefault(line, False)
        for file, numbers in (result.covered_lines or {}).items():
            ran.update((FileLine(file, number), True) for number in numbers)
    return dict(sorted(ran.items()))


def by_file(ran: Ran) -> dict[str, dict[int, bool]]:
    files: dict[str, dict[int, bool]] = {}
    for place, hit in ran.items():
        files.setdefault(place.file, {})[place.line] = hit
    return files


@dataclass(frozen=True)
class KernelCoverage:
    kernel: str
    ran: Ran
    """In any variant."""
    missed_by: Mapping[FileLine, Sequence[str]]
    """For lines that ran: the variants that have them too, and never ran them."""

    @property
    def missed(self) -> list[FileLine]:
        return [line for line, hit in self.ran.items() if not hit]

    def ranges(self, lines: Iterable[FileLine]) -> str:
        """Such as "a.wgsl:3-9, 14; b.wgsl:2". A range goes on over lines that hold no code."""
        chosen = set(lines)
        flags = by_file({line: line in chosen for line in self.ran})
        parts = [f"{file}:{_ranges(each)}" for file, each in flags.items() if any(each.values())]
        return "; ".join(abridged(parts, _MOST_FILES))


def by_kernel(results: Sequence[Result]) -> list[KernelCoverage]:
    kernels: dict[str, list[Result]] = {}
    for result in results:
        if result.coverage and result.coverage.lines:
            name = result.title if result.unchecked else result.kernel
            kernels.setdefault(name, []).append(result)
    return [_of_kernel(name, variants) for name, variants in kernels.items()]


def _of_kernel(name: str, variants: Sequence[Result]) -> KernelCoverage:
    ran = united(variants)
    missed_by: dict[FileLine, list[str]] = {}
    for result in variants:
        for line in result.coverage.missed if result.coverage else ():
            if ran[line]:
                missed_by.setdefault(line, []).append(f"[{written(result.variant)}]")
    return KernelCoverage(name, ran, missed_by)


def _ranges(chosen: Mapping[int, bool]) -> str:
    runs = [list(run) for is_chosen, run in groupby(chosen, chosen.get) if is_chosen]
    parts = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return ", ".join(abridged(parts, _MOST_RANGES))


def abridged(parts: Sequence[str], most: int) -> list[str]:
    return [*parts[:most], f"and {len(parts) - most} more"] if len(parts) > most else list(parts)
