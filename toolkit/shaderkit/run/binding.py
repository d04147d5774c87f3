"""Matching a plan's names and values to what the compiled code declares."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shaderkit.backends.driver import whole_words
from shaderkit.errors import SpecError, UnsupportedError
from shaderkit.model.artifact import Artifact, EntryPoint, Resource
from shaderkit.model.job import Binding, Bytes, Job, Launch, Role, Snapshot, View
from shaderkit.model.plan import Buffer, Pass
from shaderkit.model.source import BindKey, Number
from shaderkit.run import guards, layouts, packing

Mentions = Callable[[str], bool]
"""Whether the source has a name in it at all: a define may have switched its declaration off."""


@dataclass
class _Pending:
    name: str
    role: Role
    contents: Bytes
    padded: int
    least: int = 0


class JobBuilder:
    def __init__(
        self, *, second_poison: bool, input_role: Role, exact_sizes: bool, allows_aliasing: bool
    ) -> None:
        self._input_role = input_role
        self._second_poison = second_poison
        self._exact_sizes = exact_sizes
        self._allows_aliasing = allows_aliasing
        self._memories: list[_Pending] = []
        self._steps: list[Launch | Snapshot] = []
        self.memory_of: dict[Buffer, int] = {}
        self.snapshots: list[Buffer] = []

    @property
    def ends(self) -> tuple[int, ...]:
        """Where each memory's padding gives way to its guard band."""
        return tuple(memory.padded for memory in self._memories)

    def job(self) -> Job:
        memories = (
            guards.guarded(each.name, each.role, index, each.contents, each.padded, each.least)
            for index, each in enumerate(self._memories)
        )
        return Job(tuple(memories), tuple(self._steps))

    def place(self, buffer: Buffer, name: str) -> int:
        if buffer not in self.memory_of:
            contents = guards.initial_bytes(buffer, self._second_poison)
            role = self._input_role if buffer.role == "input" else buffer.role
            self.memory_of[buffer] = self._add(name, role, contents)
        return self.memory_of[buffer]

    def snapshot(self, snapshot: Buffer) -> None:
        assert snapshot.snapshot_of
        self._steps.append(Snapshot(self.place(snapshot.snapshot_of, snapshot.role)))
        self.snapshots.append(snapshot)

    def launch(self, step: Pass, artifact: Artifact, entry: EntryPoint, mentions: Mentions) -> None:
        values = _match(step.bind, artifact, entry, mentions)
        bindings: list[Binding] = []
        push = b""
        written: dict[int, bool] = {}
        for index in entry.resources:
            resource = artifact.resources[index]
            name, value = values[index]
            if resource.slots and resource.slots[0].kind == "push":
                data = _block_bytes(resource, value, name)
                push = data.ljust(whole_words(max(len(data), resource.min_size)), b"\0")
            elif resource.slots:
                bindings += self._bindings(resource, entry, name, value, written)
        constants = _pipeline_constants(step, artifact, mentions)
        self._steps.append(
            Launch(artifact.key, entry.name, step.groups, tuple(bindings), push, constants)
        )

    def _add(self, name: str, role: Role, contents: Bytes) -> int:
        self._memories.append(_Pending(name, role, contents, contents.size))
        return len(self._memories) - 1

    def _bindings(
        self, resource: Resource, entry: EntryPoint, name: str, value: Any, written: dict[int, bool]
    ) -> Iterator[Binding]:
        views = []
        for label, item in _elements(resource, value, name):
            if isinstance(item, Buffer) and not _is_packed(resource, item):
                _check_width(resource, item, label)
                memory = self.place(item, label)
            else:
                data = np.frombuffer(_block_bytes(resource, item, label), np.uint8)
                memory = self._add(label, "input", data)
            memory = self._unaliased(memory, resource.slots[0].writable, written)
            views.append(self._view(memory, resource, entry))
        least = max(4, resource.min_size)
        if resource.slots[0].count is not None:
            yield Binding(resource.slots[0], tuple(views), least)
        else:
            for slot, view in zip(resource.slots, views, strict=True):
                yield Binding(slot, (view,), least)

    def _unaliased(self, memory: int, writable: bool, written: dict[int, bool]) -> int:
        if not self._allows_aliasing and memory in written and (writable or written[memory]):
            pending = self._memories[memory]
            if pending.role != "input":
                raise UnsupportedError(
                    f"WebGPU cannot bind one writable buffer ({pending.name}) twice in a pass"
                )
            memory = self._add(pending.name, "input", pending.contents)
        written[memory] = writable
        return memory

    def _view(self, memory: int, resource: Resource, entry: EntryPoint) -> View:
        pending = self._memories[memory]
        size = layouts.padded_size(resource.layout, pending.contents.size)
        is_result = pending.role == "output" and resource.writable
        if is_result and (gaps := layouts.gaps(resource.layout, pending.contents.size)) is not None:
            # No store reaches the gaps in a struct or after a vec3, so poison would stay there.
            pending.contents = np.where(gaps, np.uint8(0), pending.contents)
        if resource.kind != "storage":
            size = max(size, resource.layout.size)
        if not (self._exact_sizes and entry.needs & {"storage8", "storage16", "f16"}):
            size = whole_words(size)
        pending.padded = max(pending.padded, size)
        pending.least = max(pending.least, resource.min_size)
        return View(memory, size)


