"""Batched products with cooperative matrices."""

import numpy as np

import shaderkit as sk

SHAPES = {"pairs": sk.dim(4, 16, multiple_of=4)}
TILE = 16
DEFINES = {"TILE": TILE}


def body(case: sk.Case, pairs: int) -> None:
    shape = (pairs, TILE, TILE)
    a, b = case.random(shape, "float16"), case.random(shape, "float16")
    c = case.output(shape)
    case.dispatch(groups=pairs // 4, bind={"a": a, "b": b, "c": c})
    case.expect(c, np.matmul, a, b, precision="float16")


sk.kernel("clean.comp", name="matrix_subgroup_clean", shapes=SHAPES, defines=DEFINES)(body)
sk.kernel("faulty.comp", name="matrix_subgroup_faulty", shapes=SHAPES, defines=DEFINES)(body)
