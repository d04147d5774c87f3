"""The accesses in a slice, each with the lines that decide its index and whether it runs."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from shaderkit.model.trace import AccessSite, SourcePlace
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.subgroups import SHUFFLES
from shaderkit.sim.ir.nodes import If, Operand, Step
from shaderkit.sim.ir.operations import MemoryOperation, SubgroupOperation
from shaderkit.sim.observe.trace.records import BatchTrace, choices_of, place_of
from shaderkit.sim.observe.trace.slicing import Slice

_MOST_LINES = 12


class AccessSites:
    def __init__(self, cut: Slice, buffers: Sequence[Region]) -> None:
        self._cut, self._buffers = cut, buffers
        self._batch_of: dict[Step | If, BatchTrace] = {
            hit.record.node: hit.batch for hit in reversed(cut.hits)
        }
        steps = [node for node in self._batch_of if isinstance(node, Step)]
        self._makers: dict[Operand, list[Step]] = defaultdict(list)
        self._users: dict[object, list[Step]] = defaultdict(list)
        """Of each register and region."""
        for step in steps:
            for result in step.results:
                self._makers[result].append(step)
            for source in (*step.operands, *self._regions(step, writing=False)):
                self._users[source].append(step)
        self._sites = {step: n for n, step in enumerate(filter(_is_site, steps))}

    def all(self) -> tuple[AccessSite, ...]:
        """In the order in which they first ran."""
        return tuple(map(self._site, self._sites))

    def _regions(self, step: Step, writing: bool) -> list[Region]:
        op = step.op
        if isinstance(op, MemoryOperation) and (op.writes if writing else op.reads):
            return self._batch_of[step].regions[op.access.variable]
        return []

    def _site(self, step: Step) -> AccessSite:
        op, place = step.op, place_of(step.line)
        assert place
        name, writes, width = "another invocation's value", False, 0
        if isinstance(op, MemoryOperation):
            name, writes, width = op.access.name, op.writes, op.access.dtype.itemsize
        reads = {}
        for number, region in enumerate(self._buffers):
            if (step, region) in self._cut.reads:
                starts = np.unique(np.concatenate(self._cut.reads[step, region]))
                reads[number] = starts[self._cut.memory[region][starts]]
        guards = self._batch_of[step].dependence.guards[step]
        return AccessSite(
            place,
            name,
            writes,
            self._lines(maker for index in choices_of(step) for maker in self._makers[index]),
            self._lines(guard for guard in guards if guard in self._batch_of),
            tuple(self._route(step)) if any(map(len, reads.values())) else (),
            reads,
            width,
        )

    def _lines(self, starts: Iterable[Step | If]) -> tuple[SourcePlace, ...]:
        """Of those and of what they are computed from, breadth first."""
        pending = deque(starts)
        seen, lines = set(pending), dict[SourcePlace, None]()
        while pending and len(lines) < _MOST_LINES:
            node = pending.popleft()
            sources: list[Step | If] = []
            for operand in [node.condition] if isinstance(node, If) else node.operands:
                sources += self._makers[operand]
            if isinstance(node, If):
                guards = self._batch_of[node].dependence.guards[node]
                sources += [guard for guard in guards if guard in self._batch_of]
            if _computes(node) and (place := place_of(node.line)):
                lines[place] = None
            for source in (each for each in sources if each not in seen):
                seen.add(source)
                is_near = source.line == node.line or not _computes(source)
                pending.appendleft(source) if is_near else pending.append(source)
        return tuple(lines)

    def _route(self, start: Step) -> Iterator[int]:
        pending, seen = deque([start]), {start}
        while pending:
            step = pending.popleft()
            if step is not start and step in self._sites:
                yield self._sites[step]
            for target in (*step.results, *self._regions(step, writing=True)):
                fresh = [user for user in self._users[target] if user not in seen]
                seen.update(fresh)
                pending += fresh


def _is_site(step: Step) -> bool:
    if isinstance(step.op, MemoryOperation):
        return bool(step.line) and (bool(step.op.access.axes) or not step.pure)
    return bool(step.line) and isinstance(step.op, SubgroupOperation) and step.op.name in SHUFFLES


def _computes(node: Step | If) -> bool:
    """To copy, name or convert a value, or to fetch a built-in or a parameter, is no computing."""
    if isinstance(node, If):
        return True
    if isinstance(node.op, str):
        return node.op not in ("Copy", "Reinterpret", "Convert")
    return _is_site(node)
