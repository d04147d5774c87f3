"""Row sums with subgroups."""

import shaderkit as sk

SHAPES = {"rows": sk.dim(1, 20), "cols": sk.dim(1, 400)}
VARIANTS = {"THREADS": [32, 128]}


def body(case: sk.Case, rows: int, cols: int) -> None:
    x = case.random((rows, cols))
    y = case.output(rows)
    case.dispatch(groups=1, bind={"x": x, "y": y, "params": {"rows": rows, "cols": cols}})
    case.expect(y, lambda x: x.sum(axis=1), x)


sk.kernel("clean.comp", name="subgroup_stride_clean", shapes=SHAPES, variants=VARIANTS)(body)
sk.kernel("faulty.comp", name="subgroup_stride_faulty", shapes=SHAPES, variants=VARIANTS)(body)
