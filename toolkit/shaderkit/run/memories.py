"""The memories of a job, and the ranges of them that a plan's buffers and views stand for."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.buffer import Buffer, byte_offset, whole
from shaderkit.model.job import Addresses, Bytes, Memory, Role, View
from shaderkit.run import guards


@dataclass
class PendingMemory:
    name: str
    role: Role
    contents: Bytes
    padded: int
    least: int = 0
    addresses: Addresses = ()
    twin_of: int | None = None


class MemoryTable(list[PendingMemory]):
    def __init__(self, second_poison: bool, input_role: Role) -> None:
        self._second_poison, self._input_role = second_poison, input_role
        self.memory_of: dict[Buffer, int] = {}
        self.names: dict[tuple[int, int, int], str] = {}
        """What the shader first called each view, by its memory, offset and size."""

    def add(self, name: str, role: Role, contents: Bytes, addresses: Addresses = ()) -> int:
        self.append(PendingMemory(name, role, contents, contents.size, addresses=addresses))
        return len(self) - 1

    def place(self, buffer: Buffer, name: str) -> View:
        """Of a buffer or a contiguous view."""
        base = whole(buffer)
        if base not in self.memory_of:
            contents = guards.initial_bytes(base, self._second_poison)
            role = self._input_role if base.role == "input" else base.role
            label = name if buffer.nbytes == base.nbytes else f"{name}.base"
            self.memory_of[base] = self.add(label, role, contents)
        view = View(self.memory_of[base], buffer.nbytes, byte_offset(buffer), name)
        self.names.setdefault((view.memory, view.offset, view.size), name)
        return view

    def twin(self, memory: int) -> int:
        """One of the same size, to copy it to."""
        for index, each in enumerate(self):
            if each.twin_of == memory:
                return index
        self.append(replace(self[memory], twin_of=memory))
        return len(self) - 1

    def guarded(self, index: int) -> Memory:
        each = self[index]
        each = each if each.twin_of is None else self[each.twin_of]
        memory = guards.guarded(each.name, each.role, index, each.contents, each.padded, each.least)
        return replace(memory, addresses=each.addresses)

    def zero(self, view: View, where: NDArray[np.bool_]) -> None:
        contents = self[view.memory].contents = self[view.memory].contents.copy()
        contents[view.offset : view.offset + view.size][where] = 0
