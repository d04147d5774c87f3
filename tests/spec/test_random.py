import numpy as np
import pytest

import shaderkit as sk
from shaderkit.spec import values

CLASSES = {"large", "tiny", "negative", "ties", "zeros", "outliers"}


def classify(x):
    """From the numbers alone."""
    typical, largest = np.median(np.abs(x[x != 0])) if x.any() else 0, np.abs(x).max()
    tests = {
        "zeros": (x == 0).sum() > 5,
        "ties": len(np.unique(x)) <= 3,
        "large": typical > 50,
        "tiny": typical < 1e-3,
        "outliers": largest > 20,
        "negative": (x < 0).all(),
    }
    return next((name for name, holds in tests.items() if holds), "normal")


def test_a_round_of_seeds_gives_each_call_every_class_and_half_are_normal():
    rounds = [sk.Case(seed, {}) for seed in range(120, 120 + values.ROUND)]
    for _call in range(3):
        seen = [classify(case.random(2000)) for case in rounds]
        assert seen.count("normal") == values.ROUND // 2
        assert set(seen) == CLASSES | {"normal"}


@pytest.mark.parametrize("seed", range(12))
def test_the_class_does_not_follow_the_shape(seed):
    small, large = sk.Case(seed, {}), sk.Case(seed, {})
    small.random(3), large.random((70, 9))
    assert classify(small.random(1500)) == classify(large.random((40, 100)))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_are_finite_normal_numbers_within_their_bounds(dtype):
    for seed in range(24):
        case = sk.Case(seed, {})
        x, clipped = case.random((50, 20), dtype), case.random(999, dtype, low=0.001, high=0.7)
        assert x.dtype == clipped.dtype == dtype
        assert np.isfinite(x).all()
        assert (np.abs(x[x != 0]) >= np.finfo(dtype).tiny).all()
        assert 0.001 <= float(clipped.min()) <= float(clipped.max()) <= 0.7


def test_integers_cover_their_half_open_range():
    case = sk.Case(1, {})
    assert set(case.random(500, "uint32", low=3, high=7)) == {3, 4, 5, 6}
    assert set(case.random(9000, "int8").tolist()) == set(range(-128, 128))
    with pytest.raises(sk.ShaderkitError, match="low=0, high=300"):
        case.random(4, "uint8", high=300)


def test_a_case_is_a_pure_function_of_its_seed():
    one, other, third = sk.Case(5, {}), sk.Case(5, {}), sk.Case(7, {})
    other.rng.random(10)
    first = one.random(20)
    assert np.array_equal(first, other.random(20))
    assert not np.array_equal(first, third.random(20))


@pytest.mark.parametrize(
    ("dtype", "bounds", "edges"),
    [
        ("int32", {}, [-(2**31), -1, 0, 2**31 - 1]),
        ("uint64", {}, [0, 2**64 - 1]),
        ("uint32", {"low": 5, "high": 10**9}, [5, 10**9 - 1]),
    ],
)
def test_a_round_of_cases_has_the_edges_of_integers_once_each(dtype, bounds, edges):
    seeds = map(values.nth_seed, range(values.ROUND))
    drawn = np.concatenate(
        [sk.Case(seed, {}).random(50, dtype, **bounds) for seed in seeds]
    ).tolist()
    assert [drawn.count(each) for each in edges] == [1] * len(edges)
    assert (min(drawn), max(drawn)) == (edges[0], edges[-1])