def _match(
    bind: Mapping[BindKey, Any], artifact: Artifact, entry: EntryPoint, mentions: Mentions
) -> dict[int, tuple[str, Any]]:
    """For each resource that is bound, by index: the name to call it, and its value."""
    # Entry points may give one binding or name to different resources: this one's come first.
    order = [*entry.resources, *range(len(artifact.resources))]
    values: dict[int, tuple[str, Any]] = {}
    problems = []
    for key, value in bind.items():
        index = next((i for i in order if _answers_to(artifact.resources[i], key)), None)
        if index is None:
            if not (isinstance(key, str) and mentions(key)):
                problems.append(f"the shader has no resource {key!r}")
        elif artifact.resources[index].loose:
            values.setdefault(index, ("uniforms", {}))[1][key] = value
        elif index in values:
            problems.append(f"{key!r} and {values[index][0]!r} are one binding; bind it once")
        else:
            name = key if isinstance(key, str) else layouts.name_of(artifact.resources[index])
            values[index] = (name, value)
    used = [artifact.resources[index] for index in entry.resources]
    missing = [layouts.name_of(artifact.resources[i]) for i in entry.resources if i not in values]
    if missing:
        problems.append(f"bind lacks {', '.join(missing)}")
    if problems:
        declared = ", ".join(map(layouts.declaration, used)) or "no resources"
        raise SpecError(f"{'; '.join(problems)}. `{entry.name}` uses {declared}")
    return values


def _answers_to(resource: Resource, key: BindKey) -> bool:
    if resource.loose:
        return any(member.name == key for member in resource.layout.members)
    return key in resource.names or key == resource.address


def _elements(resource: Resource, value: Any, name: str) -> list[tuple[str, Any]]:
    if resource.length is None:
        if resource.kind == "storage" and not isinstance(value, Buffer | Mapping):
            raise SpecError(
                f"{name} needs a numpy array or a buffer: it is {layouts.declaration(resource)}"
            )
        return [(name, value)]
    if not isinstance(value, list | tuple) or not value or resource.length not in (0, len(value)):
        raise SpecError(f"{name} needs a list to match {layouts.declaration(resource)}")
    return [(f"{name}[{index}]", item) for index, item in enumerate(value)]


def _is_packed(resource: Resource, buffer: Buffer) -> bool:
    """Whether an array is the value of a uniform vector, matrix or array, and not its raw bytes."""
    layout = resource.layout
    while len(layout.members) == 1:
        layout = layout.members[0].layout
    is_block = resource.kind != "storage" and buffer.role == "input"
    return is_block and buffer.dtype.kind != "V" and packing.flat_count(layout) == buffer.size


def _block_bytes(resource: Resource, value: Any, name: str) -> bytes:
    if not isinstance(value, Buffer) or _is_packed(resource, value):
        return packing.pack(resource.layout, value, name)
    if value.role != "input":
        raise SpecError(f"{name} holds push constants, which cannot come from a buffer")
    _check_width(resource, value, name)
    return guards.initial_bytes(value, False).tobytes()[: resource.layout.size]


def _check_width(resource: Resource, buffer: Buffer, name: str) -> None:
    is_wide = buffer.dtype.itemsize == 8 and buffer.dtype.kind in "fiu"
    if is_wide or buffer.dtype.kind == "b":
        fitting = "64" if is_wide else "8"
        if not any(dtype.endswith(fitting) for dtype in layouts.scalars(resource.layout)):
            raise SpecError(
                f"{name} is an array of {buffer.dtype}, but the shader declares "
                f"{layouts.declaration(resource)}; convert it with `.astype(...)`"
            )
    if resource.kind != "storage" and buffer.nbytes < layouts.padded_size(resource.layout, 1):
        raise SpecError(f"{name} has too few values for {layouts.declaration(resource)}")


def _pipeline_constants(step: Pass, artifact: Artifact, mentions: Mentions) -> dict[str, Number]:
    chosen: dict[str, Number] = {}
    for key, value in step.constants.items():
        constant = next((c for c in artifact.constants if key in (c.name, c.id)), None)
        if constant is None and isinstance(key, str) and key.isdecimal():
            constant = next((c for c in artifact.constants if c.id == int(key)), None)
        if constant is None and isinstance(key, str) and not mentions(key):
            declared = ", ".join(str(c.name or c.id) for c in artifact.constants) or "none"
            raise SpecError(f"the shader has no constant {key!r}; it declares {declared}")
        if constant and constant.key is not None:
            chosen[constant.key] = packing.as_scalar(constant.dtype, value, f"the constant {key}")
    return chosen
