"""`dim`: a Hypothesis strategy for the sizes that break kernels."""

from dataclasses import dataclass
from functools import cached_property, reduce
from math import isqrt
from typing import Any

from hypothesis import strategies as st

from shaderkit.errors import SpecError
from shaderkit.spec.arguments import whole

_DIGIT_BITS = 6
_STYLES = 8
"""Uniform, odd, log-uniform, an end, and four times a notable size."""
_RANGE = "_shaderkit_range"


@dataclass(frozen=True)
class SizeRange:
    sizes: range

    @cached_property
    def notable(self) -> list[int]:
        """The ends, the powers of two with their neighbours, and a prime between each two."""
        step, top = self.sizes.step, self.sizes[-1]
        found = {*self.sizes[:2], *self.sizes[-2:]}
        for exponent in range(top.bit_length() + 1):
            below = (1 << exponent) // step * step
            found |= {below - step, below, below + step}
            if exponent < 32:
                found.add(step * _prime_from(3 << exponent >> 1))
        return sorted(size for size in found if size in self.sizes)

    def pick(self, draws: tuple[int, ...]) -> int:
        """In every style the size rises with the digits, so that it shrinks as they do."""
        *digits, style = draws
        count = len(self.sizes)
        number = reduce(lambda high, low: high << _DIGIT_BITS | low, digits)
        position = number if len(digits) == 1 else number * count >> _DIGIT_BITS * len(digits)
        share = position / (count - 1) if count > 1 else 0.0
        if style == 0:
            return self.sizes[position]
        if style == 1:
            is_even = self.sizes[position] // self.sizes.step % 2 == 0
            return self.sizes[min(position + (is_even and position > 0), count - 1)]
        if style == 2:
            return self.sizes[min(round(count**share), count) - 1]
        if style == 3:
            return self.sizes[-1 if share > 0.25 else 0]
        return self.notable[round(share * (len(self.notable) - 1))]


def _prime_from(number: int) -> int:
    while number < 2 or any(number % factor == 0 for factor in range(2, isqrt(number) + 1)):
        number += 1
    return number


def dim(low: int, high: int, *, multiple_of: int = 1) -> st.SearchStrategy[int]:
    """A strategy for a size from `low` to `high`, both included.

    It favours the ends, odd and prime sizes, and powers of two with their neighbours. It shrinks
    toward `low`.
    """
    low, step = whole("low", low), whole("multiple_of", multiple_of, 1)
    sizes = range(-(-low // step) * step, whole("high", high, low) + 1, step)
    if not sizes:
        raise SpecError(f"no multiple of {step} lies between low={low} and high={high}")
    choices = SizeRange(sizes)
    # Hypothesis draws evenly only from small ranges, so a position is drawn digit by digit.
    places = -(-(len(sizes) - 1).bit_length() // _DIGIT_BITS) or 1
    digits = [st.integers(0, min(1 << _DIGIT_BITS, len(sizes)) - 1)] * places
    strategy = st.tuples(*digits, st.integers(0, _STYLES - 1)).map(choices.pick)
    setattr(strategy, _RANGE, choices)
    return strategy


def range_of(strategy: st.SearchStrategy[Any]) -> SizeRange | None:
    """The sizes of a strategy that `dim` made."""
    return vars(strategy).get(_RANGE)
