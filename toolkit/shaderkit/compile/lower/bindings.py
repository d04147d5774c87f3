"""Gives every buffer a place that the target can bind."""

from itertools import count

from shaderkit.compile.context import BoundResource, LoweringContext
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.reflect import BufferVariable

_OPENGL_BINDINGS = 16
"""A source's own number is kept if it is below this, as every desktop driver has that many."""
_WEBGPU_BINDINGS = 1000


def use_storage_class(editor: Editor) -> None:
    """Replaces the old spelling of a storage buffer, a uniform `BufferBlock`."""
    old = [b for b in reflect.buffers(editor) if "BufferBlock" in editor.decorations(b.block)]
    for buffer in old:
        graph.move(editor, buffer.variable, "StorageBuffer")
    for block in dict.fromkeys(buffer.block for buffer in old):
        editor.undecorate(block, "BufferBlock")
        editor.decorate(block, "Block")
    if old:
        editor.module.version = max(editor.module.version, (1, 3))


def has_buffer_blocks(context: LoweringContext) -> bool:
    return any("BufferBlock" in inst.args for inst in context.editor.module.decorations)


def modernize(context: LoweringContext) -> None:
    """`use_storage_class`, for a module that nothing prunes later."""
    use_storage_class(context.editor)
    context.prune(keep_unused=True)


def place(editor: Editor, aliases: list[BufferVariable], group: int, number: int) -> None:
    for buffer in aliases:
        if buffer.address != (group, number) or "Binding" not in editor.decorations(
            buffer.variable
        ):
            editor.decorate(buffer.variable, "DescriptorSet", group)
            editor.decorate(buffer.variable, "Binding", number)


def assign_descriptors(context: LoweringContext) -> None:
    """Keeps the source's numbers. What has none, or clashes, takes the next one in its set.

    OpenGL numbers uniform and storage blocks apart, so its sources clash in Vulkan.
    """
    parts = [(b, aliases) for b, aliases in context.parts() if aliases[0].kind != "push"]
    owners: dict[tuple[int, int], list[BoundResource]] = {}
    waiting = []
    for binding, aliases in sorted(parts, key=lambda part: part[1][0].kind != "storage"):
        address = binding.resource.address
        rivals = owners.get(address, []) if address else []
        if address is None or any(_clash(context, binding, rival) for rival in rivals):
            waiting.append((address[0] if address else 0, binding, aliases))
        else:
            owners.setdefault(address, []).append(binding)
            place(context.editor, aliases, *address)
    for group, binding, aliases in waiting:
        last = max((number for used, number in owners if used == group), default=-1)
        start = last + 1 if last + len(waiting) < _WEBGPU_BINDINGS else 0
        number = next(number for number in count(start) if (group, number) not in owners)
        owners[group, number] = [binding]
        place(context.editor, aliases, group, number)


def _clash(context: LoweringContext, a: BoundResource, b: BoundResource) -> bool:
    both = {index for index, binding in enumerate(context.bindings) if binding is a or binding is b}
    return a is b or any(both <= set(entry.resources) for entry in context.entry_points)


def assign_indices(context: LoweringContext, *, apart: bool) -> None:
    """One run of numbers with no sets; with `apart`, one for uniform and one for storage blocks."""
    taken: set[tuple[str, int]] = set()
    waiting = []
    for binding, aliases in context.parts():
        space = aliases[0].kind if apart else ""
        group, number = binding.resource.address or (-1, 0)
        if group == 0 and number < _OPENGL_BINDINGS and (space, number) not in taken:
            taken.add((space, number))
            place(context.editor, aliases, 0, number)
        else:
            waiting.append((space, aliases))
    for space, aliases in waiting:
        number = next(number for number in count() if (space, number) not in taken)
        taken.add((space, number))
        place(context.editor, aliases, 0, number)
