"""The types of generated programs. A value is a Python integer, or a list of values."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Primitive:
    kind: str
    bits: int = 32

    def wrap(self, number):
        if self.kind == "bool":
            return int(bool(number))
        if self.kind == "float":
            return number
        half = 1 << self.bits - 1 if self.kind == "int" else 0
        return (number + half) % (1 << self.bits) - half


BOOL, I32, U32, F32 = map(Primitive, ("bool", "int", "uint", "float"))
NARROW = [Primitive(kind, bits) for bits in (16, 8) for kind in ("int", "uint")]


@dataclass(frozen=True)
class Repeated:
    element: object
    count: int


class Vec(Repeated):
    pass


class Mat(Repeated):
    """Its elements are what `m[i]` gives: columns, which Slang calls rows."""


class Arr(Repeated):
    pass


@dataclass(frozen=True)
class Slot:
    """A member of a struct. `align` and `size` are 0 where they are not stated."""

    name: str
    type: object
    align: int = 0
    size: int = 0
    row_major: bool | None = None


@dataclass(frozen=True, eq=False)
class Record:
    symbol: object
    members: tuple


def parts(type):
    if isinstance(type, Record):
        return [member.type for member in type.members]
    return [type.element] * type.count if isinstance(type, Repeated) else []


def nested(type):
    """The type and all that it holds, outermost first."""
    inner = [each for part in dict.fromkeys(parts(type)) for each in nested(part)]
    return list(dict.fromkeys([type, *inner]))


def scalar_count(type):
    return sum(map(scalar_count, parts(type))) or 1


def scalar_of(type):
    return scalar_of(type.element) if isinstance(type, Repeated) else type


def shaped_like(type, scalar):
    return Vec(scalar, type.count) if isinstance(type, Vec) else scalar


def filled(type, draw):
    """A value whose scalars are `draw(their type)`."""
    return [filled(part, draw) for part in parts(type)] or draw(type)


def flattened(value):
    return [x for part in value for x in flattened(part)] if isinstance(value, list) else [value]
