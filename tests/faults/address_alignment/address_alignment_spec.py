"""Negation through a device address."""

import numpy as np

import shaderkit as sk

SHAPES = {"count": sk.dim(1, 500)}


def body(case: sk.Case, count: int) -> None:
    x = case.random(count)
    y = case.output(count)
    case.dispatch(groups=-(-count // 64), bind={"x": x, "params": {"y": y, "count": count}})
    case.expect(y, np.negative, x)


sk.kernel("clean.comp", name="address_alignment_clean", shapes=SHAPES)(body)
sk.kernel("faulty.comp", name="address_alignment_faulty", shapes=SHAPES)(body)
