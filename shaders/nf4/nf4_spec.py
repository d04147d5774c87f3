"""NF4: absmax, quantize, dequantize and the matrix-vector product."""

from functools import partial
from math import gcd

import numpy as np
from hypothesis import strategies as st

import shaderkit as sk
from reference import nf4
from reference.arrays import ceil_div, pad_columns

PER_GROUP = 8192
ROWS, COLS = 14_336, 4096
COPIES = (16, 32)
FLAT = {
    "shapes": {"count": sk.dim(1, 20_000)},
    "bench": {"14336 x 4096": {"count": ROWS * COLS}},
}


def plan_absmax(case, count):
    x = case.random(count, "float16")
    absmax = case.output(2 * ceil_div(count, 2 * nf4.BLOCK), "float16")
    case.expect(absmax, lambda x: pad_columns(nf4.absmax(x), 2), x, atol=0)
    # What follows the last value must not count.
    return x, {"count": count, "x": pad_columns(x, 8, 60_000), "absmax": absmax}


def draw_quantized(case, count):
    codes = case.random(ceil_div(count, 8), "uint32")
    return codes, np.abs(case.random(ceil_div(count, nf4.BLOCK), "float16"))


@sk.kernel("quantize.wgsl", **FLAT)
def nf4_absmax(case: sk.Case, count: int) -> None:
    x, bind = plan_absmax(case, count)
    case.dispatch("find_absmax", groups=ceil_div(count, PER_GROUP), bind=bind)
    case.cost(bytes=x.nbytes + count // 32)


@sk.kernel("quantize.wgsl", **FLAT)
def nf4_quantize(case: sk.Case, count: int) -> None:
    x, bind = plan_absmax(case, count)
    codes = case.output(ceil_div(count, 8), "uint32")
    case.dispatch("quantize", groups=ceil_div(count, PER_GROUP), bind={**bind, "codes": codes})
    case.check(partial(nf4.check_codes, x), codes)
    case.cost(bytes=x.nbytes + count // 2 + count // 32)


@sk.kernel("dequantize.wgsl", **FLAT)
def nf4_dequantize(case: sk.Case, count: int) -> None:
    codes, absmax = draw_quantized(case, count)
    y = case.output(8 * len(codes), "float16")
    bind = {"count": count, "codes": codes, "absmax": absmax, "y": y}
    case.dispatch(groups=ceil_div(count, PER_GROUP), bind=bind)
    case.expect(y, nf4.dequantize, codes, absmax, 8 * len(codes))
    case.cost(bytes=codes.nbytes + absmax.nbytes + 2 * count)


def plan_matvec(case, rows, cols, levels):
    codes, absmax = draw_quantized(case, rows * cols)
    x = case.random(cols)
    y = case.output(rows)
    case.expect(y, partial(nf4.matvec, levels=levels), codes, absmax, x, rows)
    case.cost(flops=2 * rows * cols, bytes=codes.nbytes + absmax.nbytes + 4 * (rows + cols))
    params = {"rows": rows, "cols": cols}
    return {"params": params, "codes": codes, "absmax": absmax, "x": pad_columns(x, 4, 1e9), "y": y}


@sk.kernel(
    "matvec.wgsl",
    shapes={"rows": sk.dim(1, 70), "cols": sk.dim(1, 2200)},
    examples=[{"rows": 37, "cols": 2080}, {"rows": 512, "cols": 35}, {"rows": 3, "cols": 43}],
    bench={"14336 x 4096": {"rows": ROWS, "cols": COLS}},
)
def nf4_matvec(case: sk.Case, rows: int, cols: int) -> None:
    period = 32 // gcd(cols, 32)
    case.dispatch(
        groups=period * ceil_div(rows, 16 * period),
        bind=plan_matvec(case, rows, cols, nf4.LEVELS),
        constants={"ALIGNED": cols % 4 == 0},
    )


@sk.kernel(
    "matvec_pairs.comp",
    backends=["sim", "vulkan"],
    assumes=["full-subgroups"],
    shapes={
        "rows": sk.dim(1, 240),
        "cols": sk.dim(32, 8400, multiple_of=32),
        "copies": st.sampled_from(COPIES),
    },
    examples=[{"rows": 117, "cols": 4192, "copies": n} for n in COPIES],
    bench={f"14336 x 4096, {n} copies": {"rows": ROWS, "cols": COLS, "copies": n} for n in COPIES},
)
def nf4_matvec_pairs(case: sk.Case, rows: int, cols: int, copies: int) -> None:
    bind = plan_matvec(case, rows, cols, nf4.LEVELS.astype(np.float16))
    case.dispatch(groups=ceil_div(rows, 112), bind=bind, constants={"COPIES": copies})
