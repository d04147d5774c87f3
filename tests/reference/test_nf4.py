from statistics import NormalDist

import numpy as np
import pytest

from reference import nf4


def test_levels_are_quantiles_of_the_normal_distribution():
    """As QLoRA builds them: eight above zero and seven below, scaled to end at ±1."""
    top = 1 - (1 / 32 + 1 / 30) / 2
    above, below = (
        [NormalDist().inv_cdf(p) for p in np.linspace(top, 0.5, count + 1)[:-1]] for count in (8, 7)
    )
    levels = np.sort([*above, 0, *np.negative(below)]) / above[0]
    assert levels == pytest.approx(nf4.LEVELS, abs=1e-6)


def test_a_short_block_worked_through():
    x = np.array([-4, 4, 0, 1, -1, 2, 0.1, 0.2, 3], np.float16)
    words, peaks = nf4.quantize(x)
    assert [hex(word) for word in words] == ["0x87c4a7f0", "0x7777777e"]
    assert peaks.tolist() == [4]
    assert nf4.dequantize(words, peaks, 4) == pytest.approx([-4, 4, 0, 0.98444921])


def test_blocks_are_64_values_and_zeros_get_code_7():
    x = np.zeros(129, np.float16)
    x[63], x[128] = -2, 3
    words, peaks = nf4.quantize(x)
    assert peaks.tolist() == [2, 0, 3]
    assert (words[8:16] == 0x77777777).all()


def test_a_row_may_start_inside_a_block():
    weights = np.concatenate([np.full(64, 2), np.full(16, -3)]).astype(np.float16)
    y = nf4.matvec(*nf4.quantize(weights), np.ones(40), rows=2)
    assert y.tolist() == [80, 24 * 2 - 16 * 3]


def test_the_round_trip_keeps_its_bound():
    x = np.random.default_rng(0).normal(size=64 * 500).astype(np.float16)
    words, peaks = nf4.quantize(x)
    nf4.check_codes(x, words)
    error = np.abs(nf4.dequantize(words, peaks, x.size) - x) / np.repeat(peaks, 64)
    assert 0.99 * nf4.WORST_ERROR < error.max() <= nf4.WORST_ERROR


def test_the_check_allows_either_code_only_at_a_boundary():
    boundary = nf4.MIDPOINTS[7]
    for code in (7, 8):
        nf4.check_codes(np.array([1, boundary]), nf4.pack(np.array([15, code])))
    for value, code in [(boundary + 1e-5, 7), (boundary - 1e-5, 8)]:
        with pytest.raises(AssertionError, match="element 1"):
            nf4.check_codes(np.array([1, value]), nf4.pack(np.array([15, code])))
    with pytest.raises(AssertionError, match="element 2"):
        nf4.check_codes(np.array([1.0, 0.0]), nf4.pack(np.array([15, 7, 0])))
