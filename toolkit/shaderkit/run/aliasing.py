"""Keeping a launch from reading a buffer that it may write, where its API forbids that."""

from dataclasses import replace

from shaderkit.backends.driver import whole_words
from shaderkit.errors import UnsupportedError
from shaderkit.model.job import Binding, Launch, View
from shaderkit.run.memories import MemoryTable


def with_bindings_apart(launch: Launch, memories: MemoryTable) -> Launch:
    """WebGPU lets disjoint ranges be writable together, but then none of that buffer read-only."""
    bindings: list[Binding] = []
    for binding in launch.bindings:
        (view,) = binding.views
        pending = memories[view.memory]
        if any(_clash(binding, earlier) for earlier in bindings):
            if pending.role != "input":
                raise UnsupportedError(
                    f"WebGPU cannot bind one writable buffer ({pending.name}) twice in a pass, "
                    "unless the ranges are disjoint"
                )
            memories.append(replace(pending))
            binding = replace(binding, views=(replace(view, memory=len(memories) - 1),))
        bindings.append(binding)
    launch = replace(launch, bindings=tuple(bindings))
    for index, binding in enumerate(bindings):
        if not binding.slot.writable:
            launch, view = _from_copy(launch, binding.views[0], memories)
            bindings[index] = replace(binding, views=(view,))
    return replace(launch, bindings=tuple(bindings))


def with_counts_apart(launch: Launch, memories: MemoryTable) -> Launch:
    """So that they are read when the pass starts, whatever it then writes."""
    if not (indirect := launch.indirect):
        return launch
    launch, view = _from_copy(launch, indirect.view, memories)
    return replace(launch, indirect=replace(indirect, view=view))


def _from_copy(launch: Launch, view: View, memories: MemoryTable) -> tuple[Launch, View]:
    if view.memory not in launch.writable:
        return launch, view
    twin = memories.twin(view.memory)
    copies = tuple(dict.fromkeys((*launch.copies, (view.memory, twin))))
    return replace(launch, copies=copies), replace(view, memory=twin)


def _clash(one: Binding, other: Binding) -> bool:
    def end(binding: Binding) -> int:
        return binding.views[0].offset + whole_words(max(binding.views[0].size, binding.min_size))

    a, b = one.views[0], other.views[0]
    overlap = a.memory == b.memory and a.offset < end(other) and b.offset < end(one)
    return overlap and (one.slot.writable or other.slot.writable)
