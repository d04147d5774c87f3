"""Folds a slice into its source lines, each with one invocation's first and last values."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from shaderkit.model.result import StoryLine
from shaderkit.model.trace import SourcePlace
from shaderkit.sim.ir.nodes import COPY, If, Step
from shaderkit.sim.ir.operations import Atomic, Load, Store, SubgroupOperation
from shaderkit.sim.observe.trace.records import BatchTrace, lowest, place_of
from shaderkit.sim.observe.trace.slicing import Hit, Slice
from shaderkit.sim.observe.trace.spelling import named_values, number

_MOST_VALUES = 6


def story_of(cut: Slice) -> Iterator[StoryLine]:
    """In the order in which the lines first ran."""
    hits = cut.hits
    by_line: dict[tuple[int, SourcePlace], list[Hit]] = {}
    for hit in reversed(hits):
        if place := place_of(hit.record.node.line):
            by_line.setdefault((hit.batch.launch, place), []).append(hit)
    teller = lowest(cut.bystanders(hits[0].batch) or hits[0].lanes) if hits else 0
    for (_, place), on_line in by_line.items():
        yield _folded(place, on_line, teller)


def _folded(place: SourcePlace, hits: list[Hit], teller: int) -> StoryLine:
    """Tells of the invocation that stored the element, wherever that took part."""
    lanes: dict[BatchTrace, int] = defaultdict(int)
    for hit in hits:
        lanes[hit.batch] |= hit.lanes
    batch = hits[-1].batch
    lane = teller if lanes[batch] >> teller & 1 else lowest(hits[-1].lanes)
    own = [hit for hit in hits if hit.batch is batch and hit.lanes >> lane & 1]
    nodes = [hit.record.node for hit in own]
    times = max(Counter(nodes).values())
    latest = {hit.record.node: number for number, hit in enumerate(own)}
    values = _values([own[number] for number in sorted(latest.values())], lane)
    first_values = _values(own[: nodes.index(nodes[-1]) + 1], lane) if times > 1 else values
    return StoryLine(
        batch.entry,
        *place,
        batch.name(lane),
        values,
        times,
        first_values if first_values != values or _varies(own, lane) else (),
        sum(each.bit_count() for each in lanes.values()),
    )


def _varies(hits: list[Hit], lane: int) -> bool:
    """Whether any trip shows other values than the first did."""
    first: dict[Step | If, tuple[str, ...]] = {}
    for hit in hits:
        values = _values([hit], lane)
        if first.setdefault(hit.record.node, values) != values:
            return True
    return False


def _values(hits: list[Hit], lane: int) -> tuple[str, ...]:
    named: dict[str, str] = {}
    loaded: dict[str, str] = {}
    outcome = None
    for hit in hits:
        record, node = hit.record, hit.record.node
        parts = [part for part, lanes in enumerate(hit.parts) if lanes >> lane & 1]
        for _, spelled, value in named_values(record, lane, parts):
            op = node.op if isinstance(node, Step) else None
            if isinstance(op, Load):
                loaded[spelled] = value
            elif isinstance(op, Store) and spelled in loaded:
                value += f" (was {loaded[spelled]})"
            is_update = isinstance(op, Atomic) and op.writes
            named[spelled] = f"{spelled} {'is given' if is_update else '='} {value}"
            outcome = None
        if isinstance(node, If):
            outcome = f"the condition is {number(record.of(record.operands[0], lane))}"
        elif node.op != COPY and isinstance(node.op, str | SubgroupOperation):
            outcome = f"gives {number(record.of(record.results[0], lane))}"
    texts = [*named.values(), *filter(None, [outcome])]
    if len(texts) > _MOST_VALUES:
        texts[_MOST_VALUES // 2 : -_MOST_VALUES // 2] = ["…"]
    return tuple(texts)
