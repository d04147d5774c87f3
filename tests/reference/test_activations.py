import numpy as np
import pytest

from reference.activations import rms_norm_rows, sigmoid, silu, softmax_rows


def test_softmax_of_logarithms_is_their_share():
    x = np.log([[1.0, 3.0], [2.0, 2.0]])
    assert softmax_rows(x) == pytest.approx(np.array([[0.25, 0.75], [0.5, 0.5]]))


def test_softmax_does_not_overflow():
    assert softmax_rows(np.array([[1e4, 1e4, -1e4]])).tolist() == [[0.5, 0.5, 0.0]]


def test_rms_norm_divides_by_the_root_mean_square():
    x = np.array([[1.0, 7.0]])  # mean square 25
    assert rms_norm_rows(x, np.array([10.0, -5.0]), 0.0)[0] == pytest.approx([2.0, -7.0])
    assert rms_norm_rows(x, np.ones(2), 75.0)[0] == pytest.approx([0.1, 0.7])


def test_sigmoid_and_silu_hold_at_both_extremes():
    x = np.array([-1e4, -np.log(3), 0.0, np.log(3), 1e4])
    assert sigmoid(x) == pytest.approx([0, 0.25, 0.5, 0.75, 1])
    assert silu(x) == pytest.approx([0, -np.log(3) / 4, 0, 3 * np.log(3) / 4, 1e4])
