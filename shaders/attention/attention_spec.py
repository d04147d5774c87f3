"""Fused attention over a KV cache: one token (decode), or every position (encode)."""

import numpy as np
from hypothesis import strategies as st

import shaderkit as sk
from reference.arrays import ceil_div
from reference.attention import cached_attention

SHAPES = {
    "kv_heads": sk.dim(1, 3),
    "spare": sk.dim(0, 5),
    "mask": st.sampled_from(["none", "random", "prefix", "suffix", "all"]),
}
LLAMA = {"kv_heads": 8, "ratio": 4, "dim": 128, "spare": 0, "mask": "none"}


def visible_keys(case, length, mask):
    """Padding at random, at either end, or everywhere."""
    cut = np.arange(length) < case.rng.integers(length + 1)
    choices = {"random": case.rng.random(length) < 0.6, "prefix": ~cut, "suffix": cut}
    return choices.get(mask, np.zeros(length, bool))


def plan_cache(case, queries, kv_heads, ratio, dim, length, spare, mask, q_dtype="float32", gain=1):
    """Records what is expected, and returns the bindings that all the kernels have."""
    dtype = "float16" if case.variant["KV_F16"] else "float32"
    heads, scale, capacity = kv_heads * ratio, gain * dim**-0.5, max(length + spare, 1)
    q = case.random((heads, *queries, dim), q_dtype)
    k = case.random((kv_heads, capacity, ceil_div(dim, 8) * 8), dtype)
    v = case.random(k.shape, dtype)
    visible = None if mask == "none" else visible_keys(case, length, mask)
    flags = np.zeros(0) if visible is None else visible * case.rng.integers(1, 256, length)
    output = case.output(q.shape)
    case.expect(output, cached_attention, q, k, v, length, scale, visible)
    cached = 2 * kv_heads * length * dim * k.itemsize
    case.cost(flops=4 * q.size * length, bytes=2 * q.nbytes + cached)
    params = {
        "ratio": ratio,
        "dim": dim,
        "length": length,
        "capacity": capacity,
        "masked": int(visible is not None),
        "scale": scale,
    }
    mask_bytes = flags.astype(np.uint8)
    return {"params": params, "q": q, "k": k, "v": v, "mask": mask_bytes, "output": output}


def decode(case: sk.Case, kv_heads, ratio, dim, length, spare, mask, splits) -> None:
    """With `splits` 0, there are as many as give about WORKGROUPS workgroups."""
    bind = plan_cache(case, (), kv_heads, ratio, dim, length, spare, mask)
    teams = (kv_heads, ceil_div(ratio, 4))
    splits = splits or ceil_div(case.variant["WORKGROUPS"], teams[0] * teams[1])
    bind |= {"splits": splits, "partial": case.scratch((*teams, splits, dim + 2, 4))}
    constants = {"LANES": next(lanes for lanes in (8, 16, 32) if dim <= 8 * lanes)}
    case.dispatch("split", groups=(*teams, splits), bind=bind, constants=constants)
    case.dispatch("merge", groups=(*teams, ceil_div(dim, 2)), bind=bind)


def encode(case: sk.Case, kv_heads, ratio, dim, length, spare, mask) -> None:
    bind = plan_cache(case, (length,), kv_heads, ratio, dim, length, spare, mask)
    case.dispatch(groups=(ceil_div(length, 64), kv_heads * ratio, ceil_div(dim, 128)), bind=bind)


for kind in ("f32", "f16"):
    defines = {"KV_F16": int(kind == "f16")}
    sk.kernel(
        "decode.wgsl",
        name=f"attention_decode_{kind}",
        defines=defines,
        assumes=["full-subgroups"],
        variants={"WORKGROUPS": [264, 392]},  # two and three to each core of an H100 or H200
        shapes={
            **SHAPES,
            "ratio": sk.dim(1, 9),
            "dim": sk.dim(1, 256),
            "length": sk.dim(0, 700),
            "splits": sk.dim(1, 5),
        },
        examples=[
            {**LLAMA, "kv_heads": 2, "length": 333, "splits": 2},
            {**LLAMA, "kv_heads": 2, "ratio": 8, "dim": 20, "length": 200, "splits": 0},
            {**LLAMA, "kv_heads": 1, "dim": 70, "length": 2500, "splits": 70},
        ],
        bench={f"{n} keys": {**LLAMA, "length": n, "splits": 0} for n in (8192, 32768)},
    )(decode)
    sk.kernel(
        "encode.wgsl",
        name=f"attention_encode_{kind}",
        defines=defines,
        shapes={**SHAPES, "ratio": sk.dim(1, 3), "dim": sk.dim(1, 140), "length": sk.dim(1, 140)},
        bench={"2048 tokens": {**LLAMA, "length": 2048}},
    )(encode)


# `sim` takes NVIDIA's layout of matrices in a quarter of its cases, so several must span tiles.
LONG = [
    {"kv_heads": 1, "ratio": 9, "dim": 48, "length": 270 + i, "spare": 1, "mask": "random"}
    for i in range(8)
]


@sk.kernel(
    "decode_nvidia.comp",
    defines={"KV_F16": 1},
    backends=["sim", "vulkan"],
    assumes=["full-subgroups"],
    subgroup_sizes=[32],
    shapes={
        **SHAPES,
        "ratio": sk.dim(1, 17),
        "length": sk.dim(0, 400),
        "gain": st.sampled_from([1, 8]),
        # Each set of constants is slow to compile, so the last example stands for the others.
        "dim": st.sampled_from([48, 128]),
        "mask": st.sampled_from(["random", "prefix", "suffix", "all"]),
        "splits": st.just(2),
    },
    examples=[
        *({**shape, "splits": 2, "gain": 8} for shape in LONG),
        # No mask, more splits than are merged at once, and keys for them all.
        {**LLAMA, "kv_heads": 1, "dim": 16, "length": 2300, "splits": 18, "gain": 1},
    ],
    bench={f"{n} keys": {**LLAMA, "length": n, "splits": 16, "gain": 1} for n in (8192, 32768)},
)
def attention_decode_f16_nvidia(case, kv_heads, ratio, dim, length, spare, mask, splits, gain):
    """`gain` spreads the scores, so that a weight overflows f16 unless the peak is right."""
    bind = plan_cache(case, (), kv_heads, ratio, dim, length, spare, mask, "float16", gain)
    teams = (kv_heads, ceil_div(ratio, 8))
    finished = case.state(np.zeros(teams, np.uint32))
    case.expect(finished, np.zeros, teams)
    partial = case.scratch((kv_heads * ratio, splits, dim // 4 + 1, 4))
    bind |= {"result": bind.pop("output"), "partial": partial, "finished": finished}
    params = bind["params"]
    params["kv_len"] = params.pop("length")
    constants = {"DIM": params.pop("dim"), "MASKED": bool(params.pop("masked"))}
    case.dispatch(groups=(*teams, splits), bind=bind, constants={**constants, "SPLITS": splits})
