"""Elementwise functions and row normalizations."""

import numpy as np

from reference.arrays import Floats


def softmax_rows(x: Floats) -> Floats:
    weights: Floats = np.exp(x - x.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def rms_norm_rows(x: Floats, weight: Floats, epsilon: float) -> Floats:
    normalized: Floats = x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + epsilon)
    return normalized * weight


def sigmoid(x: Floats) -> Floats:
    return np.exp(-np.logaddexp(0.0, -x))


def silu(x: Floats) -> Floats:
    return x * sigmoid(x)
