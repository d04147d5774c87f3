"""Recorded values, as one invocation's source would spell them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shaderkit.sim.exec.values import LaneData
from shaderkit.sim.ir.nodes import If, Step
from shaderkit.sim.ir.operations import MemoryOperation, Named, SubgroupOperation
from shaderkit.sim.observe.trace.records import Record

_FORMULAS = {
    "FAdd": "{} + {}",
    "FSub": "{} - {}",
    "FMul": "{} * {}",
    "FDiv": "{} / {}",
    "FMod": "{} % {}",
    "FRem": "{} % {}",
    "MultiplyAdd": "{} * {} + {}",
    "MultiplySubtract": "{} * {} - {}",
    "SubtractProduct": "{2} - {0} * {1}",
    "QuantizeToF16": "float16({})",
}
_MOST_ELEMENTS = 4
_CONVERSION = re.compile(r"%(?:%|([-+ #0]*\d*(?:\.\d+)?)(?:v([2-4]))?[hl]*([diouxXaAeEfFgG])l?)")


class NamedValue(NamedTuple):
    variable: str
    spelled: str
    """With its indices and fields."""
    value: str


def number(value: LaneData) -> str:
    if value.ndim:  # an invocation's share of a cooperative matrix
        shown = [number(each) for each in value.flat[:_MOST_ELEMENTS]]
        return f"[{', '.join(shown)}{', …' * (value.size > _MOST_ELEMENTS)}]"
    return f"{value:.7g}" if value.dtype.kind == "f" else str(value).lower()


def formula(record: Record, lane: int) -> str:
    step = record.node
    assert isinstance(step, Step)
    operands = [number(record.of(each, lane)) for each in record.operands]
    if isinstance(step.op, str):
        name = step.results[0].dtype.name if step.op == "Convert" else step.op.lower()
        template = _FORMULAS.get(step.op, f"{name}({', '.join(['{}'] * len(operands))})")
        text = template.format(*operands)
    else:
        text = "a subgroup's sum" if isinstance(step.op, SubgroupOperation) else "a matrix product"
    return f"{text} = {number(record.of(record.results[0], lane))}"


def named_values(
    record: Record, lane: int, parts: Sequence[int] | None = None
) -> Iterator[NamedValue]:
    """What it assigned, loaded or stored; of an access, only these `parts` if they are given."""
    step = record.node
    if isinstance(step, If):
        return
    if isinstance(op := step.op, Named):
        yield NamedValue(op.name, op.name + op.path, number(record.of(record.results[0], lane)))
    elif isinstance(op, MemoryOperation):
        access = op.access
        values = record.operands[-len(access.offsets) :] if op.writes else record.results
        for part in range(len(values)) if parts is None else parts:
            spelled = _element(record, op, part, lane)
            yield NamedValue(access.name, spelled, number(record.of(values[part], lane)))


def _element(record: Record, op: MemoryOperation, part: int, lane: int) -> str:
    access = op.access
    for touch in record.touches if access.axes else ():
        if (flags := touch.indices == lane).any():
            return touch.bound.element(part, touch.at, flags)
    if access.axes:
        indices = (record.of(each, lane) for each in record.operands)
        return access.variable.spell(access.path.format(*indices)) + " (out of bounds)"
    path = access.variable.type.path_to(access.offsets[part], access.dtype.itemsize)
    return access.variable.spell(path)


def formatted(template: str, values: Sequence[LaneData]) -> str:
    """By the rules of GL_EXT_debug_printf. `values` are scalars, a vector's one after another."""
    pending = iter(values)

    def converted(flags: str, kind: str) -> str:
        if (value := next(pending, None)) is None:
            return "(missing)"
        if kind in "aA":
            return float(value).hex()
        if kind in "eEfFgG":
            return f"%{flags}{kind}" % float(value)
        bits = np.asarray(value).view(f"{'i' if kind in 'di' else 'u'}{value.dtype.itemsize}")
        return f"%{flags}{kind}" % int(bits)

    def replaced(match: re.Match[str]) -> str:
        flags, width, kind = match.groups()
        return ", ".join(converted(flags, kind) for _ in range(int(width or 1))) if kind else "%"

    return _CONVERSION.sub(replaced, template).rstrip("\n")
