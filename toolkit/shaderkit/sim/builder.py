"""Appends steps to a tree. A composite value is a nested tuple of scalars."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from shaderkit.errors import UnsupportedError
from shaderkit.sim.faults import Line
from shaderkit.sim.ir import Code, Effect, Node, Scalar, Step, constant, copy
from shaderkit.sim.types import Type
from shaderkit.sim.values import BOOL, Dtype, Value, converter, unsigned, viewer

Tree = Any
"""A `Scalar`, or a tuple of trees."""
Lowering = Callable[..., Tree]
"""Takes the builder, the result's type and the operands of one instruction."""


def flatten(tree: Tree) -> list[Scalar]:
    if isinstance(tree, Scalar):
        return [tree]
    return [leaf for part in tree for leaf in flatten(part)]


def shaped(type_: Type, leaves: Iterator[Scalar]) -> Tree:
    if type_.kind == "scalar":
        return next(leaves)
    return tuple([shaped(part, leaves) for _, part in type_.children()])


def each(function: Callable[..., Tree], *trees: Tree) -> Tree:
    """Applies a function component by component; a scalar among composites is repeated."""
    width = next((len(tree) for tree in trees if isinstance(tree, tuple)), None)
    if width is None:
        return function(*trees)
    columns = [tree if isinstance(tree, tuple) else (tree,) * width for tree in trees]
    return tuple([each(function, *row) for row in zip(*columns, strict=True)])


def folded(function: Callable[..., Value], operands: Sequence[Scalar]) -> Scalar | None:
    if not all(isinstance(operand.value, np.generic) for operand in operands):
        return None
    value = function(*[operand.value for operand in operands])
    return Scalar(value.dtype, value=value)


class Builder:
    def __init__(self) -> None:
        self.body: list[Node] = []
        self.location: Line | None = None
        self._keys = count(1)

    def unsupported(self, what: str) -> UnsupportedError:
        place = (self.location.file, self.location.line) if self.location else ()
        return UnsupportedError(f"the simulator does not implement {what}", *place)

    def code(self) -> Code:
        if self.body and isinstance(last := self.body[-1], Code):
            return last
        self.body.append(code := Code())
        return code

    def register(self, dtype: Dtype) -> Scalar:
        return Scalar(dtype, next(self._keys))

    def registers(self, type_: Type) -> Tree:
        return shaped(type_, (self.register(dtype) for _, dtype in type_.leaves))

    def assign(self, registers: Tree, value: Tree) -> None:
        for register, source in zip(flatten(registers), flatten(value), strict=True):
            self.code().steps.append(Step((register,), copy, (source,)))

    def apply(self, function: Callable[..., Value], dtype: Dtype, *operands: Scalar) -> Scalar:
        if result := folded(function, operands):
            return result
        result = self.register(dtype)
        self.code().steps.append(Step((result,), function, operands))
        return result

    def perform(self, effect: Effect, dtypes: Sequence[Dtype], *operands: Scalar) -> list[Scalar]:
        results = [self.register(dtype) for dtype in dtypes]
        self.code().steps.append(Step(results, effect, operands))
        return results

    def view(self, x: Scalar, dtype: Dtype) -> Scalar:
        return x if x.dtype == dtype else self.apply(viewer(x.dtype, dtype), dtype, x)

    def convert(self, x: Scalar, dtype: Dtype) -> Scalar:
        return x if x.dtype == dtype else self.apply(converter(dtype), dtype, x)

    def binary(self, function: Callable[..., Value], x: Scalar, y: Scalar | float) -> Scalar:
        return self.apply(
            function, x.dtype, x, y if isinstance(y, Scalar) else constant(x.dtype, y)
        )

    def compare(self, function: Callable[..., Value], x: Scalar, y: float) -> Scalar:
        return self.apply(function, BOOL, x, constant(x.dtype, y))

    def add(self, x: Tree, y: Tree) -> Tree:
        return each(lambda p, q: self.binary(operator.add, p, q), x, y)

    def subtract(self, x: Tree, y: Tree) -> Tree:
        return each(lambda p, q: self.binary(operator.sub, p, q), x, y)

    def multiply(self, x: Tree, y: Tree) -> Tree:
        return each(lambda p, q: self.binary(operator.mul, p, q), x, y)

    def divide(self, x: Tree, y: Tree) -> Tree:
        return each(lambda p, q: self.binary(operator.truediv, p, q), x, y)

    def dot(self, x: Tree, y: Tree) -> Scalar:
        total: Scalar = reduce(self.add, flatten(self.multiply(x, y)))
        return total

    def split_bits(self, x: Scalar, dtype: Dtype) -> list[Scalar]:
        """The narrower values that lie in `x`, lowest first."""
        whole = self.view(x, unsigned(x.dtype))
        shifts = range(8 * dtype.itemsize, 8 * x.dtype.itemsize, 8 * dtype.itemsize)
        parts = [whole, *(self.binary(operator.rshift, whole, shift) for shift in shifts)]
        return [self.view(self.convert(part, unsigned(dtype)), dtype) for part in parts]

    def join_bits(self, parts: Sequence[Scalar], dtype: Dtype) -> Scalar:
        wide = [self.convert(self.view(x, unsigned(x.dtype)), unsigned(dtype)) for x in parts]
        whole = wide[0]
        for index, part in enumerate(wide[1:], 1):
            moved = self.binary(operator.lshift, part, 8 * index * parts[0].dtype.itemsize)
            whole = self.binary(operator.or_, whole, moved)
        return self.view(whole, dtype)
