"""The Mamba-3 step, over runs of several tokens."""

from functools import partial

import numpy as np
from hypothesis import strategies as st

import shaderkit as sk
from reference.mamba3 import State, Token, Weights, step, wrap

FLAGS = ("has_d", "has_z", "tanh_angle")
SMALL = {"batch": 2, "groups": 2, "sharing": 2, "p": 5, "n": 12, "angles": 4}
LARGE = {"batch": 64, "groups": 1, "sharing": 32, "p": 64, "n": 128, "angles": 32}


def draw_token(case, batch, heads, groups, p, n, angles, has_z):
    """dt is positive and adt negative, as the model makes them."""
    return Token(
        x=case.random((batch, heads, p)),
        b=case.random((batch, groups, n)),
        c=case.random((batch, groups, n)),
        adt=-np.abs(case.random((batch, heads))),
        dt=np.abs(case.random((batch, heads), low=-10, high=10)),
        trap=case.random((batch, heads)),
        angle=case.random((batch, angles)),
        z=case.random((batch, heads, p)) if has_z else None,
    )


def run(*arrays, tanh_angle):
    """Every step's y, then the final S, k_prev and v_prev. Arrays come flat, to be perturbed."""
    state, weights, outputs = State(*arrays[:4]), Weights(*arrays[4:7]), []
    for start in range(7, len(arrays), len(Token._fields)):
        token = Token(*arrays[start : start + len(Token._fields)])
        y, state = step(state, token, weights, tanh_angle=tanh_angle)
        outputs.append(y)
    return (*outputs, state.s, state.k_prev, state.v_prev)


def check_theta(got, *, start, tokens, tanh_angle):
    """On the circle, since an angle near π may wrap to either end."""
    wanted, travelled = start.astype(np.float64), np.abs(start)
    for token in tokens:
        angle = token.angle.astype(np.float64)
        turn = (np.pi * np.tanh(angle) if tanh_angle else angle)[:, None] * token.dt[..., None]
        travelled = travelled + np.abs(wanted) + 4 * np.abs(turn)
        wanted = wrap(wanted + turn)
    assert (np.abs(got) <= np.float32(np.pi)).all(), "theta is outside [-π, π]"
    assert (np.abs(wrap(got - wanted)) <= 4 * 2.0**-23 * travelled).all(), "theta is wrong"


@sk.kernel(
    "mamba3_step.slang",
    variants={"WIDTH": [4, 1]},
    shapes={
        "batch": sk.dim(1, 2),
        "groups": sk.dim(1, 2),
        "sharing": sk.dim(1, 3),
        "p": sk.dim(1, 140),
        "n": sk.dim(1, 512),
        "angles": sk.dim(0, 256),
        "steps": sk.dim(1, 3),
        **{flag: st.booleans() for flag in FLAGS},
    },
    examples=[{**SMALL, "steps": 24, **dict.fromkeys(FLAGS, on)} for on in (True, False)],
    bench={"batch 64": {**LARGE, "steps": 1, **dict.fromkeys(FLAGS, True)}},
)
def mamba3_step(case: sk.Case, batch, groups, sharing, p, n, angles, steps, **flags) -> None:
    n += -n % case.variant["WIDTH"]
    heads, angles = groups * sharing, min(angles, n // 2)
    start = State(
        s=case.random((batch, heads, p, n)),
        theta=case.random((batch, heads, angles), low=-3.14, high=3.14),
        k_prev=case.random((batch, heads, n)),
        v_prev=case.random((batch, heads, p)),
    )
    d = case.random(heads) if flags["has_d"] else None
    weights = Weights(case.random((heads, n)), case.random((heads, n)), d)
    sizes = {"heads": heads, "groups": groups, "p": p, "n": n, "angles": angles}
    tokens = [draw_token(case, batch, **sizes, has_z=flags["has_z"]) for _ in range(steps)]

    state = State(*map(case.state, start))
    bind = {
        **state._asdict(),
        "params": sizes | {flag: int(on) for flag, on in flags.items()},
        "weights": np.concatenate([part.ravel() for part in weights if part is not None]),
    }
    outputs = [case.output((batch, heads, p)) for _ in tokens]
    for token, y in zip(tokens, outputs, strict=True):
        packed = np.hstack([part.reshape(batch, -1) for part in token if part is not None])
        case.dispatch(groups=(heads, batch), bind={**bind, "token": packed, "y": y})

    tanh_angle = flags["tanh_angle"]
    case.expect(
        (*outputs, state.s, state.k_prev, state.v_prev),
        partial(run, tanh_angle=tanh_angle),
        *start,
        *weights,
        *(part for token in tokens for part in token),
    )
    case.check(
        partial(check_theta, start=start.theta, tokens=tokens, tanh_angle=tanh_angle), state.theta
    )
    moved = 2 * sum(part.nbytes for part in start) + packed.nbytes + start.v_prev.nbytes
    case.cost(flops=steps * 7 * start.s.size, bytes=steps * moved)
