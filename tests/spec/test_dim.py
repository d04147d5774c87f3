from random import Random

import pytest
from hypothesis import find, given, seed, settings

import shaderkit as sk


def draws(strategy, count=300):
    seen = []

    @seed(0)
    @settings(max_examples=count, database=None)
    @given(strategy)
    def record(value):
        seen.append(value)

    record()
    return seen


@pytest.mark.parametrize(
    ("low", "high", "step"), [(0, 0, 1), (0, 5, 1), (1, 5000, 1), (3, 100, 8), (1, 2**40, 1)]
)
def test_sizes_stay_in_range_and_reach_both_ends(low, high, step):
    allowed = range(-(-low // step) * step, high + 1, step)
    seen = set(draws(sk.dim(low, high, multiple_of=step)))
    assert all(size in allowed for size in seen)
    assert {allowed[0], allowed[-1]} <= seen


def test_the_sizes_that_break_kernels_are_favoured():
    seen = draws(sk.dim(1, 5000), 600)
    near_powers = {2**k + step for k in range(3, 13) for step in (-1, 0, 1)}
    assert sum(size in near_powers for size in seen) > 0.15 * len(seen)
    assert sum(size % 2 for size in seen) > 0.5 * len(seen)
    assert sum(2100 < size < 4000 for size in seen) > 0.03 * len(seen)


def test_shrinks_toward_low():
    assert find(sk.dim(7, 5000), lambda size: True) == 7
    assert find(sk.dim(7, 5000), lambda size: size > 20, random=Random(0)) < 64


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((5, 4), {}, "high=4"),
        ((-1, 4), {}, "low=-1"),
        ((1.5, 4), {}, "low=1.5"),
        ((1, 4), {"multiple_of": 0}, "multiple_of=0"),
        ((9, 15), {"multiple_of": 8}, "no multiple of 8"),
    ],
)
def test_bad_arguments_are_named(arguments, options, message):
    with pytest.raises(sk.ShaderkitError, match=message):
        sk.dim(*arguments, **options)
