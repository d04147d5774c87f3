"""Questions about a reflected layout."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.artifact import Layout, Resource


def scalars(layout: Layout) -> Iterator[str]:
    """The dtype of each distinct leaf."""
    if layout.dtype:
        yield layout.dtype
    if layout.element:
        yield from scalars(layout.element)
    for member in layout.members:
        yield from scalars(member.layout)


def can_hold_address(layout: Layout) -> bool:
    """A pointer is reflected as a 64-bit integer."""
    if layout.kind == "vector" and layout.element:
        return (layout.count, layout.element.dtype, layout.stride) == (2, "uint32", 4)
    return layout.dtype in ("uint64", "int64")


def unwrapped(layout: Layout) -> tuple[int, Layout]:
    """The offset and layout of what structs of a single member hold."""
    offset = 0
    while len(layout.members) == 1:
        offset, layout = offset + layout.members[0].offset, layout.members[0].layout
    return offset, layout


def padded_size(layout: Layout, size: int) -> int:
    """`size` bytes, rounded up to a whole element of the array that the layout ends in."""
    start = 0
    while layout.members:
        start, layout = start + layout.members[-1].offset, layout.members[-1].layout
    if layout.kind != "array":
        return max(size, start + layout.size) if size else 0
    if size <= start:
        return start
    return start + -(-(size - start) // layout.stride) * layout.stride


def gaps(layout: Layout, size: int) -> NDArray[np.bool_] | None:
    """Which of the first `size` bytes belong to no field, if the layout has any such."""
    if _is_dense(layout):
        return None
    unused = np.ones(size, bool)
    used = _offsets(layout, size)
    unused[used[used < size]] = False
    return unused


def _is_dense(layout: Layout) -> bool:
    if layout.element:
        return layout.stride == layout.element.size and _is_dense(layout.element)
    filled = not layout.members or sum(m.layout.size for m in layout.members) == layout.size
    return filled and all(_is_dense(member.layout) for member in layout.members)


def _offsets(layout: Layout, size: int) -> NDArray[np.intp]:
    if layout.element:
        count = min(layout.count or size, -(-size // layout.stride))
        starts = np.arange(count) * layout.stride
        return np.add.outer(starts, _offsets(layout.element, size)).reshape(-1)
    if layout.members:
        return np.concatenate([m.offset + _offsets(m.layout, size) for m in layout.members])
    return np.arange(layout.size)


def describe(layout: Layout) -> str:
    if layout.kind == "struct":
        return "{" + ", ".join(f"{m.name}: {describe(m.layout)}" for m in layout.members) + "}"
    if layout.element is None:
        return str(layout.dtype)
    count = "" if layout.count is None else layout.count
    return f"[{count}]{describe(layout.element)}"


def name_of(resource: Resource) -> str:
    return resource.names[0] if resource.names else str(resource.address or "push constants")


def declaration(resource: Resource) -> str:
    if resource.loose:
        return f"the uniforms {describe(resource.layout)}"
    several = "" if resource.length is None else f"array of {resource.length or 'any number of'} "
    return f"{name_of(resource)} ({several}{resource.kind} {describe(resource.layout)})"
