"""What a trace holds. A set of invocations is an integer, with a bit for each of the batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shaderkit.model.trace import SourcePlace
from shaderkit.sim.exec.access import BoundAccess
from shaderkit.sim.exec.geometry import Geometry
from shaderkit.sim.exec.memory import Position, Region
from shaderkit.sim.exec.subgroups import SHUFFLES
from shaderkit.sim.exec.values import Flags, Indices, LaneData, known, spread, take
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.matrices import MatrixAccess
from shaderkit.sim.ir.nodes import If, Operand, Shader, Step
from shaderkit.sim.ir.operations import MemoryOperation, SubgroupOperation
from shaderkit.sim.ir.types import Variable
from shaderkit.sim.passes.control_dependence import ControlDependence

LaneSet = int


def lane_set(indices: Indices) -> LaneSet:
    flags = np.zeros(int(indices.max(initial=0)) + 1, np.bool_)
    flags[indices] = True
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def among(lanes: LaneSet, indices: Indices) -> Flags:
    size = max(lanes.bit_length(), int(indices[-1]) + 1)
    data = np.frombuffer(lanes.to_bytes(-(-size // 8), "little"), np.uint8)
    return np.unpackbits(data, bitorder="little").view(np.bool_)[indices]


def lowest(lanes: LaneSet) -> int:
    return (lanes & -lanes).bit_length() - 1


def place_of(line: Line | None) -> SourcePlace | None:
    return (line.file, line.line) if line else None


def choices_of(node: Step | If) -> Sequence[Operand]:
    """The operands that pick something: a way, a place, a lane, a value or a field of bits."""
    if isinstance(node, If):
        return [node.condition]
    op, operands = node.op, node.operands
    if isinstance(op, MatrixAccess):  # its stride too
        return operands[: len(operands) - len(op.access.offsets) * op.writes]
    if isinstance(op, MemoryOperation):
        return operands[: len(op.access.axes)]
    if op == "Select":
        return operands[:1]
    if isinstance(op, SubgroupOperation):
        return operands[1:] if op.name in SHUFFLES else ()
    return operands[1:] if isinstance(op, str) and op.startswith(("Shift", "BitField")) else ()


class Touch(NamedTuple):
    """One access. A step may make several, for invocations that go to different buffers."""

    bound: BoundAccess
    indices: Indices
    at: Position

    def starts(self, part: int) -> Indices:
        """The byte of the region at which each invocation's scalar starts."""
        at = np.arange(self.at.start, self.at.stop) if type(self.at) is slice else self.at
        size = self.bound.access.dtype.itemsize
        return np.asarray(spread(at, len(self.indices)) * size + self.bound.starts[part])

    def bytes(self, part: int) -> Indices:
        """A row for each invocation."""
        return self.starts(part)[:, None] + np.arange(self.bound.access.dtype.itemsize)


class Record(NamedTuple):
    node: Step | If
    lanes: LaneSet
    indices: Indices
    operands: Sequence[LaneData]
    results: Sequence[LaneData] = ()
    touches: Sequence[Touch] = ()

    def of(self, value: LaneData, lane: int) -> LaneData:
        """One invocation's share of an operand or a result."""
        return take(known(value), int(self.indices.searchsorted(lane)))

    def where(self, flags: LaneData) -> LaneSet:
        """For a matrix, the invocations in which any element has its flag set."""
        if not flags.ndim:
            return self.lanes if flags else 0
        return lane_set(self.indices[flags if flags.ndim == 1 else flags.any(axis=0)])


@dataclass(eq=False)
class BatchTrace:
    launch: int
    entry: str
    shader: Shader
    geometry: Geometry
    first_invocation: int
    dependence: ControlDependence
    regions: dict[Variable, list[Region]]
    records: list[Record] = field(default_factory=list)

    def name(self, lane: int) -> str:
        return self.geometry.name(self.first_invocation + lane)
