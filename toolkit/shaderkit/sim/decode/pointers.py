"""Pointers exist only while decoding: each is a variable and a chain of indices."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shaderkit.sim.decode.barriers import scope_of
from shaderkit.sim.decode.builder import Builder, Decoder, Tree, flatten, shaped
from shaderkit.sim.ir.dtypes import U32, Dtype, stored_as, unsigned
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.operations import ArrayLength, Axis, Declare, Load, MemoryPath, Scope, Store
from shaderkit.sim.ir.types import Type, Variable

_ALIGNED, _NON_PRIVATE = 0x2, 0x20


@dataclass(frozen=True)
class Pointer:
    variable: Variable
    type: Type
    offset: int = 0
    axes: tuple[Axis, ...] = ()
    indices: tuple[Operand, ...] = ()
    """Unsigned, one for each axis."""
    path: str = ""
    """As the source spells it, with `{}` for each index."""
    coherent: bool = False
    alignment: int = 1
    non_private: bool = False
    parent: "Pointer | None" = None
    """What the last index of its access chain went into."""

    def part(self, b: Builder, index: Operand) -> "Pointer":
        return replace(self._part(b, index), parent=self)

    def _part(self, b: Builder, index: Operand) -> "Pointer":
        type_, variable = self.type, self.variable
        if variable.arrayed and not self.axes:
            return self.along(b, index, type_, 0, None)
        if type_.element is None:
            field = type_.fields[int(index.value)]
            name = field.name.replace("{", "{{").replace("}", "}}")
            path = f"{self.path}.{name}" if name else self.path
            offset = self.offset + field.offset
            coherent = self.coherent or field.coherent
            return Pointer(variable, field.type, offset, self.axes, self.indices, path, coherent)
        inside = isinstance(index.value, np.integer) and 0 <= int(index.value) < (type_.count or 0)
        if inside and not type_.matrix:  # an axis keeps a matrix's variable in memory
            offset = self.offset + int(index.value) * type_.stride
            path = f"{self.path}[{index.value}]"
            return replace(self, type=type_.element, offset=offset, path=path)
        return self.along(b, index, type_.element, type_.stride, type_.count)

    def along(
        self, b: Builder, index: Operand, element: Type, stride: int, count: int | None
    ) -> "Pointer":
        axis = Axis(stride, count, self.offset, self.path, index.dtype)
        if index.dtype.itemsize < 4:
            index = b.convert(index, U32)
        return replace(
            self,
            type=element,
            axes=(*self.axes, axis),
            indices=(*self.indices, b.view(index, unsigned(index.dtype))),
            path=self.path + "[{}]",
        )

    def accesses(self) -> list[tuple[MemoryPath, list[int]]]:
        """One access for each dtype in what it points to, with the numbers of its scalars."""
        leaves = self.type.leaves
        numbers: dict[tuple[Dtype, int], list[int]] = {}
        for number, (offset, dtype) in enumerate(leaves):
            length = self.type.lengths.get(offset, 0)
            numbers.setdefault((stored_as(dtype), length), []).append(number)
        found, coherent = [], self.coherent or self.variable.coherent
        for (dtype, length), group in numbers.items():
            offsets = tuple(self.offset + leaves[number][0] for number in group)
            path = MemoryPath(self.variable, dtype, offsets, self.axes, self.path, coherent)
            path = replace(
                path,
                alignment=(self.alignment, self.offset),
                length=length,
                non_private=self.non_private,
            )
            found.append((path, group))
        return found


def load(b: Builder, pointer: Pointer, result: Type | None = None) -> Tree:
    """The `result` may hold in 32 bits what memory holds in 16."""
    scalars: dict[int, Operand] = {}
    for access, numbers in pointer.accesses():
        loaded = b.perform(Load(access), [access.dtype] * len(numbers), *pointer.indices)
        scalars.update(zip(numbers, loaded, strict=True))
    result = result or pointer.type
    return shaped(result, (b.convert(scalars[n], t) for n, (_, t) in enumerate(result.leaves)))


def store(b: Builder, pointer: Pointer, value: Tree) -> None:
    scalars = flatten(value)
    for access, numbers in pointer.accesses():
        stored = [b.convert(scalars[number], access.dtype) for number in numbers]
        b.perform(Store(access), (), *pointer.indices, *stored)


def declare(b: Builder, variable: Variable, initial: Tree | None) -> Pointer:
    """Starts the life of an invocation's own variable."""
    pointer = Pointer(variable, variable.type)
    if initial is None:
        b.perform(Declare(variable), ())
    else:
        store(b, pointer, initial)
    return pointer


def with_memory_operands(pointer: Pointer, mask: int = 0, *operands: Operand | int) -> Pointer:
    """Under Vulkan's memory model, each access says for itself whether it is coherent."""
    if mask & _ALIGNED and isinstance(operands[0], int):
        pointer = replace(pointer, alignment=operands[0])
    if not mask & _NON_PRIVATE:
        return pointer
    coherent = any(isinstance(x, Operand) and scope_of(x) is Scope.DEVICE for x in operands)
    return replace(pointer, coherent=coherent or pointer.coherent, non_private=True)


def _load(b: Builder, result: Type, pointer: Pointer, *operands: Any) -> Tree:
    return load(b, with_memory_operands(pointer, *operands), result)


def _store(b: Builder, result: None, pointer: Pointer, value: Tree, *operands: Any) -> None:
    store(b, with_memory_operands(pointer, *operands), value)


def _chain(b: Builder, result: None, pointer: Pointer, *indices: Operand) -> Pointer:
    for index in indices:
        pointer = pointer.part(b, index)
    return pointer


def _array_length(b: Builder, result: Type, pointer: Pointer, member: int) -> Operand:
    field = pointer.type.fields[member]
    length = ArrayLength(pointer.variable, field.offset, field.type.stride)
    return b.convert(b.perform(length, [U32], *pointer.indices)[0], result.dtype)


DECODERS: dict[str, Decoder] = {
    "AccessChain": _chain,
    "InBoundsAccessChain": _chain,
    "Load": _load,
    "Store": _store,
    "CopyMemory": lambda b, result, target, source, *hints: store(b, target, load(b, source)),
    "ArrayLength": _array_length,
}
