"""Appends steps to a tree. A composite value is a nested tuple of operands."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

from shaderkit.errors import UnsupportedError
from shaderkit.sim.exec.alu import folded
from shaderkit.sim.ir.dtypes import BOOL, Dtype, unsigned
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.nodes import COPY, BasicBlock, Node, Operand, Shader, Step, constant
from shaderkit.sim.ir.operations import Operation, UndefinedIf
from shaderkit.sim.ir.types import Type

Tree = Any
"""An `Operand`, or a tuple of trees."""
Decoder = Callable[..., Tree]
"""Takes the builder, the result's type and the operands of one instruction."""


def flatten(tree: Tree) -> list[Operand]:
    if isinstance(tree, Operand):
        return [tree]
    return [leaf for part in tree for leaf in flatten(part)]


def shaped(type_: Type, leaves: Iterator[Operand]) -> Tree:
    if type_.kind == "scalar" or type_.matrix:
        return next(leaves)
    return tuple([shaped(part, leaves) for _, part in type_.children()])


def each(function: Callable[..., Tree], *trees: Tree) -> Tree:
    """Applies a function component by component; a scalar among composites is repeated."""
    width = next((len(tree) for tree in trees if isinstance(tree, tuple)), None)
    if width is None:
        return function(*trees)
    columns = [tree if isinstance(tree, tuple) else (tree,) * width for tree in trees]
    return tuple([each(function, *row) for row in zip(*columns, strict=True)])


class Builder:
    def __init__(self) -> None:
        self.shader = Shader()
        self.body = self.shader.body
        self.line: Line | None = None
        self.precise = False

    def unsupported(self, what: str) -> UnsupportedError:
        place = (self.line.file, self.line.line) if self.line else ()
        return UnsupportedError(f"the simulator does not implement {what}", *place)

    @contextmanager
    def into(self, body: list[Node]) -> Iterator[None]:
        outer, self.body = self.body, body
        yield
        self.body = outer

    def block(self) -> BasicBlock:
        if self.body and isinstance(last := self.body[-1], BasicBlock):
            return last
        self.body.append(block := BasicBlock())
        return block

    def registers(self, type_: Type) -> Tree:
        return shaped(type_, (self.shader.register(dtype) for _, dtype in type_.leaves))

    def assign(self, registers: Tree, value: Tree) -> None:
        for register, source in zip(flatten(registers), flatten(value), strict=True):
            self.block().steps.append(Step((register,), COPY, (source,), self.line))

    def apply(self, name: str, dtype: Dtype, *operands: Operand) -> Operand:
        return folded(name, operands, dtype) or self.perform(name, [dtype], *operands)[0]

    def perform(
        self, op: str | Operation, dtypes: Sequence[Dtype], *operands: Operand
    ) -> list[Operand]:
        results = [self.shader.register(dtype) for dtype in dtypes]
        self.block().steps.append(Step(results, op, operands, self.line, self.precise))
        return results

    def undefined_if(self, x: Tree, condition: Operand, why: UndefinedIf, *shown: Operand) -> Tree:
        if condition.value is np.False_:
            return x
        return each(lambda part: self.perform(why, [part.dtype], part, condition, *shown)[0], x)

    def view(self, x: Operand, dtype: Dtype) -> Operand:
        return x if x.dtype == dtype else self.apply("Reinterpret", dtype, x)

    def convert(self, x: Operand, dtype: Dtype) -> Operand:
        return x if x.dtype == dtype else self.apply("Convert", dtype, x)

    def binary(self, name: str, x: Operand, y: Operand | float) -> Operand:
        return self.apply(name, x.dtype, x, y if isinstance(y, Operand) else constant(x.dtype, y))

    def compare(self, name: str, x: Operand, y: float) -> Operand:
        return self.apply(name, BOOL, x, constant(x.dtype, y))

    def _arithmetic(self, name: str, x: Tree, y: Tree) -> Tree:
        return each(lambda p, q: self.binary("IF"[p.dtype.kind == "f"] + name, p, q), x, y)

    def add(self, x: Tree, y: Tree) -> Tree:
        return self._arithmetic("Add", x, y)

    def subtract(self, x: Tree, y: Tree) -> Tree:
        return self._arithmetic("Sub", x, y)

    def multiply(self, x: Tree, y: Tree) -> Tree:
        return self._arithmetic("Mul", x, y)

    def divide(self, x: Tree, y: Tree) -> Tree:
        return each(lambda p, q: self.binary("FDiv", p, q), x, y)

    def select(self, condition: Tree, x: Tree, y: Tree) -> Tree:
        return each(lambda c, p, q: self.apply("Select", p.dtype, c, p, q), condition, x, y)

    def reduce(self, name: str, parts: Tree) -> Operand:
        return reduce(lambda x, y: self.binary(name, x, y), flatten(parts))

    def dot(self, x: Tree, y: Tree) -> Operand:
        total: Operand = reduce(self.add, flatten(self.multiply(x, y)))
        return total

    def split_bits(self, x: Operand, dtype: Dtype) -> list[Operand]:
        """The narrower values that lie in `x`, lowest first."""
        whole = self.view(x, unsigned(x.dtype))
        shifts = range(8 * dtype.itemsize, 8 * x.dtype.itemsize, 8 * dtype.itemsize)
        parts = [whole, *(self.binary("ShiftRightLogical", whole, shift) for shift in shifts)]
        return [self.view(self.convert(part, unsigned(dtype)), dtype) for part in parts]

    def join_bits(self, parts: Sequence[Operand], dtype: Dtype) -> Operand:
        wide = [self.convert(self.view(x, unsigned(x.dtype)), unsigned(dtype)) for x in parts]
        whole = wide[0]
        for index, part in enumerate(wide[1:], 1):
            moved = self.binary("ShiftLeftLogical", part, 8 * index * parts[0].dtype.itemsize)
            whole = self.binary("BitwiseOr", whole, moved)
        return self.view(whole, dtype)
