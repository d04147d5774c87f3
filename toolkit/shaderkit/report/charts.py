"""The geometry of the HTML report's pictures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor, log10, prod

from shaderkit.model.result import ErrorMap, Result

WIDTH, HEIGHT = 640, 340


def heat_runs(picture: ErrorMap) -> Iterator[tuple[int, int, int, float]]:
    """Row, first column, length and opacity of each run of equally wrong cells."""
    for row, cells in enumerate(picture.wrong):
        column = 0
        for share, run in groupby(cells):
            length = len(list(run))
            if share:
                yield row, column, length, round(0.35 + 0.65 * share, 2)
            column += length


def heat_extent(picture: ErrorMap) -> tuple[int, int]:
    return prod(picture.shape[:-1]), picture.shape[-1] if picture.shape else 1


def bars(results: Sequence[Result]) -> Iterator[tuple[str, list[Result], float]]:
    """For each bench shape: its title, its results, and the time that fills the width."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        if result.timing:
            groups.setdefault(f"{result.kernel}: {result.timing.label}", []).append(result)
    for title, group in groups.items():
        yield title, group, max(r.timing.median_us or 0 for r in group if r.timing) or 1


@dataclass(frozen=True)
class LogAxis:
    """Logarithmic, in whole powers of ten."""

    low: int
    high: int
    start: float
    end: float

    @staticmethod
    def around(values: Sequence[float], start: float, end: float) -> "LogAxis":
        return LogAxis(floor(log10(min(values) / 1.5)), ceil(log10(max(values) * 1.5)), start, end)

    def at(self, value: float) -> float:
        share = (log10(value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(10.0**p), f"{10.0**p:g}") for p in range(self.low, self.high + 1)]


@dataclass(frozen=True)
class Roofline:
    x: LogAxis
    y: LogAxis
    roofs: dict[str, str]
    """By backend: the points of its ceiling."""
    dots: list[tuple[float, float, Result]]


def roofline(results: Sequence[Result]) -> Roofline | None:
    """TFLOP/s against flops a byte, for the kernels whose spec gives both costs."""
    points, ceilings = [], {}
    for result in results:
        t = result.timing
        if t and t.gbps and t.tflops and t.copy_gbps and t.peak_tflops:
            points.append((t.tflops * 1e3 / t.gbps, t.tflops, result))
            ceilings[str(result.backend)] = (t.copy_gbps / 1e3, t.peak_tflops)
    if not points:
        return None
    ridges = [peak / bandwidth for bandwidth, peak in ceilings.values()]
    x = LogAxis.around([point[0] for point in points] + ridges, 60, WIDTH - 20)
    left, right = 10.0**x.low, 10.0**x.high
    heights = [each for bandwidth, peak in ceilings.values() for each in (bandwidth * left, peak)]
    y = LogAxis.around([point[1] for point in points] + heights, HEIGHT - 45, 15)
    roofs = {
        backend: " ".join(
            f"{x.at(intensity)},{y.at(min(peak, bandwidth * intensity))}"
            for intensity in (left, peak / bandwidth, right)
        )
        for backend, (bandwidth, peak) in ceilings.items()
    }
    return Roofline(x, y, roofs, [(x.at(a), y.at(b), result) for a, b, result in points])
