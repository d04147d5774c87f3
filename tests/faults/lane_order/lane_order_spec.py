"""Running sums of blocks of 64."""

import shaderkit as sk

SHAPES = {"blocks": sk.dim(1, 6)}


def body(case: sk.Case, blocks: int) -> None:
    x = case.random((blocks, 64), "uint32", low=0, high=1000)
    y = case.output((blocks, 64), "uint32")
    case.dispatch(groups=blocks, bind={"x": x, "y": y})
    case.expect(y, lambda x: x.cumsum(axis=1), x)


sk.kernel("clean.comp", name="lane_order_clean", shapes=SHAPES)(body)
sk.kernel("faulty.comp", name="lane_order_faulty", shapes=SHAPES)(body)
