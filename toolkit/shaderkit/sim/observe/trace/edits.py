"""The small changes to a run's indices and conditions that are worth a trial."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shaderkit.model.trace import Operator, TrialEdit
from shaderkit.sim.exec.alu import FUNCTIONS
from shaderkit.sim.exec.values import LaneData, known, spread
from shaderkit.sim.ir.nodes import Operand, Step
from shaderkit.sim.observe.trace.contrast import Contrast
from shaderkit.sim.observe.trace.editing import operators_of, parameters_of
from shaderkit.sim.observe.trace.flow import FlowGraph
from shaderkit.sim.observe.trace.records import BatchTrace, Record, among

_ORDERS = {"LessThan": "<", "LessThanEqual": "<=", "GreaterThan": ">", "GreaterThanEqual": ">="}
_SIGNS = {
    **{kind + name: sign for kind in "US" for name, sign in _ORDERS.items()},
    **{kind + name: name.lower() for kind in "US" for name in ("Min", "Max")},
    "IAdd": "+",
    "ISub": "-",
    "IMul": "*",
    "UDiv": "/",
    "SDiv": "/",
    "UMod": "%",
    "SRem": "%",
    "SMod": "%",
    "IEqual": "==",
    "INotEqual": "!=",
    "BitwiseAnd": "&",
    "BitwiseOr": "|",
    "BitwiseXor": "^",
    "LogicalAnd": "&&",
    "LogicalOr": "||",
    "ShiftLeftLogical": "<<",
    "ShiftRightLogical": ">>",
}
_CONFUSED = [
    *((k + way, f"{k}{way}Equal") for k in "US" for way in ("LessThan", "GreaterThan")),
    *((f"{kind}Min", f"{kind}Max") for kind in "US"),
    *(("IAdd", "ISub"), ("IAdd", "IMul"), ("UDiv", "UMod"), ("SDiv", "SRem"), ("SDiv", "SMod")),
    *(("BitwiseAnd", "BitwiseOr"), ("BitwiseAnd", "BitwiseXor"), ("LogicalAnd", "LogicalOr")),
    *(("IEqual", "INotEqual"), ("ShiftLeftLogical", "ShiftRightLogical")),
]
_WEIGHTS = {
    ("IMul", "IAdd"): 0.1,
    ("IAdd", "ISub"): 0.5,
    ("IAdd", "IMul"): 0.7,
    ("ISub", "IAdd"): 2,
}
_OTHER_PARAMETER, _UNLIKELY = 0.25, 0.1
_OUTSIDE_THE_SLICE, _UPSETS_RIGHT_ONES, _PECULIAR, _UNDERFLOWS = 0.3, 0.4, 2, 5


class _Change(NamedTuple):
    becomes: str
    operand: tuple[int, int | str] | None
    text: str
    weight: float


class TrialEdits:
    def __init__(self, batches: Sequence[BatchTrace], graph: FlowGraph, contrast: Contrast) -> None:
        self._contrast = contrast
        self._graph = graph
        self._in_slice = {hit.record.node: hit.record for hit in contrast.wrong}
        self._last_in_slice = {hit.record.node: hit.record for hit in reversed(contrast.wrong)}
        self._shaders = dict.fromkeys(batch.shader for batch in batches)
        self._names: dict[Operand, str] = {}
        self._parameters: dict[str, int] = {}
        for shader in self._shaders:
            for register, (name, load) in parameters_of(shader).items():
                if record := graph.first.get(load):
                    self._names[register] = name
                    self._parameters[name] = int(
                        known(record.results[load.results.index(register)])
                    )

    def all(self) -> tuple[TrialEdit, ...]:
        copies = defaultdict[Operator, list[Step]](list)
        for shader in self._shaders:
            for operator, steps in operators_of(shader).items():
                copies[operator] += (step for step in steps if step in self._graph.first)
        return tuple(
            edit
            for operator, steps in copies.items()
            if operator.name in _SIGNS and not self._graph.deciding.isdisjoint(steps)
            for edit in self._edits(operator, steps)
        )

    def _edits(self, operator: Operator, steps: list[Step]) -> Iterator[TrialEdit]:
        """Less those that change no value that was seen, or that take one below zero."""
        tables = self._in_slice, self._last_in_slice, self._graph.first, self._graph.last
        records = {id(t[step]): t[step] for t in tables for step in steps if step in t}.values()
        if any(known(each).ndim > 1 for record in records for each in record.operands):
            return  # of a cooperative matrix
        columns = zip(*map(self._columns, records), strict=True)
        x, y, for_wrong, for_right = map(np.concatenate, columns)
        before, was_below = _result(operator.name, x, y), _is_below_zero(operator.name, x, y)
        is_peculiar = bool(self._contrast.right) and for_wrong.any() and not for_right.any()
        for change in self._changes(operator.name, steps):
            operands = [x, y]
            if change.operand:
                number, new = change.operand
                value = self._parameters[new] if isinstance(new, str) else new
                if not np.iinfo(x.dtype).min <= value <= np.iinfo(x.dtype).max:
                    continue
                operands[number] = x.dtype.type(value)
            is_below = _is_below_zero(change.becomes, *operands)
            changed = _result(change.becomes, *operands) != before
            if is_below > was_below or not changed.any():
                continue
            weight = change.weight * (_PECULIAR if is_peculiar else 1)
            weight *= 1 if changed[for_wrong].any() else _OUTSIDE_THE_SLICE
            weight *= _UPSETS_RIGHT_ONES if changed[for_right].any() else 1
            weight *= _UNDERFLOWS if is_below < was_below else 1
            yield TrialEdit(operator, *change[:3], weight)

    def _columns(self, record: Record) -> list[LaneData]:
        """For each invocation: the operands, and whether wrong and right elements need it."""
        count = len(record.indices)
        needs = [among(lanes, record.indices) for lanes in self._contrast.lanes(record)]
        return [*(spread(known(each), count) for each in record.operands), *needs]

    def _changes(self, name: str, steps: list[Step]) -> Iterator[_Change]:
        sign = _SIGNS[name]
        for other in (b for pair in _CONFUSED for a, b in (pair, pair[::-1]) if a == name):
            text = f"`{_SIGNS[other]}` in place of `{sign}`"
            yield _Change(other, None, text, _WEIGHTS.get((name, other), 1))
        for number, operand in enumerate(steps[0].operands):
            alike = [step.operands[number] for step in steps]
            if operand.dtype.kind == "b":
                continue
            if operand.value is not None and all(each.value == operand.value for each in alike):
                old = int(operand.value)
                for new in (old - 1, old + 1):
                    text = f"{new} in place of {old} as an operand of `{sign}`"
                    yield _Change(name, (number, new), text, _constant_weight(sign, old, new))
            elif len(given := set(map(self._names.get, alike))) == 1 and (own := given.pop()):
                for field in self._parameters:
                    text = f"`{field}` in place of `{own}` as an operand of `{sign}`"
                    yield _Change(name, (number, field), text, _OTHER_PARAMETER)


def _constant_weight(sign: str, old: int, new: int) -> float:
    """An offset or a bound that is off by one is small, or lies beside a rounder number."""
    if sign not in ("+", "-", *_ORDERS.values()):
        return _UNLIKELY
    if new > 2 and new % 4 == 0:
        return 2
    return 0.7 if abs(new) < abs(old) and (old < 8 or old % 8) else _UNLIKELY


def _result(name: str, x: LaneData, y: LaneData) -> LaneData:
    return FUNCTIONS[name].function(x, y)


def _is_below_zero(name: str, x: LaneData, y: LaneData) -> bool:
    return name == "ISub" and x.dtype.kind == "u" and bool((x < y).any())
