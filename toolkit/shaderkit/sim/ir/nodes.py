"""A shader as a tree of control flow over steps on scalars, with every call inlined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from shaderkit.model.source import Language
from shaderkit.sim.ir.dtypes import Dtype
from shaderkit.sim.ir.lines import Line, Visit
from shaderkit.sim.ir.operations import Operation

COPY = "Copy"


@dataclass(slots=True, eq=False)
class Operand:
    """A register, or with a `key` of 0 a constant: a numpy scalar, or `None` if it is undefined."""

    dtype: Dtype
    key: int = 0
    value: Any = None


def constant(dtype: Dtype, value: Any) -> Operand:
    return Operand(dtype, value=dtype.type(value))


@dataclass(slots=True, eq=False)
class Step:
    results: Sequence[Operand]
    op: str | Operation
    """Arithmetic goes by its name, is pure, and has one result."""
    operands: Sequence[Operand]
    line: Line | None
    precise: bool = False
    """Set where the source forbids fusing or rearranging it."""

    @property
    def pure(self) -> bool:
        return isinstance(self.op, str) or self.op.pure

    @property
    def removable(self) -> bool:
        return isinstance(self.op, str) or self.op.pure or self.op.removable


@dataclass(eq=False)
class BasicBlock:
    """Passes move and drop its steps, but not the record of what it stands for."""

    steps: list[Step] = field(default_factory=list)
    instructions: int = 0
    """How many SPIR-V instructions it stands for."""
    lines: set[tuple[str, int]] = field(default_factory=set)
    """Those instructions' files and lines."""
    visits: set[Visit] = field(default_factory=set)
    labels: set[int] = field(default_factory=set)
    """Of the SPIR-V blocks that hold them."""
    live: frozenset[int] = frozenset()
    """The registers that are read after it."""

    @property
    def is_empty(self) -> bool:
        return not self.steps and not self.lines


@dataclass(eq=False)
class If:
    """Once simplified, at least one arm is not empty."""

    condition: Operand
    then: list[Node]
    otherwise: list[Node]
    line: Line | None
    live: frozenset[int] = frozenset()
    selection: If | LabeledBlock | None = None
    """Itself or a block around it, if that only selects values."""
    is_selection: bool = False


@dataclass(eq=False)
class LabeledBlock:
    """Invocations that jump to it wait at its end for the others."""

    line: Line | None
    body: list[Node] = field(default_factory=list)
    live: frozenset[int] = frozenset()
    is_selection: bool = False


@dataclass(eq=False)
class Loop:
    """Repeats until every invocation has jumped out."""

    body: list[Node]
    line: Line | None
    live: frozenset[int] = frozenset()
    """The registers that are read after the start of a trip."""


@dataclass(eq=False)
class Jump:
    target: LabeledBlock | None
    """`None` ends the invocation."""
    line: Line | None


Node = BasicBlock | If | LabeledBlock | Loop | Jump


@dataclass(eq=False)
class Shader:
    """One entry point, with its constants fixed."""

    body: list[Node] = field(default_factory=list)
    workgroup_size: tuple[int, int, int] = (1, 1, 1)
    subgroup_size: int = 0
    """Set if it has cooperative matrices, whose lengths depend on it."""
    language: Language = "spirv"
    preserves_subnormals: bool = False
    makes_available: bool = False
    makes_visible: bool = False
    """Whether any fence of device scope does that for non-private accesses to buffers."""
    swizzled_away: set[Operand] = field(default_factory=set)
    """In code that is to be profiled: the results of loads that the source does not ask for."""
    _keys: Iterator[int] = field(default_factory=lambda: count(1))

    def register(self, dtype: Dtype) -> Operand:
        return Operand(dtype, next(self._keys))


def bodies(node: Node) -> tuple[list[Node], ...]:
    if isinstance(node, If):
        return node.then, node.otherwise
    return (node.body,) if isinstance(node, LabeledBlock | Loop) else ()


def walk(body: Sequence[Node]) -> Iterator[Node]:
    """Every node, in the order of the text."""
    pending = list(reversed(body))
    while pending:
        node = pending.pop()
        yield node
        for inner in reversed(bodies(node)):
            pending += reversed(inner)


def blocks_in(body: Sequence[Node]) -> Iterator[BasicBlock]:
    return (node for node in walk(body) if isinstance(node, BasicBlock))


def steps_in(body: Sequence[Node]) -> Iterator[Step]:
    for block in blocks_in(body):
        yield from block.steps


def assigned_in(body: Sequence[Node]) -> set[int]:
    return {result.key for step in steps_in(body) for result in step.results}


def assigned_once(body: Sequence[Node]) -> set[int]:
    assignments = Counter(result.key for step in steps_in(body) for result in step.results)
    return {key for key, times in assignments.items() if times == 1}


def jumps_to(target: LabeledBlock) -> bool:
    return any(isinstance(node, Jump) and node.target is target for node in walk(target.body))


def escapes(body: Sequence[Node]) -> bool:
    """Whether an invocation may leave by a jump."""
    nodes = list(walk(body))
    blocks = {node for node in nodes if isinstance(node, LabeledBlock)}
    return any(isinstance(node, Jump) and node.target not in blocks for node in nodes)
