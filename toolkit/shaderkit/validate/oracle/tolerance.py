"""The default error bound. docs/tolerances.md derives it."""

from collections.abc import Iterator
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.errors import SpecError
from shaderkit.model.floats import float_info, is_float
from shaderkit.model.plan import Plan
from shaderkit.spec import origin
from shaderkit.spec.values import HUGE_CLASSES
from shaderkit.validate.oracle.noise import Noise
from shaderkit.validate.oracle.reference import Arrays, Reference

Bound = NDArray[np.float64]

_SAMPLES = 8
_SMALLEST_NORMAL = 2.0**-126
_F32_UNIT = 2.0**-23
_LEAST_NOISE = 0.7
_TIED_SHARE = 0.1
_TOWERING = 4096
_F32_ROUNDINGS_IN_ONE_F16 = 2**13
_LONG_F16_SUM = 512
"""From here on, the bound is over 6% of the result."""


def typical(magnitude: Bound) -> float:
    """The RMS, less what towers over the rest: a mask's -1e9 must not excuse errors beside it."""
    flat = magnitude.reshape(-1)
    # Distinct values, since the mask may fill most of the output.
    distinct = np.unique(np.minimum(flat[:: 1 + flat.size // 509], 1e38).astype(np.float32))
    distinct = distinct[distinct > 0]
    ceiling = float(distinct[(distinct.size - 1) // 2]) * _TOWERING if distinct.size else np.inf
    usual = flat if flat.max(initial=0) <= ceiling else flat[flat <= ceiling]
    return sqrt(float(np.vdot(usual, usual)) / max(1, usual.size))


class Tolerance:
    """For the outputs of one reference call. The costly terms are computed only on demand."""

    def __init__(self, reference: Reference, plan: Plan) -> None:
        self._reference = reference
        self._ordinary = not plan.value_classes
        self._floats = [a for a in reference.inputs if is_float(a.dtype) and a.size]
        self._has_huge_inputs = not HUGE_CLASSES.isdisjoint(plan.value_classes)
        # A reference that closes over its inputs shows none: fall back on the plan's.
        shapes = [a.shape for a in reference.inputs] or [b.shape for b in plan.buffers]
        self._longest = max((size for shape in shapes for size in shape), default=1) or 1
        self._runs: dict[tuple[float, bool, int, bool], Arrays | None] = {}
        self._discrete: dict[float, bool] = {}
        self._fan_ins: dict[tuple[int, int], int] = {}
        self._magnitudes: dict[int, Bound] = {}

    def precision(self, output: int) -> str | None:
        """The type whose rounding the default bound allows for; `None` if the spec gives one."""
        expectation = self._reference.expectation
        if expectation.rtol is not None or expectation.atol is not None:
            return None
        return expectation.precision or expectation.buffers[output].dtype.name

    def magnitude(self, output: int) -> Bound:
        if output not in self._magnitudes:
            sizes = np.asarray(np.abs(self._reference.expected[output]), np.float64)
            is_finite = np.isfinite(sizes.max(initial=0))
            self._magnitudes[output] = sizes if is_finite else np.nan_to_num(sizes, nan=0, posinf=0)
        return self._magnitudes[output]

    def bounds(
        self, output: int, adds_in_f16: bool = True, precision: str | None = None
    ) -> Iterator[Bound]:
        """Rising estimates of the bound; the last is the bound. Stop at the first that is met."""
        expectation, magnitude = self._reference.expectation, self.magnitude(output)
        saturation = self._saturation(magnitude)
        if expectation.rtol is not None or expectation.atol is not None:
            atol = saturation if expectation.atol is None else expectation.atol
            yield atol + (expectation.rtol or 0) * magnitude
            return
        stored = float_info(expectation.buffers[output].dtype)
        unit = float(float_info(precision or expectation.precision or stored.dtype).eps)
        is_brain = (precision or self.precision(output)) == "bfloat16"
        if is_brain and not expectation.precision:
            unit /= 4  # shaders only store in it, so few roundings add up
        rms = typical(magnitude)
        least = float(stored.smallest_subnormal) + saturation
        # Devices take short cuts in f32 functions; an f16 result is too coarse to show them.
        is_half = unit > 2**-20
        slack = 4 if is_half else 16
        sums_in_f32 = is_half and not adds_in_f16 and not expectation.precision

        def rounding(n: int, growth: float) -> Bound:
            floor = n * _SMALLEST_NORMAL if unit > 2**-30 else n * 2.0**-1022
            floor += sqrt(n) * 2**-14 if is_half and not is_brain else 0
            relative = (slack + growth) * unit + float(stored.eps)
            return relative * magnitude + (slack * unit * rms + floor + least)

        short = min(self._longest, 16 if is_half else 1024)
        yield rounding(short, short / 8)

        n = self._longest if self._longest == short else self._fan_in(output, short)
        terms = max(short, n // _F32_ROUNDINGS_IN_ONE_F16) if sums_in_f32 else n
        repeats = terms * self._tied_share if self._ordinary else terms
        base = rounding(n, min(terms / 8, max(4 * sqrt(terms), repeats / 8)))
        base += n * _SMALLEST_NORMAL * self._largest_input**2 * (unit > 2**-30)
        yield base

        weight = slack / 2 + sqrt(terms) + (0 if is_half else min(sqrt(n), 16))
        discrete = self._is_discrete(unit, base, output)
        if not self._floats or self._run(unit, discrete, 0) is None:
            # No input could be perturbed, so take the terms of a sum to be of the result's size.
            base = base + weight * unit * rms
            yield base
        spread: Any = 0.0
        for spread in self._spreads(output, unit, discrete):
            yield base + weight * spread
        if self._tied_share > _TIED_SHARE:
            for tied in self._spreads(output, unit, coherent=True):
                yield base + weight * spread + terms / 8 * tied

    def _saturation(self, magnitude: Bound) -> float:
        """A kernel may clamp `exp`'s argument. If all results underflow, no term allows that."""
        underflows = self._has_huge_inputs and magnitude.max(initial=0) < _F32_UNIT
        return _F32_UNIT * self._largest_input if underflows else 0.0

    def with_allowances(self, output: int, bounds: Iterator[Bound]) -> Iterator[Bound]:
        """And then with what a driver's `sin`, `atan` and their kin may add in float32."""
        for bound in bounds:
            yield bound
        worst: Any = 0.0
        for sample in range(_SAMPLES if self.precision(output) == "float32" else 0):
            if (key := (0, False, sample, False)) not in self._runs:
                noise = Noise(0, np.random.default_rng(sample), allowances=True)
                self._runs[key] = self._reference.changes(noise)
            changes = self._runs[key]
            if changes is None or not changes[output].any():
                return
            worst = np.maximum(worst, changes[output])
            yield bound + worst / _LEAST_NOISE

    def widened_bounds(self, output: int, roundings: float) -> Iterator[Bound]:
        """For float16 that was computed in float32, but for so many roundings an element."""
        magnitude, unit = self.magnitude(output), 2.0**-10
        rms, scale = typical(magnitude), sqrt(max(1, roundings / 2))
        base = scale * (unit * (2 * magnitude + rms / 2) + 2.0**-24)
        base += self._longest / 8 * _F32_UNIT * magnitude
        yield base
        discrete = self._is_discrete(unit, base, output)
        if not self._floats or self._run(unit, discrete, 0) is None:
            yield (base := base + 4 * scale * unit * rms)
        # With no rounding but the result's, a `tanh` near 1 is as good as float32's.
        for spread in self._spreads(output, unit, discrete, exact_functions=roundings < 2):
            yield base + 2 * scale * spread

    def allows_long_f16_sum(self, output: int) -> bool:
        expectation = self._reference.expectation
        is_default = (expectation.rtol, expectation.atol, expectation.precision) == (None,) * 3
        is_half = expectation.buffers[output].dtype == np.float16
        is_long = self._longest >= _LONG_F16_SUM
        return is_default and is_half and is_long and self._fan_in(output, 16) >= _LONG_F16_SUM

    def _spreads(
        self, output: int, unit: float, coherent: bool, exact_functions: bool = False
    ) -> Iterator[Bound]:
        """The RMS change over all the perturbed runs, counting those yet to come as zero."""
        total: Any = 0.0
        for sample in range(_SAMPLES):
            if (changes := self._run(unit, coherent, sample, exact_functions)) is not None:
                total = total + changes[output] ** 2
                yield np.sqrt(total / _SAMPLES)

    def _run(
        self, unit: float, coherent: bool, sample: int, exact_functions: bool = False
    ) -> Arrays | None:
        key = (unit, coherent, sample, exact_functions)
        if key not in self._runs:
            keep_integers = coherent and self._discrete.get(unit, False)
            rng = np.random.default_rng(sample)
            noise = Noise(unit, rng, coherent, keep_integers, exact_functions=exact_functions)
            self._runs[key] = self._reference.changes(noise)
        return self._runs[key]

    def _is_discrete(self, unit: float, base: Bound, output: int) -> bool:
        """Whether the reference jumps at its very inputs, as one does that takes floats for flags
        or indices, or breaks ties. That is no rounding error, and must not widen the bound."""
        if unit not in self._discrete:
            faint = self._reference.changes(Noise(2**-45, np.random.default_rng(0)))
            full = self._run(unit, False, 0) if faint else None
            self._discrete[unit] = bool(
                not faint or not full or np.any(faint[output] > np.maximum(base, full[output] / 64))
            )
            again = self._reference.changes(None) if self._discrete[unit] else None
            if again and np.any(again[output] > base):
                problem = "the reference gives different results for the same arguments"
                raise SpecError(origin.at(self._reference.expectation.place, problem))
        return self._discrete[unit]

    def _fan_in(self, output: int, least: int) -> int:
        """How many inputs may be summed into one output. A long axis need not be a long sum: if
        moving one input in k leaves most outputs alone, each depends on fewer than k."""
        if (key := (output, least)) not in self._fan_ins:
            self._fan_ins[key] = self._longest
            results = np.count_nonzero(self._reference.expected[output])
            if results >= 64 and sum(a.size for a in self._floats) * 2 >= self._longest:
                for k in sorted({least, 1024}):
                    noise = Noise(2**-20, np.random.default_rng(k), share=1 / k)
                    changes = self._reference.changes(noise) if k < self._longest else None
                    if changes and np.count_nonzero(changes[output]) < results / 4:
                        self._fan_ins[key] = k
                        break
        return self._fan_ins[key]

    @cached_property
    def _tied_share(self) -> float:
        """The largest share of an input that one value, other than zero, takes."""
        shares = [0.0]
        for array in self._floats:
            sample = array.flat[:: max(1, array.size // 1021)]
            counts = np.unique(sample[sample != 0], return_counts=True)[1]
            shares.append((counts.max(initial=1) - 1) / sample.size)
        return max(shares)

    @cached_property
    def _largest_input(self) -> float:
        largest = (np.abs(a).max(initial=1, where=np.isfinite(a)) for a in self._floats)
        return min(float(max(largest, default=1)), 1e6)
