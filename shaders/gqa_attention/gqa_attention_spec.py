"""Grouped-query attention for prefill: f32 with every mask, and f16 on matrix units."""

import numpy as np
from hypothesis import strategies as st

import shaderkit as sk
from reference.arrays import ceil_div
from reference.attention import attention, causal_mask

MASKS = ["none", "causal", "window", "explicit"]
SHAPES = {"kv_heads": sk.dim(1, 2), "ratio": sk.dim(1, 3)}
SMALL = {"kv_heads": 2, "ratio": 2, "dim": 21}
LLAMA = {"kv_heads": 8, "ratio": 4, "seq": 2048, "kv_len": 2048, "dim": 128}


def plan(case, dtype, kv_heads, ratio, seq, kv_len, dim, visible, steep=False, **fields):
    """Records what is expected, and returns the bindings that all the kernels have.

    `steep`: the later keys score far above the earlier, so a running peak must rise late.
    """
    heads, scale = kv_heads * ratio, (16 if steep else 1) * dim**-0.5
    q = case.random((heads, seq, dim), dtype)
    k = case.random((kv_heads, kv_len, dim), dtype)
    if steep:
        k[:, : kv_len // 2] = 0
    v = case.random(k.shape, dtype)
    result = case.output(q.shape, dtype)
    case.expect(result, attention, q, k, v, scale, visible)
    case.cost(flops=4 * heads * dim * int(visible.sum()), bytes=2 * (q.nbytes + k.nbytes))
    sizes = {"heads": heads, "kv_heads": kv_heads, "seq": seq, "kv_len": kv_len, "dim": dim}
    return {"q": q, "k": k, "v": v, "result": result, "params": {**sizes, "scale": scale, **fields}}


def visible_keys(case, seq, kv_len, mask, window):
    if mask == "none":
        return np.ones((seq, kv_len), bool)
    if mask == "explicit":  # rows run from empty to full
        return case.rng.random((seq, kv_len)) < case.rng.uniform(-0.2, 1.2, (seq, 1))
    return causal_mask(seq, kv_len, window if mask == "window" else None)


@sk.kernel(
    "gqa_attention.comp",
    shapes={
        **SHAPES,
        "seq": sk.dim(1, 140),
        "kv_len": sk.dim(1, 200),
        "dim": sk.dim(1, 256),
        "mask": st.sampled_from(MASKS),
        "window": sk.dim(1, 200),
    },
    examples=[
        *({**SMALL, "seq": 70, "kv_len": 150, "mask": mask, "window": 9} for mask in MASKS),
        # Only the last query's window cuts into the first tile of keys.
        {**SMALL, "seq": 64, "kv_len": 128, "mask": "window", "window": 127},
    ],
    bench={"2048 tokens": {**LLAMA, "mask": "causal", "window": 0}},
)
def gqa_attention(case: sk.Case, kv_heads, ratio, seq, kv_len, dim, mask, window) -> None:
    visible = visible_keys(case, seq, kv_len, mask, window)
    fields = {"mask_kind": MASKS.index(mask), "window": window}
    bind = plan(case, "float32", kv_heads, ratio, seq, kv_len, dim, visible, **fields)
    flags = visible * case.rng.integers(1, 256, visible.shape) if mask == "explicit" else []
    case.dispatch(
        groups=(kv_heads * ratio, ceil_div(seq, 64), ceil_div(dim, 128)),
        bind={**bind, "mask": np.array(flags, np.uint8)},
    )


F16_SHAPES = {
    **SHAPES,
    "seq": sk.dim(1, 280),
    "kv_len": sk.dim(1, 300),
    "dim": sk.dim(16, 128, multiple_of=16),
    "causal": st.booleans(),
    "steep": st.booleans(),
}
# `sim` takes NVIDIA's layout of matrices in a quarter of its cases, so several must span tiles.
LONG = [
    {**SMALL, "dim": 16, "seq": 20 + i, "kv_len": 200, "causal": True, "steep": True}
    for i in range(8)
]
F16_BENCH = {
    "2048 tokens": {**LLAMA, "causal": True, "steep": False},
    "encode, 2048 tokens": {**LLAMA, "causal": False, "steep": False},
}


def plan_f16(case, kv_heads, ratio, seq, kv_len, dim, causal, steep):
    visible = visible_keys(case, seq, kv_len, "causal" if causal else "none", None)
    return plan(case, "float16", kv_heads, ratio, seq, kv_len, dim, visible, steep)


@sk.kernel(
    "gqa_attention_f16.comp",
    name="gqa_attention_f16_plain",
    defines={"SK_COOPERATIVE_MATRIX": 0},
    backends=["wgpu", "vulkan", "opengl", "dawn"],  # `sim` runs both paths of the others
    shapes=F16_SHAPES,
)
@sk.kernel(
    "gqa_attention_f16.comp",
    name="gqa_attention_f16_fixed",
    # Mesa's software driver needs minutes to compile the unrolled code.
    backends=["sim"],
    assumes=["full-subgroups"],
    subgroup_sizes=[32],
    shapes={**F16_SHAPES, "fixed": st.just(True)},
    examples=[{**shape, "fixed": True} for shape in LONG],
)
@sk.kernel(
    "gqa_attention_f16.comp",
    backends=["sim", "vulkan"],
    assumes=["full-subgroups"],
    # That driver is also slow to compile each set of constants, so the two above vary them.
    shapes={**F16_SHAPES, "causal": st.just(True), "fixed": st.just(False)},
    bench={label: {**shape, "fixed": True} for label, shape in F16_BENCH.items()},
)
def gqa_attention_f16(case: sk.Case, kv_heads, ratio, seq, kv_len, dim, causal, steep, fixed=False):
    case.dispatch(
        groups=(kv_heads * ratio, ceil_div(seq, 64)),
        bind=plan_f16(case, kv_heads, ratio, seq, kv_len, dim, causal, steep),
        constants={"FIXED_DIM": dim if fixed else 0, "CAUSAL": causal},
    )


@sk.kernel(
    "nvidia.comp",
    backends=["sim", "vulkan"],
    assumes=["full-subgroups"],
    subgroup_sizes=[32],
    shapes={**F16_SHAPES, "ratio": sk.dim(1, 9)},
    examples=LONG,
    bench=F16_BENCH,
)
def gqa_attention_f16_nvidia(case: sk.Case, kv_heads, ratio, seq, kv_len, dim, causal, steep):
    case.dispatch(
        groups=(kv_heads, ceil_div(ratio * ceil_div(seq, 16), 8)),
        bind=plan_f16(case, kv_heads, ratio, seq, kv_len, dim, causal, steep),
        constants={"DIM": dim, "CAUSAL": causal},
    )
