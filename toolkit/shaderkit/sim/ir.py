"""A kernel as a tree of control flow over steps on scalars, with every call inlined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from shaderkit.sim.faults import Line
from shaderkit.sim.values import Dtype, Value

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine


@dataclass(slots=True, eq=False)
class Scalar:
    """A register, or with a `key` of 0 the constant `value`."""

    dtype: Dtype
    key: int = 0
    value: Value = None


def constant(dtype: Dtype, value: Any) -> Scalar:
    return Scalar(dtype, value=dtype.type(value))


class Effect:
    """An action that needs more than its operands: memory, or other invocations."""

    removable = False
    """Whether it may be left out when nothing uses its results."""
    steady = False
    """Whether it gives the same scalars throughout a launch."""
    weight = 1.0
    """Its cost, in loads of one scalar."""

    def link(self, machine: Machine) -> Callable[..., Any]:
        """A function of the cohort and the operands that returns a sequence of results."""
        raise NotImplementedError

    def narrowed(self, used: Sequence[bool]) -> Effect | None:
        """An effect that gives the used results alone, where that makes a difference."""
        return None


def copy(value: Value) -> Value:
    return value


@dataclass(slots=True, eq=False)
class Step:
    """A plain function is pure and has one result."""

    results: Sequence[Scalar]
    action: Callable[..., Value] | Effect
    operands: Sequence[Scalar]

    @property
    def pure(self) -> bool:
        return not isinstance(self.action, Effect) or self.action.steady

    @property
    def removable(self) -> bool:
        return not isinstance(self.action, Effect) or self.action.steady or self.action.removable


@dataclass(eq=False)
class Code:
    steps: list[Step] = field(default_factory=list)
    instructions: int = 0
    """How many SPIR-V instructions it stands for."""
    live: frozenset[int] = frozenset()
    """The registers that are read after it."""


@dataclass(eq=False)
class If:
    """Once tidied, at least one arm is not empty."""

    condition: Scalar
    then: list[Node]
    otherwise: list[Node]
    live: frozenset[int] = frozenset()
    choice: If | Block | None = None
    """Itself or a block around it, if that only chooses values; see `choices`."""
    is_choice: bool = False


@dataclass(eq=False)
class Block:
    """Invocations that jump to it wait at its end for the others."""

    body: list[Node] = field(default_factory=list)
    live: frozenset[int] = frozenset()
    is_choice: bool = False


@dataclass(eq=False)
class Loop:
    """Repeats until every invocation has jumped out."""

    body: list[Node]
    location: Line | None
    live: frozenset[int] = frozenset()
    """The registers that are read after the start of a trip."""


@dataclass(eq=False)
class Jump:
    target: Block | None
    """`None` ends the invocation."""


Node = Code | If | Block | Loop | Jump


def bodies(node: Node) -> tuple[list[Node], ...]:
    if isinstance(node, If):
        return node.then, node.otherwise
    return (node.body,) if isinstance(node, Block | Loop) else ()


def walk(body: Sequence[Node]) -> Iterator[Node]:
    """Every node, in the order of the text."""
    pending = list(reversed(body))
    while pending:
        node = pending.pop()
        yield node
        for inner in reversed(bodies(node)):
            pending += reversed(inner)


def steps_in(body: Sequence[Node]) -> Iterator[Step]:
    for node in walk(body):
        if isinstance(node, Code):
            yield from node.steps


def assigned_in(body: Sequence[Node]) -> set[int]:
    return {result.key for step in steps_in(body) for result in step.results}


def escapes(body: Sequence[Node]) -> bool:
    """Whether an invocation may leave by a jump."""
    nodes = list(walk(body))
    blocks = {node for node in nodes if isinstance(node, Block)}
    return any(isinstance(node, Jump) and node.target not in blocks for node in nodes)
