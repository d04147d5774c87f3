"""How values flow between the steps that ran, whichever invocation ran them."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from shaderkit.model.trace import SourcePlace
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.exec.subgroups import SHUFFLES
from shaderkit.sim.ir.nodes import If, Operand, Step
from shaderkit.sim.ir.operations import MemoryOperation, SubgroupOperation
from shaderkit.sim.observe.trace.records import BatchTrace, Record, choices_of, place_of

_MOST_LINES = 12
_ROUTING = {*SHUFFLES, "InclusiveScan", "ExclusiveScan"}


class FlowGraph:
    def __init__(self, batches: Sequence[BatchTrace]) -> None:
        self.first: dict[Step | If, Record] = {}
        """In the order in which they first ran."""
        self.last: dict[Step | If, Record] = {}
        self._batch_of: dict[Step | If, BatchTrace] = {}
        self._starts: dict[Step | If, int] = {}
        self._ends: dict[Step | If, int] = {}
        for time, (batch, record) in enumerate((b, r) for b in batches for r in b.records):
            node = record.node
            if node not in self.first:
                self.first[node], self._batch_of[node], self._starts[node] = record, batch, time
            self.last[node], self._ends[node] = record, time
        self.steps = [node for node in self.first if isinstance(node, Step)]
        self._makers: dict[Operand, list[Step]] = defaultdict(list)
        self._users: dict[Operand | Region, list[Step]] = defaultdict(list)
        for step in self.steps:
            for result in step.results:
                self._makers[result].append(step)
            for operand in step.operands:
                self._users[operand].append(step)
            for region in self.regions(step, writing=False):
                self._users[region].append(step)

    def regions(self, step: Step, writing: bool) -> list[Region]:
        op = step.op
        if isinstance(op, MemoryOperation) and (op.writes if writing else op.reads):
            return self._batch_of[step].regions[op.access.variable]
        return []

    def makers(self, operands: Iterable[Operand]) -> list[Step]:
        return [step for operand in operands for step in self._makers[operand]]

    def guards(self, node: Step | If) -> list[If]:
        return [each for each in self._batch_of[node].dependence.guards[node] if each in self.first]

    @cached_property
    def deciding(self) -> set[Step]:
        """The steps on integers that an index or a condition is computed by."""
        found: set[Step] = set()
        pending = [operand for node in self.first for operand in choices_of(node)]
        while pending:
            if (operand := pending.pop()).dtype.kind in "biu":
                fresh = [step for step in self._makers[operand] if step not in found]
                found.update(fresh)
                pending += (operand for step in fresh for operand in step.operands)
        return found

    def lines_behind(self, starts: Iterable[Step | If]) -> tuple[SourcePlace, ...]:
        """Of those and of what they are computed from, breadth first."""
        pending = deque(starts)
        seen, lines = set(pending), dict[SourcePlace, None]()
        while pending and len(lines) < _MOST_LINES:
            node = pending.popleft()
            if isinstance(node, If):
                sources: list[Step | If] = [*self.makers([node.condition]), *self.guards(node)]
            else:
                sources = [*self.makers(node.operands)]
            if _computes(node) and (place := place_of(node.line)):
                lines[place] = None
            for source in (each for each in sources if each not in seen):
                seen.add(source)
                is_near = source.line == node.line or not _computes(source)
                pending.appendleft(source) if is_near else pending.append(source)
        return tuple(lines)

    def onward(self, starts: Sequence[Step]) -> Iterator[Step]:
        """The steps that their results may go through, breadth first."""
        pending, seen = deque(starts), set(starts)
        while pending:
            step = pending.popleft()
            targets: list[Operand | Region] = [*step.results, *self.regions(step, writing=True)]
            for user in (each for target in targets for each in self._users[target]):
                if user not in seen and self._ends[user] > self._starts[step]:
                    seen.add(user)
                    pending.append(user)
                    yield user


def is_site(step: Step) -> bool:
    if isinstance(step.op, MemoryOperation):
        return bool(step.line) and (bool(step.op.access.axes) or not step.pure)
    return bool(step.line) and isinstance(step.op, SubgroupOperation) and step.op.name in _ROUTING


def _computes(node: Step | If) -> bool:
    """To copy, name or convert a value, or to fetch a built-in or a parameter, is no computing."""
    if isinstance(node, If):
        return True
    if isinstance(node.op, str):
        return node.op not in ("Copy", "Reinterpret", "Convert")
    return is_site(node)
