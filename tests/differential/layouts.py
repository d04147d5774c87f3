"""Where a buffer's scalars lie, by the rules of WGSL, std140, std430 and the scalar layout."""

import struct
from typing import NamedTuple

from differential.datatypes import Arr, Mat, Primitive, Vec, flattened


class Placement(NamedTuple):
    align: int
    size: int
    scalars: list
    """The offset and type of each, in the order of `flattened`."""


def round_up(number, step):
    return -(-number // step) * step


def placement(type, rules, row_major=False):
    """WGSL's rules are those of std430."""
    if isinstance(type, Primitive):
        return Placement(type.bits // 8, type.bits // 8, [(0, type)])
    if isinstance(type, Vec):
        width = type.element.bits // 8
        align = width if rules == "scalar" else width * round_up(type.count, 2)
        scalars = [(i * width, type.element) for i in range(type.count)]
        return Placement(align, width * type.count, scalars)
    if isinstance(type, Mat) and row_major:
        columns, rows = type.count, type.element.count
        whole = placement(Arr(Vec(type.element.element, columns), rows), rules)
        order = [row * columns + column for column in range(columns) for row in range(rows)]
        return whole._replace(scalars=[whole.scalars[i] for i in order])
    least = 16 if rules == "std140" else 1
    if isinstance(type, Mat | Arr):
        element = placement(type.element, rules, row_major)
        align = max(element.align, least)
        stride = round_up(element.size, align)
        scalars = [(i * stride + at, t) for i in range(type.count) for at, t in element.scalars]
        return Placement(align, stride * type.count, scalars)
    align, end, scalars = least, 0, []
    for member in type.members:
        order = row_major if member.row_major is None else member.row_major
        inner = placement(member.type, rules, order)
        start = round_up(end, max(inner.align, member.align))
        scalars += [(start + at, scalar) for at, scalar in inner.scalars]
        align, end = max(align, inner.align, member.align), start + max(inner.size, member.size)
    return Placement(align, round_up(end, align), scalars)


def _format(scalar):
    if scalar.kind == "float":
        return "<f"
    letter = {8: "b", 16: "h", 32: "i"}[scalar.bits]
    return "<" + (letter if scalar.kind == "int" else letter.upper())


def encode(where, value):
    """Padding is not zero, so that reading it shows."""
    data = bytearray(b"\x4b" * round_up(where.size, 4))
    for (offset, scalar), number in zip(where.scalars, flattened(value), strict=True):
        struct.pack_into(_format(scalar), data, offset, number)
    return data


def decode(where, data):
    return [struct.unpack_from(_format(scalar), data, at)[0] for at, scalar in where.scalars]
