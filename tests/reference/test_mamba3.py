import numpy as np
import pytest

from reference.mamba3 import State, Token, Weights, rotate, step, wrap


def one_head(*values):
    return np.array(values, float)[None, None]


def test_wrap_keeps_the_direction():
    assert wrap(np.pi * np.array([0.5, 1.5, -1.5, 6.25])) / np.pi == pytest.approx(
        [0.5, -0.5, 0.5, 0.25]
    )


def test_rotate_turns_adjacent_pairs_and_leaves_the_rest():
    turned = rotate(np.arange(1.0, 8.0), np.array([np.pi / 2, np.pi]))
    assert turned == pytest.approx([-2, 1, -3, -4, 5, 6, 7])


def test_one_step_worked_through():
    state = State(one_head([1, 2]), one_head(np.pi / 4), one_head(2, 4), one_head(3))
    token = Token(
        x=one_head(2),
        b=one_head(0, 2),
        c=one_head(3, 0),
        adt=np.log([[0.5]]),
        dt=np.array([[2.0]]),
        trap=np.log([[3.0]]),  # lam = 3/4
        angle=np.array([[np.pi / 8]]),
    )
    weights = Weights(b_bias=np.array([[1.0, 0.0]]), c_bias=np.array([[0.0, 1.0]]))
    y, after = step(state, token, weights)
    # A quarter turn makes k = (-2, 1) and q = (-1, 3).
    # S = ((1, 2) + 1.5·(2, 4)) / 2 + 3·(-2, 1) = (-4, 7)
    assert after.theta.item() == pytest.approx(np.pi / 2)
    assert after.k_prev.ravel() == pytest.approx([-2, 1])
    assert after.v_prev.item() == 2
    assert after.s.ravel() == pytest.approx([-4, 7])
    assert y.item() == pytest.approx(25)

    gated, _ = step(state, token._replace(z=one_head(np.log(3))), weights._replace(d=np.ones(1)))
    assert gated.item() == pytest.approx(27 * 0.75 * np.log(3))

    _, squashed = step(state, token._replace(angle=np.arctanh([[1 / 8]])), weights, tanh_angle=True)
    assert squashed.theta.item() == pytest.approx(np.pi / 2)


def test_many_steps_equal_the_unrolled_sum_in_complex_numbers():
    """The recurrence as attention: each earlier token, decayed and turned by what came between."""
    rng = np.random.default_rng(0)
    steps, heads, groups, p, n = 9, 4, 2, 3, 6
    x = rng.normal(size=(steps, heads, p))
    b, c = rng.normal(size=(2, steps, groups, n))
    decay, dt, trap = rng.uniform(0.1, 1, size=(3, steps, heads))
    angle = 4 * rng.normal(size=(steps, n // 2))
    weights = Weights(*rng.normal(size=(2, heads, n)))

    state = State(*(np.zeros((1, heads, *tail)) for tail in [(p, n), (n // 2,), (n,), (p,)]))
    for parts in zip(x, b, c, -decay, dt, trap, angle, strict=True):
        y, state = step(state, Token(*(part[None] for part in parts)), weights)

    lam = 1 / (1 + np.exp(-trap))
    for h in range(heads):
        q = (c[-1, h // 2] + weights.c_bias[h]).view(complex)
        wanted = np.zeros(p)
        for t in range(steps):
            k = (b[t, h // 2] + weights.b_bias[h]).view(complex)
            turn = np.exp(1j * dt[t + 1 :, h] @ angle[t + 1 :])
            share = lam[t, h] * dt[t, h] + ((1 - lam) * dt)[t + 1 : t + 2, h].sum()
            wanted += share * np.exp(-decay[t + 1 :, h].sum()) * np.vdot(k, q * turn).real * x[t, h]
        assert y[0, h] == pytest.approx(wanted)
