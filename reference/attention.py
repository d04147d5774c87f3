"""Scaled dot-product attention with grouped queries, and its masks."""

import numpy as np

from reference.arrays import Flags, Floats


def causal_mask(queries: int, keys: int, window: int | None = None) -> Flags:
    """Which keys each query sees, when the last query lines up with the last key.

    A query sees its own position and those before it: all of them, or `window` counting its own.
    """
    behind = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    return (behind >= 0) & (behind < (keys if window is None else window))


def attention(
    q: Floats, k: Floats, v: Floats, scale: float, visible: Flags | None = None
) -> Floats:
    """softmax(scale · q·kᵀ) · v. A query that sees no key gives zeros.

    `q` is [heads, queries, dim], `k` and `v` are [kv_heads, keys, dim], and `visible` broadcasts to
    [queries, keys]. Head h reads KV head h // (heads // kv_heads).
    """
    if len(q) % len(k):
        raise ValueError(f"{len(q)} heads cannot share {len(k)} KV heads evenly")
    ratio = len(q) // len(k)
    return np.stack(
        [_one_head(rows, k[h // ratio], v[h // ratio], scale, visible) for h, rows in enumerate(q)]
    )


def _one_head(q: Floats, k: Floats, v: Floats, scale: float, visible: Flags | None) -> Floats:
    scores = (q * scale) @ k.T
    if visible is not None:
        scores = np.where(visible, scores, -np.inf)
    peak = scores.max(axis=1, keepdims=True, initial=-np.inf)
    scores -= np.where(np.isfinite(peak), peak, 0.0)
    weights = np.exp(scores, out=scores)
    total = weights.sum(axis=1, keepdims=True)
    mixed: Floats = weights @ v / np.where(total > 0, total, 1.0)
    return mixed


def cached_attention(
    q: Floats, k: Floats, v: Floats, length: int, scale: float, visible: Flags | None = None
) -> Floats:
    """Attention over the first `length` rows of a cache, whose rows may be wider than `q`'s.

    `q` is [heads, dim] to decode, or [heads, queries, dim]; `visible` has one flag per key.
    """
    dim = q.shape[-1]
    queries = q.reshape(len(q), -1, dim)
    mixed = attention(queries, k[:, :length, :dim], v[:, :length, :dim], scale, visible)
    return mixed.reshape(q.shape)
