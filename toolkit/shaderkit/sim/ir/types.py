"""SPIR-V's types with their place in memory, and the variables that have them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from shaderkit.model.matrices import MatrixType
from shaderkit.sim.ir.dtypes import U32, Dtype

Space = Literal["buffer", "uniform", "push", "workgroup", "private", "table"]
ARGUMENT = "(argument)"
"""The name of the variable into which glslang copies an argument."""


@dataclass(frozen=True)
class Field:
    name: str
    """Empty for a wrapper that a compiler added."""
    offset: int
    type: "Type"
    coherent: bool = False


@dataclass(frozen=True, eq=False)
class Type:
    """A vector, matrix or array is `count` times `element`; a runtime array's `count` is `None`."""

    kind: Literal["scalar", "vector", "matrix", "array", "struct"]
    size: int
    dtype: Dtype = U32
    """Of the scalars, for all but a struct."""
    element: "Type | None" = None
    count: int | None = 0
    stride: int = 0
    fields: tuple[Field, ...] = ()
    bfloat: bool = False
    """Whether its scalars are bfloat16, which `dtype` holds as bits."""
    matrix: MatrixType | None = None
    """Set for a cooperative matrix: a vector of one invocation's elements, but a single leaf."""

    @property
    def length(self) -> int:
        """Of a cooperative matrix; 0 for anything else."""
        return self.count or 0 if self.matrix else 0

    @cached_property
    def lengths(self) -> dict[int, int]:
        """That of each cooperative matrix in it, by offset."""
        if self.kind in ("scalar", "vector", "matrix"):
            return {0: self.length} if self.matrix else {}
        if self.element and not self.element.lengths:
            return {}
        return {at + o: n for at, part in self.children() for o, n in part.lengths.items()}

    @cached_property
    def alignment(self) -> int:
        if self.element:
            return self.element.alignment
        return max((f.type.alignment for f in self.fields), default=self.size or 1)

    def children(self) -> Iterator[tuple[int, "Type"]]:
        """The offset and type of each direct part."""
        if self.element:
            yield from ((i * self.stride, self.element) for i in range(self.count or 0))
        yield from ((f.offset, f.type) for f in self.fields)

    @cached_property
    def leaves(self) -> tuple[tuple[int, Dtype], ...]:
        """The offset and dtype of every scalar."""
        if self.kind == "scalar" or self.matrix:
            return ((0, self.dtype),)
        return tuple((at + o, dtype) for at, part in self.children() for o, dtype in part.leaves)

    def path_to(self, offset: int, size: int) -> str:
        """How the source spells the smallest part that holds `size` bytes at `offset`."""
        if self.element and self.stride and size <= self.element.size:
            index, rest = divmod(offset, self.stride)
            return f"[{index}]{self.element.path_to(rest, size)}"
        for part in self.fields:
            open_ended = part is self.fields[-1]
            if offset >= part.offset and (
                open_ended or offset + size <= part.offset + part.type.size
            ):
                name = f".{part.name}" if part.name else ""
                return name + part.type.path_to(offset - part.offset, size)
        return ""

    def with_matrix_layout(self, stride: int, row_major: bool) -> "Type":
        """A struct's member says how the matrices inside it lie."""
        assert self.element is not None
        if self.kind == "array":
            return replace(self, element=self.element.with_matrix_layout(stride, row_major))
        if not row_major:
            return replace(self, stride=stride, size=stride * (self.count or 0))
        size = stride * (self.element.count or 0)
        column = replace(self.element, stride=stride, size=size)
        return replace(self, element=column, stride=self.dtype.itemsize, size=size)


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    """Empty for a block whose members are named by themselves."""
    space: Space
    type: Type
    """Of one buffer, for an array of buffers."""
    binding: tuple[int, int] | None = None
    arrayed: bool = False
    overlaid: bool = False
    """Workgroup blocks all start at one address."""
    zeroed: bool = False
    coherent: bool = False
    contents: bytes = b""
    """Of a table: an array that only ever holds one constant."""
    addressed: bool = False
    """Stands for whatever a device address of this type leads to. The first axis is that."""

    def spell(self, path: str) -> str:
        if self.name or path.startswith("."):
            return (self.name + path).removeprefix(".")
        if self.binding:
            return f"(binding {self.binding[1]} of set {self.binding[0]}){path}"
        return f"(unnamed {self.type.kind}){path}"
