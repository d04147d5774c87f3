"""A tiled transpose."""

import numpy as np

import shaderkit as sk

SHAPES = {"rows": sk.dim(1, 150), "cols": sk.dim(1, 150)}


def body(case: sk.Case, rows: int, cols: int) -> None:
    x = case.random((rows, cols))
    y = case.output((cols, rows))
    case.dispatch(
        groups=(-(-cols // 64), -(-rows // 64)), bind={"x": x, "y": y, "size": (rows, cols)}
    )
    case.expect(y, np.transpose, x)


sk.kernel("clean.wgsl", name="workgroup_budget_clean", shapes=SHAPES)(body)
sk.kernel("faulty.wgsl", name="workgroup_budget_faulty", shapes=SHAPES)(body)
