"""The tables of numbers.txt, by number and by name."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path


@dataclass(frozen=True)
class Enumerant:
    number: int
    name: str
    operands: tuple[str, ...]


@dataclass
class Table:
    bits: bool
    by_number: dict[int, Enumerant] = field(default_factory=dict)
    by_name: dict[str, Enumerant] = field(default_factory=dict)


@cache
def tables() -> dict[str, Table]:
    found: dict[str, Table] = {}
    for row in Path(__file__).with_name("numbers.txt").read_text("ascii").splitlines():
        if row.startswith("["):
            name, *flags = row.strip("[]").split()
            table = found[name] = Table(bits=bool(flags))
        elif not row.startswith("#"):
            number, name, *operands = row.split()
            entry = Enumerant(int(number), name, tuple(operands))
            table.by_number[entry.number] = table.by_name[name] = entry
    return found
