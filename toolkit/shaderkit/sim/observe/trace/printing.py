"""What a shader's own `printf`s say, and the variables that were asked for, from a trace."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby
from typing import NamedTuple

from shaderkit.model.result import Printed
from shaderkit.model.trace import SourcePlace, Watch
from shaderkit.sim.ir.lines import Line
from shaderkit.sim.ir.nodes import If, Shader, Step, steps_in
from shaderkit.sim.ir.operations import Builtin, MemoryOperation, Named, Printf
from shaderkit.sim.observe.trace.records import BatchTrace, LaneSet, Record, lowest, place_of
from shaderkit.sim.observe.trace.spelling import formatted, named_values

_MOST_PRINTED = 200
_MOST_PARTS = 16
_SWIZZLE = re.compile(r"(.+)\.([xyzw]{1,4}|[rgba]{1,4})")

_Scoped = tuple[int, str]
"""A variable: the call that it is local to, and its name."""


class _LineVisit(NamedTuple):
    """One run of a line, with the calls that it makes."""

    line: Line
    records: dict[Step | If, Record]


def _name_of(record: Record) -> str | None:
    op = record.node.op if isinstance(record.node, Step) else None
    if isinstance(op, MemoryOperation):
        return op.access.name
    return op.name if isinstance(op, Named | Builtin) else None


def _is_local(record: Record) -> bool:
    """Whether its value lasts beyond its line. Another invocation may change shared memory."""
    op = record.node.op if isinstance(record.node, Step) else None
    return not isinstance(op, MemoryOperation) or op.access.variable.space == "private" or op.pure


def _calls(line: Line | None) -> Iterator[int]:
    """From the innermost outward."""
    while line:
        yield id(line.caller)
        line = line.caller


def _places(line: Line | None) -> Iterator[SourcePlace]:
    while line:
        yield line.file, line.line
        line = line.caller


def has_printf(shader: Shader) -> bool:
    return any(isinstance(step.op, Printf) for step in steps_in(shader.body))


class Printer:
    def __init__(self, watches: Sequence[Watch]) -> None:
        self.printed: list[Printed] = []
        self.unprinted = 0
        self.names: dict[SourcePlace, set[str]] = defaultdict(set)
        """With each part that was asked for and found, or else the parts that there were."""
        self._watches = watches

    def add(self, batch: BatchTrace, lanes: LaneSet) -> None:
        """Only `lanes` print."""
        history: dict[_Scoped, list[Record]] = defaultdict(list)
        scopes: dict[int, set[str]] = defaultdict(set)
        visits: dict[SourcePlace, _LineVisit] = {}
        watched = {watch.place for watch in self._watches}
        for line, run in groupby(batch.records, lambda each: each.node.line):
            place = place_of(line)
            for ended in [each for each in visits if line and each not in _places(line)]:
                self._show(batch, visits.pop(ended), history, lanes)
            for record in run:
                if line and place in watched:
                    if place in visits and record.node in visits[place].records:
                        self._show(batch, visits.pop(place), history, lanes)  # a one-line loop
                    visits.setdefault(place, _LineVisit(line, {})).records[record.node] = record
                if (name := _name_of(record)) and _is_local(record):
                    is_builtin = isinstance(getattr(record.node, "op", None), Builtin)
                    if is_builtin and batch.shader.language not in ("slang", "hlsl"):
                        continue  # it has the author's name too
                    call = id(None) if is_builtin else next(_calls(line), id(None))
                    history[call, name].append(record)
                    scopes[call].add(name)
                elif name and place:
                    self.names[place].add(name)
                elif isinstance(record.node, Step) and isinstance(record.node.op, Printf):
                    for lane in self._turns(record.lanes & lanes):
                        values = [record.of(each, lane) for each in record.operands]
                        self._print(batch, line, lane, formatted(record.node.op.template, values))
            if place:
                self.names[place].update(*(scopes[call] for call in _calls(line)))
        for visit in visits.values():
            self._show(batch, visit, history, lanes)

    def _show(
        self,
        batch: BatchTrace,
        visit: _LineVisit,
        history: dict[_Scoped, list[Record]],
        lanes: LaneSet,
    ) -> None:
        lanes &= reduce(operator.or_, (each.lanes for each in visit.records.values()))
        for name in (watch.name for watch in self._watches if watch.place == place_of(visit.line)):
            root = name.partition("[")[0].partition(".")[0]
            here = [each for each in visit.records.values() if _name_of(each) == root]
            earlier = (history[call, root] for call in _calls(visit.line))
            if records := next(filter(None, earlier), None) or here:
                for lane in self._turns(lanes):
                    known = _latest(records, lane)
                    text = _spelled(name, known)
                    self.names[visit.line.file, visit.line.line].update([name] if text else known)
                    others = f"; these are: {_listed(list(known))}" * bool(known)
                    self._print(batch, visit.line, lane, text or f"{name} is not set{others}")

    def _turns(self, lanes: LaneSet) -> Iterator[int]:
        while lanes and len(self.printed) < _MOST_PRINTED:
            yield lowest(lanes)
            lanes &= lanes - 1
        self.unprinted += lanes.bit_count()

    def _print(self, batch: BatchTrace, line: Line | None, lane: int, text: str) -> None:
        file, number = place_of(line) or (None, None)
        self.printed.append(Printed(file, number, batch.name(lane), text))


def _latest(records: Sequence[Record], lane: int) -> dict[str, str]:
    """Of each part of a variable that has been set."""
    known: dict[str, str] = {}
    for record in records[-_MOST_PARTS * _MOST_PRINTED :]:
        if record.lanes >> lane & 1:
            known.update((each.spelled, each.value) for each in named_values(record, lane))
            if isinstance(record.node, Step) and isinstance(op := record.node.op, Builtin):
                axis = f"[{op.axis}]" * op.name.endswith("Id")
                known[op.name + axis] = str(record.of(record.results[0], lane))
    return known


def _spelled(name: str, known: dict[str, str]) -> str:
    """The parts that the name stands for, with their values."""
    starts = f"{name}[", f"{name}.", f"{name} "
    asked = {each: each for each in known if each == name or each.startswith(starts)}
    if not asked and (swizzle := _SWIZZLE.fullmatch(name)):
        vector, letters = swizzle.groups()
        asked = {f"{vector}.{c}": f"{vector}[{'xyzwrgba'.index(c) % 4}]" for c in letters}
    return _listed([f"{said} = {known[part]}" for said, part in asked.items() if part in known])


def _listed(texts: list[str]) -> str:
    more = f", and {len(texts) - _MOST_PARTS} more" * (len(texts) > _MOST_PARTS)
    return ", ".join(texts[:_MOST_PARTS]) + more
