"""One step of the Mamba-3 recurrence, single input and single output."""

from typing import NamedTuple

import numpy as np

from reference.activations import sigmoid, silu
from reference.arrays import Floats


class Token(NamedTuple):
    """What the input projection gives for one step."""

    x: Floats  # [batch, heads, P]
    b: Floats  # [batch, groups, N]
    c: Floats  # [batch, groups, N]
    adt: Floats  # [batch, heads]
    dt: Floats  # [batch, heads]
    trap: Floats  # [batch, heads]
    angle: Floats  # [batch, A]
    z: Floats | None = None  # [batch, heads, P]


class Weights(NamedTuple):
    b_bias: Floats  # [heads, N]
    c_bias: Floats  # [heads, N]
    d: Floats | None = None  # [heads]


class State(NamedTuple):
    s: Floats  # [batch, heads, P, N]
    theta: Floats  # [batch, heads, A]
    k_prev: Floats  # [batch, heads, N]
    v_prev: Floats  # [batch, heads, P]


def wrap(angle: Floats) -> Floats:
    """The same direction, in [-π, π]."""
    return angle - 2 * np.pi * np.round(angle / (2 * np.pi))


def rotate(vectors: Floats, theta: Floats) -> Floats:
    """Turns pair i, elements 2i and 2i + 1, by theta[i]. Elements past the angles stay."""
    end = 2 * theta.shape[-1]
    even, odd = vectors[..., 0:end:2], vectors[..., 1:end:2]
    turned = vectors.copy()
    turned[..., 0:end:2] = even * np.cos(theta) - odd * np.sin(theta)
    turned[..., 1:end:2] = even * np.sin(theta) + odd * np.cos(theta)
    return turned


def step(
    state: State, token: Token, weights: Weights, *, tanh_angle: bool = False
) -> tuple[Floats, State]:
    """The output [batch, heads, P] and the next state. `tanh_angle` turns by π·tanh(angle)."""
    angle = np.pi * np.tanh(token.angle) if tanh_angle else token.angle
    theta = wrap(state.theta + angle[:, None, :] * token.dt[..., None])
    sharing = token.x.shape[1] // token.b.shape[1]
    q = rotate(np.repeat(token.c, sharing, axis=1) + weights.c_bias, theta)
    k = rotate(np.repeat(token.b, sharing, axis=1) + weights.b_bias, theta)

    # 1 - sigmoid(t) is sigmoid(-t), which does not cancel.
    before = _outer((sigmoid(-token.trap) * token.dt)[..., None] * state.v_prev, state.k_prev)
    now = _outer((sigmoid(token.trap) * token.dt)[..., None] * token.x, k)
    s = np.exp(token.adt)[..., None, None] * (state.s + before) + now

    y = (s @ q[..., None])[..., 0]
    if weights.d is not None:
        y = y + weights.d[:, None] * token.x
    if token.z is not None:
        y = y * silu(token.z)
    return y, State(s, theta, k, token.x)


def _outer(v: Floats, k: Floats) -> Floats:
    return v[..., :, None] * k[..., None, :]
