"""A member's `@align` also aligns its struct, wherever that is placed. naga forgets this."""

from functools import reduce
from typing import NamedTuple

from shaderkit.compile.wgsl.shader import Rewriter
from shaderkit.compile.wgsl.tree import LiteralExpr
from shaderkit.compile.wgsl.types import WgslType


class _Alignment(NamedTuple):
    natural: int
    """As naga has it."""
    stated: frozenset[str] = frozenset()
    """The expressions of the attributes within the type that may exceed it."""


def align_nested_structs(rewriter: Rewriter) -> None:
    unit = rewriter.tree
    if "align" not in unit.words:
        return
    structs: dict[str, _Alignment] = {}
    for struct in unit.in_dependency_order(unit.all("struct")):
        if struct.keyword != "struct":
            continue
        natural, stated = 1, set[str]()
        for member in struct.members:
            own = _alignment(rewriter.shader.types[member], structs)
            natural = max(natural, own.natural)
            stated |= own.stated
            if attribute := member.attribute("align"):
                stated.update(
                    value.text.rstrip("iu")
                    if isinstance(value, LiteralExpr)
                    else f"u32({rewriter.spelled(value)})"
                    for value in attribute.arguments
                )
            elif own.stated:
                rewriter.insert(member.start, f"@align({_largest(own)}) ")
        exceeding = (text for text in stated if not _is_number(text) or int(text) > natural)
        structs[struct.name] = _Alignment(natural, frozenset(exceeding))


def _is_number(text: str) -> bool:
    return text.isdigit() and len(text) < 20


def _alignment(type: WgslType | None, structs: dict[str, _Alignment]) -> _Alignment:
    while type and type.element and type.kind != "vector":
        type = type.element
    if type is None or type.kind == "struct":
        return structs.get(type.text if type else "", _Alignment(1))
    width = {"16": 2, "64": 8}.get(type.scalar[-2:], 4)
    return _Alignment(width * (4 if type.count == 3 else type.count))


def _largest(alignment: _Alignment) -> str:
    number = max(alignment.natural, *(int(t) if _is_number(t) else 0 for t in alignment.stated))
    others = sorted(text for text in alignment.stated if not _is_number(text))
    return reduce(lambda a, b: f"max({a}, {b})", others, str(number))
