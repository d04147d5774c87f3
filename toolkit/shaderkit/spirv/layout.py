"""Where the parts of a type lie in memory."""

from shaderkit.errors import UnsupportedError
from shaderkit.model.artifact import Layout, Member
from shaderkit.spirv.constants import count, known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.graph import AccessPath
from shaderkit.spirv.module import Id

ARRAYS = ("TypeArray", "TypeRuntimeArray")

Path = tuple[int | None, ...]
"""Steps into a type: a struct's member, or `None` for any element of an array."""


def member_path(editor: Editor, access: AccessPath) -> Path:
    """As far as it leads through structs and arrays."""
    type, path = editor.pointee(access.root), []
    for index in access.indices:
        if editor[type].op not in ("TypeStruct", *ARRAYS):
            break
        path.append(known(editor, index) if editor[type].op == "TypeStruct" else None)
        type = editor.part(type, path[-1] or 0)
    return tuple(path)


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def layout_of(editor: Editor, type: Id, member: tuple[int, ...] = ()) -> Layout:
    """By its decorations, or by WGSL's rules where it has none.

    `member` is the struct and index under which a matrix's decorations stand.
    """
    inst = editor[type]
    if inst.op == "TypeStruct":
        return _struct(editor, type)
    if inst.op == "TypeMatrix":
        column = layout_of(editor, inst.args[0])
        stride = editor.decoration("MatrixStride", *member) or alignment(column)
        if "RowMajor" not in editor.decorations(*member):
            return matrix(column, inst.args[1], stride)
        assert column.element is not None and column.count is not None
        return transposed(matrix(vector(column.element, inst.args[1]), column.count, stride))
    if inst.op in ARRAYS:
        element = layout_of(editor, inst.args[0], member)
        stride = editor.decoration("ArrayStride", type) or padded_size(element)
        length = count(editor, type) if inst.op == "TypeArray" else None
        return Layout("array", stride * (length or 0), None, element, length, stride)
    if inst.op == "TypeVector":
        return vector(layout_of(editor, inst.args[0]), inst.args[1])
    if inst.op == "TypePointer":
        return Layout("scalar", 8, "uint64")
    scalar = editor.scalar(type)
    if scalar is None:
        raise UnsupportedError(f"Op{inst.op} has no layout in memory")
    return Layout(
        "scalar", scalar.bits // 8, "bfloat16" if "BFloat16KHR" in inst.args else scalar.dtype
    )


def _struct(editor: Editor, type: Id) -> Layout:
    members: list[Member] = []
    end = size = 0
    for index, member_type in enumerate(editor[type].args):
        layout = layout_of(editor, member_type, (type, index))
        offset = editor.decoration("Offset", type, index)
        if offset is None:
            offset = round_up(end, alignment(layout))
        members.append(Member(editor.name(type, index) or f"member{index}", offset, layout))
        end, size = offset + footprint(layout), max(size, offset + layout.size)
    return Layout("struct", size, members=tuple(members))


def vector(element: Layout, lanes: int, stride: int = 0) -> Layout:
    stride = stride or element.size
    return Layout("vector", stride * (lanes - 1) + element.size, None, element, lanes, stride)


def matrix(column: Layout, columns: int, stride: int) -> Layout:
    return Layout("matrix", stride * columns, None, column, columns, stride)


def transposed(layout: Layout) -> Layout:
    """The same bytes, with rows for columns."""
    column = layout.element
    assert column and column.element and column.count and layout.count
    row = vector(column.element, layout.count, layout.stride)
    return Layout("matrix", layout.size, None, row, column.count, column.stride)


def alignment(layout: Layout) -> int:
    """As WGSL and std430 have it."""
    if layout.kind == "struct":
        return max((alignment(member.layout) for member in layout.members), default=1)
    if layout.element is None:
        return layout.size
    if layout.kind == "vector":
        return layout.element.size * (2 if layout.count == 2 else 4)
    return alignment(layout.element)


def padded_size(layout: Layout) -> int:
    return round_up(layout.size, alignment(layout))


def footprint(layout: Layout) -> int:
    """The bytes before the next member may start."""
    return padded_size(layout) if layout.kind == "struct" else layout.size


def least_size(layout: Layout) -> int:
    """The padded size, with one element in a runtime-sized array."""
    if layout.kind == "array" and layout.count is None:
        return layout.stride
    if layout.kind != "struct" or not layout.members:
        return layout.size
    end = max(member.offset + least_size(member.layout) for member in layout.members)
    return round_up(end, alignment(layout))


def needs_scalar_rules(layout: Layout, start: int = 0) -> bool:
    """Whether it breaks Vulkan's relaxed rules, which only `scalarBlockLayout` allows."""
    if layout.kind == "struct":
        members = (needs_scalar_rules(each.layout, start + each.offset) for each in layout.members)
        return start % alignment(layout) != 0 or any(members)
    if layout.element is None:
        return False
    if layout.kind == "vector":  # it may not straddle 16 bytes without need
        return start % 16 + min(layout.size, 16) > 16
    if layout.kind == "matrix" and layout.stride < layout.element.stride:
        return needs_scalar_rules(transposed(layout), start)
    starts = {(start + index * layout.stride) % 32 for index in range(min(layout.count or 8, 8))}
    return any(size % alignment(layout) for size in (start, layout.stride)) or any(
        needs_scalar_rules(layout.element, each) for each in starts
    )


def is_natural(layout: Layout, *, uniform: bool) -> bool:
    """Whether a declaration with no explicit offsets puts every byte where this layout has it.

    For a uniform block, WGSL's rules, std140's and std430's must all agree.
    """
    if layout.kind == "struct":
        return _members_are_natural(layout, uniform)
    if layout.element is None:
        return layout.dtype != "bool"
    if layout.stride != padded_size(layout.element):
        return False
    if uniform and layout.kind != "vector" and layout.stride % 16:
        return False
    return is_natural(layout.element, uniform=uniform)


def _members_are_natural(layout: Layout, uniform: bool) -> bool:
    end, after_struct = 0, False
    for member in layout.members:
        if member.offset != round_up(end, alignment(member.layout)):
            return False
        is_aggregate = member.layout.kind in ("struct", "array", "matrix")
        if uniform and (is_aggregate or after_struct) and member.offset % 16:
            return False
        if not is_natural(member.layout, uniform=uniform):
            return False
        end, after_struct = member.offset + footprint(member.layout), member.layout.kind == "struct"
    return bool(layout.members)
