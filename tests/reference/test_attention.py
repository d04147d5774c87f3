import numpy as np
import pytest

from reference.attention import attention, cached_attention, causal_mask

# With scale 2 the query gives these keys the weights 1 : 3 : 4.
Q = np.array([[[0.5]]])
K = np.log([[[1.0], [3.0], [4.0]]])
V = np.array([[[8.0], [16.0], [-2.0]]])


def test_values_are_mixed_by_the_softmax_of_the_scaled_scores():
    assert attention(Q, K, V, 2.0).item() == pytest.approx((8 + 48 - 8) / 8)


def test_a_hidden_key_has_no_weight():
    visible = np.array([True, True, False])
    assert attention(Q, K, V, 2.0, visible).item() == pytest.approx((8 + 48) / 4)


def test_a_query_that_sees_no_key_gives_zeros():
    assert attention(Q, K, V, 2.0, np.zeros(3, bool)).item() == 0
    assert attention(Q, K[:, :0], V[:, :0], 2.0).item() == 0


def test_adjacent_heads_share_a_kv_head():
    v = np.array([10.0, 20.0]).reshape(2, 1, 1)
    mixed = attention(np.ones((6, 1, 1)), np.ones((2, 1, 1)), v, 1.0)
    assert mixed.ravel().tolist() == [10, 10, 10, 20, 20, 20]


def test_heads_must_share_evenly():
    with pytest.raises(ValueError, match="3 heads cannot share 2"):
        attention(np.ones((3, 1, 1)), np.ones((2, 1, 1)), np.ones((2, 1, 1)), 1.0)


def test_the_last_query_lines_up_with_the_last_key():
    assert causal_mask(2, 4).tolist() == [[1, 1, 1, 0], [1, 1, 1, 1]]
    assert causal_mask(3, 2).tolist() == [[0, 0], [1, 0], [1, 1]]
    assert causal_mask(2, 4, window=2).tolist() == [[0, 1, 1, 0], [0, 0, 1, 1]]


def test_a_cache_counts_only_its_length_and_the_width_of_the_query():
    k, v = (np.pad(part, [(0, 0), (0, 2), (0, 7)], constant_values=99) for part in (K, V))
    assert cached_attention(Q[0], k, v, 3, 2.0) == pytest.approx(np.array([[6.0]]))
