"""The references beside an independent implementation, where PyTorch is installed."""

import numpy as np
import pytest

from reference.activations import rms_norm_rows, silu, softmax_rows
from reference.attention import attention, causal_mask

torch = pytest.importorskip("torch")
functional = torch.nn.functional


def normal(*shape):
    return torch.from_numpy(np.random.default_rng(shape).normal(size=shape))


def test_activations():
    x, weight = 30 * normal(5, 37), normal(37)
    assert softmax_rows(x.numpy()) == pytest.approx(functional.softmax(x, dim=1).numpy())
    assert silu(x.numpy()) == pytest.approx(functional.silu(x).numpy())
    wanted = functional.rms_norm(x, [37], weight, eps=0.5)
    assert rms_norm_rows(x.numpy(), weight.numpy(), 0.5) == pytest.approx(wanted.numpy())


@pytest.mark.parametrize("mask", ["none", "causal", "explicit"])
def test_attention(mask):
    from torch.nn.attention.bias import causal_lower_right

    q, (k, v) = normal(6, 5, 7), normal(2, 2, 9, 7)
    explicit = normal(5, 9) > -0.5
    ours, theirs = {
        "none": (None, None),
        "causal": (causal_mask(5, 9), causal_lower_right(5, 9)),
        "explicit": (explicit.numpy(), explicit),
    }[mask]
    wanted = functional.scaled_dot_product_attention(
        q[None], k[None], v[None], attn_mask=theirs, scale=0.3, enable_gqa=True
    )
    assert attention(q.numpy(), k.numpy(), v.numpy(), 0.3, ours) == pytest.approx(wanted[0].numpy())
