"""From a plan's passes and values to a job's launches and bytes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from shaderkit.backends.driver import whole_words
from shaderkit.backends.registry import Backend
from shaderkit.errors import SpecError
from shaderkit.model.artifact import Artifact, EntryPoint, Resource
from shaderkit.model.buffer import Buffer, on_device
from shaderkit.model.job import Addresses, Binding, Indirect, Job, Launch, Snapshot, View
from shaderkit.model.plan import Pass, Plan
from shaderkit.run import aliasing, guards, layouts, matching, packing
from shaderkit.run.memories import MemoryTable
from shaderkit.run.packing import PackedBlock


class JobBuilder:
    def __init__(self, backend: Backend, memories: MemoryTable) -> None:
        self._backend, self._memories = backend, memories
        self._steps: list[Launch | Snapshot] = []
        self._reachable: dict[View, None] = {}
        self._blocks: dict[int, list[PackedBlock]] = {}
        """Of the present pass, by resource."""
        self.snapshots: list[Buffer] = []
        self.null_addresses: list[str] = []
        self.reinterpreted: list[str] = []
        """The fields in which zero stands for an address."""

    def job(self, plan: Plan) -> Job:
        table = self._memories
        for index, buffer in enumerate(plan.buffers):
            if buffer.role != "input":
                table.place(buffer, f"{buffer.role} {index + 1} (bound to nothing in use)")
        steps = [self._finished(each) if isinstance(each, Launch) else each for each in self._steps]
        memories = list(map(table.guarded, range(len(table))))
        for buffer, compared in guards.compared_parts(plan).items():
            index, off_limits = table.memory_of[buffer], (~compared).repeat(buffer.dtype.itemsize)
            memories[index] = replace(memories[index], off_limits=off_limits)
        return Job(tuple(memories), tuple(steps), assumes=plan.assumes)

    def _finished(self, launch: Launch) -> Launch:
        launch = replace(launch, reachable=tuple(self._reachable))
        if not self._backend.allows_aliasing:
            launch = aliasing.with_bindings_apart(launch, self._memories)
        if self._backend.has_driver:
            launch = aliasing.with_counts_apart(launch, self._memories)
        return launch

    def snapshot(self, snapshot: Buffer) -> None:
        view = self._memories.place(on_device(snapshot), snapshot.role)
        self._steps.append(Snapshot(view.memory))
        self.snapshots.append(snapshot)

    def launch(
        self, step: Pass, artifact: Artifact, entry: EntryPoint, mentions: matching.NameTest
    ) -> list[int]:
        """Gives the memories that it may write."""
        values = matching.match(step.bind, artifact, entry, mentions)
        launch = Launch(artifact.key, entry.name, step.groups, ())
        self._blocks = {}
        for index in entry.resources:
            resource = artifact.resources[index]
            name, value = values[index]
            if resource.slots and resource.slots[0].kind == "push":
                data, addresses = self._packed(resource, index, entry, name, value)
                push = data.ljust(whole_words(max(len(data), resource.min_size)), b"\0")
                launch = replace(launch, push=push, addresses=addresses)
            elif resource.slots:
                bindings = self._bindings(resource, index, entry, name, value)
                launch = replace(launch, bindings=(*launch.bindings, *bindings))
        self._require_addresses(entry, values)
        if step.indirect:
            view = self._memories.place(step.indirect, "groups")
            view = replace(view, name=self._memories.names[view.memory, view.offset, view.size])
            launch = replace(launch, indirect=Indirect(view, step.place.file, step.place.line))
        constants = matching.pipeline_constants(step, artifact, mentions)
        self._steps.append(replace(launch, constants=constants))
        return list(replace(launch, reachable=tuple(self._reachable)).writable)

    def _bindings(
        self, resource: Resource, index: int, entry: EntryPoint, name: str, value: Any
    ) -> Iterator[Binding]:
        views = []
        for label, item in matching.elements(resource, value, name):
            if isinstance(item, Buffer) and not _is_field(resource, item, _block(entry, index)):
                matching.check_width(resource, item, label)
                self.reinterpreted += matching.reinterpreted(resource, item, label)
                view = self._memories.place(item, label)
                if item.base and not item.size:  # no offset or neighbour matters to it
                    view = View(self._memories.add(label, "input", np.empty(0, np.uint8)), 0)
            else:
                data, addresses = self._packed(resource, index, entry, label, item)
                contents = np.frombuffer(data, np.uint8)
                view = View(self._memories.add(label, "input", contents, addresses), len(data))
            views.append(self._padded(view, resource, entry))
        least = max(4, resource.min_size)
        if resource.slots[0].count is not None:
            yield Binding(resource.slots[0], tuple(views), least)
        else:
            for slot, view in zip(resource.slots, views, strict=True):
                yield Binding(slot, (view,), least)

    def _padded(self, view: View, resource: Resource, entry: EntryPoint) -> View:
        pending, size = self._memories[view.memory], view.size
        is_result = pending.role == "output" and resource.writable
        if is_result and (gaps := layouts.gaps(resource.layout, size)) is not None:
            # No store reaches the gaps in a struct or after a vec3, so poison would stay there.
            self._memories.zero(view, gaps)
        if view.offset + size == pending.contents.size:  # or padding would be a neighbour's bytes
            size = layouts.padded_size(resource.layout, size)
        if resource.kind != "storage":
            size = max(size, resource.layout.size)
        if not (self._backend.binds_exact_sizes and entry.needs & {"storage8", "storage16", "f16"}):
            size = whole_words(size)
        pending.padded = max(pending.padded, view.offset + size)
        pending.least = max(pending.least, view.offset + resource.min_size)
        return replace(view, size=size)

    def _packed(
        self, resource: Resource, index: int, entry: EntryPoint, name: str, value: Any
    ) -> tuple[bytes, Addresses]:
        block = _block(entry, index)
        if isinstance(value, Buffer) and not _is_field(resource, value, block):
            if value.role != "input":
                raise SpecError(f"{name} holds push constants, which cannot come from a buffer")
            matching.check_width(resource, value, name)
            return guards.initial_bytes(value, False).tobytes()[: resource.layout.size], ()
        block.data = bytearray(resource.layout.size)
        block.write(0, resource.layout, value, name)
        self._blocks.setdefault(index, []).append(block)
        prefix = f"{name}." if resource.loose else ""
        addresses = tuple(
            (at, self._memories.place(target, label.removeprefix(prefix)))
            for at, target, label in block.addresses
        )
        self._reachable.update((view, None) for _, view in addresses)
        return bytes(block.data), addresses

    def _require_addresses(self, entry: EntryPoint, values: dict[int, tuple[str, Any]]) -> None:
        """A device would crash on an address that stems from nothing but the spec's numbers."""
        for spans in entry.address_sources:
            numbers: list[tuple[str, Any, bool]] = []
            for index, start, end in spans:
                name, value = values[index]
                blocks = self._blocks.get(index, [])
                if isinstance(value, Buffer) and value.role == "input" and not blocks:
                    nonzero = bool(guards.initial_bytes(value, False)[start:end].any())
                    numbers += [(name, value, nonzero)] * (end - start >= 8)
                elif not blocks or any(start <= at < end for b in blocks for at, *_ in b.addresses):
                    break
                for block in blocks:
                    numbers += [
                        (label, number, any(block.data[at : at + 8]))
                        for at, label, number in block.numbers
                        if start < at + 8 and at < end
                    ]
            else:
                if numbers and all(nonzero for *_, nonzero in numbers):
                    raise packing.no_address(*numbers[0][:2])
                self.null_addresses += [label for label, _, nonzero in numbers if not nonzero]


def _block(entry: EntryPoint, index: int) -> PackedBlock:
    followed = (span for spans in entry.address_sources for span in spans)
    return PackedBlock(
        [(start, end) for resource, start, end in entry.reads if resource == index],
        [(start, end) for resource, start, end in followed if resource == index],
    )


def _is_field(resource: Resource, buffer: Buffer, block: PackedBlock) -> bool:
    """Whether it is the value of a block's only field, and not the block's raw bytes."""
    offset, layout = layouts.unwrapped(resource.layout)
    if resource.kind == "storage":
        return False
    if layouts.can_hold_address(layout) and packing.overlaps(block.followed, offset, 8):
        return True
    is_numbers = buffer.role == "input" and not buffer.dtype.names
    return is_numbers and packing.flat_count(layout) == buffer.size
