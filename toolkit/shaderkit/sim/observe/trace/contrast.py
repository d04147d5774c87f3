"""What sets a wrong element's slice apart: from that of the right ones, and from what is usual."""

from collections.abc import Collection, Sequence

from shaderkit.model.trace import SourcePlace
from shaderkit.sim.exec.values import known
from shaderkit.sim.ir.nodes import If, Step
from shaderkit.sim.observe.trace.records import LaneSet, Record, lowest, place_of
from shaderkit.sim.observe.trace.slicing import Hit, Slice


class Contrast:
    def __init__(self, wrong: Slice, right: Slice | None) -> None:
        self.wrong = wrong.hits
        self.right = right.hits if right else []
        self._lanes = [
            {id(hit.record): hit.lanes for hit in hits} for hits in (self.wrong, self.right)
        ]

    def lanes(self, record: Record) -> tuple[LaneSet, LaneSet]:
        """The invocations of it that the wrong element needs, and those that right ones do."""
        wrong, right = (lanes.get(id(record), 0) for lanes in self._lanes)
        return wrong, right

    def lines(
        self, steps: Collection[Step]
    ) -> tuple[frozenset[SourcePlace], frozenset[SourcePlace]]:
        """`Trace.vouched` and `Trace.peculiar`, by these steps."""
        shared: set[Step | If] = {hit.record.node for hit in self.right}
        seen, own, peculiar = set(), set(), set()
        for _, record, lanes, _ in self.wrong if self.right else ():
            if record.node in steps and (place := place_of(record.node.line)):
                seen.add(place)
                if lanes & ~self.lanes(record)[1]:
                    own.add(place)
                if record.node not in shared:
                    peculiar.add(place)
        return frozenset(seen - own), frozenset(peculiar)


def underflows(hits: Sequence[Hit]) -> dict[SourcePlace, str]:
    found = {}
    for _, record, lanes, _ in hits:
        step = record.node
        if isinstance(step, Step) and step.op == "ISub" and step.line:
            x, y = map(known, record.operands)
            if x.dtype.kind == "u" and (below := lanes & record.where(x < y)):
                terms = (str(record.of(each, lowest(below))) for each in (x, y))
                found[step.line.file, step.line.line] = " - ".join(terms)
    return found
