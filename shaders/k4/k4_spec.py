"""k4: quantize, dequantize, the matrix-vector product and both matrix products."""

from functools import partial

import numpy as np
from hypothesis import strategies as st

import shaderkit as sk
from reference import k4
from reference.arrays import ceil_div, pad_columns

BUCKETS = {"BUCKET": [512, 256]}
LARGE = {"rows": 14_336, "cols": 4096}


def layout(case, rows, cols):
    """The shapes of the codes, in bytes, and of the tables."""
    return (rows, ceil_div(cols, 64) * 32), (rows, ceil_div(cols, case.variant["BUCKET"]), 16)


def draw_quantized(case, rows, cols):
    codes, tables = layout(case, rows, cols)
    return case.random(codes, "uint8"), case.random(tables, "float16")


@sk.kernel(
    "quantize.wgsl",
    shapes={"rows": sk.dim(1, 4), "cols": sk.dim(1, 1100), "row_groups": sk.dim(1, 3)},
    examples=[{"rows": 3, "cols": cols, "row_groups": 2} for cols in (5, 527, 1024)],
    variants=BUCKETS,
    bench={"1024 x 4096": {"rows": 1024, "cols": 4096, "row_groups": 1024}},
)
def k4_quantize(case: sk.Case, rows: int, cols: int, row_groups: int) -> None:
    bucket = case.variant["BUCKET"]
    x = case.random((rows, cols))
    codes, tables = map(case.output, layout(case, rows, cols), ("uint8", "float16"))
    bind = {"params": {"rows": rows, "cols": cols}, "x": x, "codes": codes, "tables": tables}
    case.dispatch(groups=(ceil_div(cols, bucket), row_groups), bind=bind)
    case.check(partial(k4.check_quantized, x, bucket=bucket), codes, tables)
    case.cost(bytes=x.nbytes + x.size // 2 + x.size // bucket * 32)


@sk.kernel(
    "dequantize.wgsl",
    shapes={"rows": sk.dim(1, 4), "cols": sk.dim(1, 4500), "row_groups": sk.dim(1, 3)},
    variants=BUCKETS,
    bench={"14336 x 4096": {**LARGE, "row_groups": 14_336}},
)
def k4_dequantize(case: sk.Case, rows: int, cols: int, row_groups: int) -> None:
    codes, tables = draw_quantized(case, rows, cols)
    y = case.output((rows, cols))
    bind = {"params": {"rows": rows, "cols": cols}, "codes": codes, "tables": tables, "y": y}
    case.dispatch(groups=(ceil_div(cols, 2048), row_groups), bind=bind)
    case.expect(y, k4.dequantize, codes, tables, cols, case.variant["BUCKET"], atol=0)
    case.cost(bytes=codes.nbytes + tables.nbytes + 4 * rows * cols)


def plan_product(case, rows, cols, vectors, k4_side, dtype="float32"):
    """W·xᵀ with k4 on the left, x·Wᵀ on the right. Returns the bindings."""
    bucket = case.variant["BUCKET"]
    codes, tables = draw_quantized(case, rows, cols)
    x = case.random((vectors, cols), dtype)
    left = k4_side == "left"
    y = case.output((rows, vectors) if left else (vectors, rows))
    params = {
        "rows": rows,
        "cols": cols,
        "vectors": vectors,
        "row_stride": vectors if left else 1,
        "vector_stride": 1 if left else rows,
    }
    transposed = partial(np.transpose, axes=(0, 1) if left else (1, 0))
    case.expect(y, lambda *args: transposed(k4.matmul(*args)), codes, tables, x, bucket)
    moved = codes.nbytes + tables.nbytes + x.nbytes + 4 * rows * vectors
    case.cost(flops=2 * rows * cols * vectors, bytes=moved)
    padded = pad_columns(x.ravel(), 4, 60_000)  # what follows the last value must not count
    return {"params": params, "codes": codes, "tables": tables, "x": padded, "y": y}


@sk.kernel(
    "matvec.wgsl",
    variants=BUCKETS,
    shapes={"rows": sk.dim(1, 50), "cols": sk.dim(1, 2200), "vectors": sk.dim(1, 2)},
    bench={"14336 x 4096": {**LARGE, "vectors": 1}},
)
def k4_matvec(case: sk.Case, rows: int, cols: int, vectors: int) -> None:
    bind = plan_product(case, rows, cols, vectors, "right")
    constants = {"ALIGNED": cols % 4 == 0}
    case.dispatch(groups=(ceil_div(rows, 16), vectors), bind=bind, constants=constants)


@sk.kernel(
    "matvec_shuffle.comp",
    defines={"BUCKET": 512},
    backends=["sim", "vulkan"],
    assumes=["full-subgroups"],
    subgroup_sizes=[16, 32, 64, 128],
    shapes={"rows": sk.dim(1, 120), "cols": sk.dim(32, 8400, multiple_of=32)},
    examples=[{"rows": 61, "cols": 4192}, {"rows": 2, "cols": 512}],
    bench={"14336 x 4096": LARGE},
)
def k4_matvec_shuffle(case: sk.Case, rows: int, cols: int) -> None:
    bind = plan_product(case, rows, cols, 1, "right")
    case.dispatch(groups=ceil_div(rows, 56), bind={**bind, "params": {"rows": rows, "cols": cols}})


@sk.kernel(
    "matmul.wgsl",
    variants=BUCKETS,
    shapes={
        "rows": sk.dim(1, 140),
        "cols": sk.dim(1, 1100),
        "vectors": sk.dim(1, 18),
        "k4_side": st.sampled_from(["left", "right"]),
    },
    bench={"14336 x 4096, 8 vectors": {**LARGE, "vectors": 8, "k4_side": "right"}},
)
def k4_matmul(case: sk.Case, rows: int, cols: int, vectors: int, k4_side: str) -> None:
    bind = plan_product(case, rows, cols, vectors, k4_side)
    groups = (ceil_div(rows, 56), ceil_div(vectors, 8))
    case.dispatch(groups=groups, bind=bind, constants={"ALIGNED": cols % 4 == 0})


F16_SHAPES = {
    "rows": sk.dim(1, 70),
    "vectors": sk.dim(1, 18),
    "k4_side": st.sampled_from(["left", "right"]),
    "row_groups": sk.dim(1, 3),
}


@sk.kernel(
    "matmul_f16.comp",
    name="k4_matmul_f16_plain",
    defines={"SK_COOPERATIVE_MATRIX": 0, "BUCKET": 256},
    backends=["wgpu", "vulkan", "opengl", "dawn"],  # `sim` runs both paths of the other
    shapes={**F16_SHAPES, "cols": sk.dim(8, 600, multiple_of=8)},
)
@sk.kernel(
    "matmul_f16.comp",
    name="k4_matmul_f16_size_32",  # the one size at which `sim` may take NVIDIA's layout
    defines={"BUCKET": 256},
    backends=["sim"],
    assumes=["full-subgroups"],
    subgroup_sizes=[32],
    shapes={**F16_SHAPES, "cols": sk.dim(8, 4400, multiple_of=8)},
)
@sk.kernel(
    "matmul_f16.comp",
    variants=BUCKETS,
    backends=["sim", "vulkan"],
    assumes=["full-subgroups"],
    shapes={**F16_SHAPES, "cols": sk.dim(8, 4400, multiple_of=8)},
    examples=[
        {"rows": 35, "cols": 4168, "vectors": 9, "k4_side": "left", "row_groups": 2},
        {"rows": 2, "cols": 512, "vectors": 1, "k4_side": "left", "row_groups": 1},  # whole buckets
    ],
    bench={
        "14336 x 4096, 8 vectors": {**LARGE, "vectors": 8, "k4_side": "right", "row_groups": 128}
    },
)
def k4_matmul_f16(case: sk.Case, rows, cols, vectors, k4_side, row_groups) -> None:
    bind = plan_product(case, rows, cols, vectors, k4_side, "float16")
    case.dispatch(groups=(row_groups, ceil_div(vectors, 8)), bind=bind)
