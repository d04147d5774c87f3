"""The accesses that ran, each with the lines that decide its index and whether it runs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from shaderkit.model.trace import AccessSite, SourcePlace
from shaderkit.sim.exec.memory import Region
from shaderkit.sim.ir.nodes import Step
from shaderkit.sim.ir.operations import MemoryOperation
from shaderkit.sim.observe.trace.flow import FlowGraph, is_site
from shaderkit.sim.observe.trace.records import choices_of, place_of
from shaderkit.sim.observe.trace.slicing import Slice


def access_sites(graph: FlowGraph, cut: Slice, buffers: Sequence[Region]) -> tuple[AccessSite, ...]:
    """In the order in which they first ran. Like accesses of a line to one variable are one."""
    in_slice = {hit.record.node for hit in cut.hits}
    groups: dict[tuple[SourcePlace, str, bool, int], list[Step]] = defaultdict(list)
    for step in filter(is_site, graph.steps):
        op, place = step.op, place_of(step.line)
        assert place
        if isinstance(op, MemoryOperation):
            groups[place, _name(op), op.writes, op.access.dtype.itemsize].append(step)
        else:
            groups[place, "another invocation's value", False, 0].append(step)
    numbers = {step: number for number, steps in enumerate(groups.values()) for step in steps}
    sites = []
    for (place, name, writes, width), steps in groups.items():
        needed = [step for step in steps if step in in_slice]
        told, reads = needed or steps, {}
        for memory, region in enumerate(buffers):
            if parts := [part for step in needed for part in cut.reads.get((step, region), ())]:
                starts = np.unique(np.concatenate(parts))
                reads[memory] = starts[cut.memory[region][starts]]
        roles = {region.role for step in steps for region in graph.regions(step, writing=False)}
        onward = graph.onward(told) if roles & {"input", "state"} else ()
        site = AccessSite(
            place,
            name,
            writes,
            bool(needed),
            graph.lines_behind(graph.makers(index for step in told for index in choices_of(step))),
            graph.lines_behind(dict.fromkeys(each for step in told for each in graph.guards(step))),
            tuple(dict.fromkeys(numbers[step] for step in onward if step in numbers)),
            reads,
            width,
        )
        sites.append(site)
    return tuple(sites)


def _name(op: MemoryOperation) -> str:
    """A compiler makes variables of its own, to index a vector or to pass an argument."""
    return op.access.name if op.access.name[:1].isidentifier() else "a temporary"
