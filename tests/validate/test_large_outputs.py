"""Large arrays are compared and perturbed in blocks, to the same effect as whole."""

import numpy as np
import pytest

from shaderkit.validate.oracle.compare import difference
from shaderkit.validate.oracle.noise import Noise

SHAPE = (301, 701)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_one_wrong_element_is_found_in_any_block(dtype):
    expected, bound = np.full(SHAPE, 2.0), np.full(SHAPE, 0.5)
    expected[7, :3] = np.nan, np.inf, 0
    got = expected.astype(dtype)
    got[200, 5] += 0.25
    assert difference(got, expected, [bound]) == (None, 0.5)
    for index, value in [((0, 0), 3), ((150, 9), np.nan), ((300, 700), -np.inf), ((7, 0), 2)]:
        wrong = got.copy()
        wrong[index] = value
        found, _ = difference(wrong, expected, [bound])
        assert (found.worst, found.wrong.sum()) == (index, 1)


def test_noise_moves_every_inexact_element_and_no_exact_one():
    values = np.full(SHAPE, 0.3).T
    values[::2] = 0.25
    moved = Noise(1e-3, np.random.default_rng(0)).on_result("add", values, ())
    change = np.abs(moved / values - 1)
    assert not change[::2].any()
    assert np.all((change[1::2] > 0.69e-3) & (change[1::2] < 1.31e-3))
