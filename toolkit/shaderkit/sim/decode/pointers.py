"""Pointers exist only while decoding: each is a variable and a chain of indices."""

from dataclasses import dataclass, replace

import numpy as np

from shaderkit.sim.decode.builder import Builder, Decoder, Tree, flatten, shaped
from shaderkit.sim.ir.dtypes import U32, Dtype, stored_as, unsigned
from shaderkit.sim.ir.nodes import Operand
from shaderkit.sim.ir.operations import ArrayLength, Axis, Declare, Load, MemoryPath, Store
from shaderkit.sim.ir.types import Type, Variable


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

    def part(self, b: Builder, index: Operand) -> "Pointer":
        type_, variable = self.type, self.variable
        if variable.arrayed and not self.axes:
            return self._along(b, index, type_, 0, None)
        if type_.element is None:
            field = type_.fields[int(index.value)]
            name = field.name.replace("{", "{{").replace("}", "}}")
            path = f"{self.path}.{name}" if name else self.path
            offset = self.offset + field.offset
            return Pointer(variable, field.type, offset, self.axes, self.indices, path)
        if isinstance(index.value, np.integer) and 0 <= int(index.value) < (type_.count or 0):
            offset = self.offset + int(index.value) * type_.stride
            path = f"{self.path}[{index.value}]"
            return Pointer(variable, type_.element, offset, self.axes, self.indices, path)
        return self._along(b, index, type_.element, type_.stride, type_.count)

    def _along(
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
        numbers: dict[Dtype, list[int]] = {}
        for number, (_, dtype) in enumerate(leaves):
            numbers.setdefault(stored_as(dtype), []).append(number)
        found = []
        for dtype, group in numbers.items():
            offsets = tuple(self.offset + leaves[number][0] for number in group)
            found.append((MemoryPath(self.variable, dtype, offsets, self.axes, self.path), group))
        return found


def load(b: Builder, pointer: Pointer) -> Tree:
    leaves = pointer.type.leaves
    scalars: dict[int, Operand] = {}
    for access, numbers in pointer.accesses():
        loaded = b.perform(Load(access), [access.dtype] * len(numbers), *pointer.indices)
        scalars.update(zip(numbers, loaded, strict=True))
    converted = (b.convert(scalars[number], dtype) for number, (_, dtype) in enumerate(leaves))
    return shaped(pointer.type, converted)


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
    "Load": lambda b, result, pointer, *hints: load(b, pointer),
    "Store": lambda b, result, pointer, value, *hints: store(b, pointer, value),
    "CopyMemory": lambda b, result, target, source, *hints: store(b, target, load(b, source)),
    "ArrayLength": _array_length,
}
