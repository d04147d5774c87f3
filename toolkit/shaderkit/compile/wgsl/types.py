"""WGSL's types, each with a spelling that is valid at module scope."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

ABSTRACT_INT, ABSTRACT_FLOAT = "AbstractInt", "AbstractFloat"
_CONCRETE = {ABSTRACT_INT: "i32", ABSTRACT_FLOAT: "f32"}
LONGEST_SPELLING = 1000
"""Beyond it a type counts as unknown, which bounds its depth and the time spent on it."""


@dataclass(frozen=True, eq=False, repr=False)
class WgslType:
    kind: str
    """`scalar`, `vector`, `matrix`, `array`, `atomic`, `pointer` or `struct`."""
    text: str
    """Empty for a pointer, and for the structs that built-in functions return."""
    scalar: str = ""
    """What it is made of, unless that is a struct."""
    element: "WgslType | None" = None
    """Also a matrix's column, and what a pointer points to."""
    count: int = 1
    """Of a vector's lanes, or a matrix's columns."""

    is_runtime_sized: bool = False
    space: str = ""
    members: Mapping[str, "WgslType | None"] = field(default_factory=dict)

    def of(self, scalar: str) -> "WgslType":
        """The same shape, made of another scalar."""
        if scalar == self.scalar or not self.scalar:
            return self
        if self.element is None:
            return vector(scalar)
        text = self.text.replace(self.scalar, scalar, 1)
        return replace(self, text=text, scalar=scalar, element=self.element.of(scalar))

    @property
    def concrete(self) -> "WgslType":
        return self.of(_CONCRETE.get(self.scalar, self.scalar))


def vector(scalar: str, lanes: int = 1) -> WgslType:
    """One lane is the scalar itself."""
    element = WgslType("scalar", scalar, scalar)
    if lanes == 1:
        return element
    return WgslType("vector", f"vec{lanes}<{scalar}>", scalar, element, lanes)


def matrix(scalar: str, columns: int, rows: int) -> WgslType:
    text = f"mat{columns}x{rows}<{scalar}>"
    return WgslType("matrix", text, scalar, vector(scalar, rows), columns)


def array(element: WgslType, length: str) -> WgslType | None:
    text = f"array<{element.text}, {length}>" if length else f"array<{element.text}>"
    if len(text) > LONGEST_SPELLING:
        return None
    scalar = element.scalar if element.scalar in _CONCRETE else ""
    return WgslType("array", element.text and text, scalar, element, is_runtime_sized=not length)


def pointer(element: WgslType | None, space: str = "") -> WgslType:
    return WgslType("pointer", "", element=element, space=space)


def common(types: Sequence[WgslType]) -> WgslType:
    """What operands convert to: the widest shape, and the most concrete scalar."""
    ranks = {ABSTRACT_INT: 0, ABSTRACT_FLOAT: 1}
    scalar = max((type.scalar for type in types), key=lambda name: ranks.get(name, 2))
    widest = max(types, key=lambda type: (type.kind != "scalar", type.scalar == scalar))
    return widest.of(scalar) if scalar else next(type for type in types if not type.scalar)
