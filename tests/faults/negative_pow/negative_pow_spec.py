"""Whole powers."""

import shaderkit as sk

SHAPES = {"count": sk.dim(1, 500), "power": sk.dim(2, 4)}


def body(case: sk.Case, count: int, power: int) -> None:
    x = case.random(count)
    y = case.output(count)
    case.dispatch(groups=-(-count // 64), bind={"x": x, "y": y, "power": power})
    case.expect(y, lambda x: x**power, x)


sk.kernel("clean.wgsl", name="negative_pow_clean", shapes=SHAPES)(body)
sk.kernel("faulty.wgsl", name="negative_pow_faulty", shapes=SHAPES)(body)
