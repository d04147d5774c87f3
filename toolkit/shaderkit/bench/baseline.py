"""Comparing timings with those of an earlier report."""

from dataclasses import replace
from math import hypot

from shaderkit.errors import UsageError
from shaderkit.model.job import Device
from shaderkit.model.result import Report, Result, Timing

LEAST_SLOWDOWN = 0.05
"""Samples from one process do not show what changes between runs: clocks, memory placement."""
_DEVIATIONS = 3
_IQR_PER_DEVIATION = 1.349


class Baseline:
    def __init__(self, report: Report, name: str) -> None:
        self._name = name
        self._timed = {_key(r): r for r in report.results if r.timing and r.timing.median_us}
        if not self._timed:
            raise UsageError(f"{name} has no timings; write one with `shaderkit bench --json`")
        self.compared = 0

    def check_device(self, backend: str, device: Device) -> None:
        for old in self._timed.values():
            if old.backend == backend and (old.device, old.driver) != (device.name, device.driver):
                raise UsageError(
                    f"{self._name} cannot be compared: {backend} ran on {old.device} "
                    f"({old.driver}) then, and runs on {device.name} ({device.driver}) now"
                )

    def judge(self, result: Result) -> Result:
        if not result.timing or not result.timing.median_us:
            return result
        old = self._timed.get(_key(result))
        if not old or not old.timing or not old.timing.median_us:
            return replace(result, warnings=(*result.warnings, f"{self._name} lacks this timing"))
        self.compared += 1
        marked = replace(result, timing=replace(result.timing, baseline_us=old.timing.median_us))
        return gated(marked, old.timing, "the baseline's")


def gated(result: Result, old: Timing, whose: str) -> Result:
    """Failed, if it is slower than `old` by more than noise explains."""
    if result.software:
        return replace(result, warnings=(*result.warnings, "software timings are not gated"))
    new, before = result.timing, old.median_us
    assert new and new.median_us and before
    noise = _DEVIATIONS * hypot(_deviation(new), _deviation(old)) / before
    allowed, slowdown = max(LEAST_SLOWDOWN, noise), new.median_us / before - 1
    if slowdown <= allowed:
        return result
    reason = f"{slowdown:.1%} slower than {whose} {before:,.1f} µs"
    return replace(result, status="fail", reason=f"{reason}; noise allows {allowed:.1%}")


def _key(result: Result) -> object:
    label = result.timing and result.timing.label
    return result.kernel, frozenset(result.variant.items()), result.backend, label


def _deviation(timing: Timing) -> float:
    return ((timing.p75_us or 0) - (timing.p25_us or 0)) / _IQR_PER_DEVIATION
