"""A sentence on what a line spends most on, and what to try."""

from collections import Counter

from shaderkit.model.counts import (
    BANK_BYTES,
    BANKS,
    LANES,
    SECTOR_BYTES,
    AccessCounts,
    AccessPattern,
    LineCounts,
)
from shaderkit.profiling.costs import WASTE, Cause, access_costs, costs_of

_WORTH_MENTION = 0.1
"""Of a line's cost. Idle lanes need more, since any ragged edge has some."""
_IDLE_WORTH_MENTION = 0.3
_WIDEST_LOAD = 16


def main_cause(counts: LineCounts) -> Cause:
    """Waste comes first, since that is what can be saved."""
    costs = costs_of(counts)
    shares = dict.fromkeys(WASTE, _WORTH_MENTION) | {"idle lanes": _IDLE_WORTH_MENTION}
    waste = [cause for cause in WASTE if costs[cause] > shares[cause] * costs.total()]
    needed = [cause for cause in costs if cause not in WASTE]
    return max(waste or needed or ["operations"], key=costs.__getitem__)


def advice(counts: LineCounts, cause: Cause, workgroup_size: int) -> str:
    if cause == "operations":
        each = counts.operations / counts.executions
        return (
            f"Arithmetic, {each:,.{0 if each >= 10 else 1}f} operations each time: "
            "run it less often, or move out what does not change."
        )
    if cause == "matrix products":
        return "Matrix products: the larger their share, the less else is in their way."
    if cause == "idle lanes":
        return _idle_lanes(counts, workgroup_size)
    if cause == "barriers":
        return (
            "The whole workgroup waits here: do more work between barriers, "
            "or exchange values by subgroup operations."
        )
    access = max(counts.accesses, key=lambda each: access_costs(each)[cause])
    if cause == "atomic turns":
        return (
            f"{access.atomic_turns / access.atomics:.3g} lanes take turns at one address of "
            f"`{access.variable}`: combine their values first, or spread them over copies."
        )
    if access.worst and cause in WASTE:
        explain = _bank_conflicts if cause == "bank conflicts" else _wasted_sectors
        return explain(access, access.worst)
    return _traffic(access)


def _idle_lanes(counts: LineCounts, workgroup_size: int) -> str:
    idle = counts.idle_operations / counts.operations
    if workgroup_size / (workgroup_size + -workgroup_size % LANES) < 1 - idle / 2:
        remedy = f"make the workgroup's size, {workgroup_size}, a multiple of {LANES}"
    else:
        remedy = "share the work among all lanes, or let whole subgroups take the same path"
    return f"{idle:.0%} of the lanes are idle: {remedy}."


def _subject(access: AccessCounts) -> str:
    return f"{'Writes to' if access.writes else 'Reads of'} `{access.variable}`"


def _bank_conflicts(access: AccessCounts, pattern: AccessPattern) -> str:
    subject = _subject(access)
    if pattern.stride is None:
        return (
            f"{subject} are scattered, and meet in the same banks: "
            "give neighbouring lanes neighbouring words, or each lane its own copy of a table."
        )
    remedy = "give neighbouring lanes neighbouring words, with an array for each member or column"
    if pattern.stride > _WIDEST_LOAD and (pad := _padding(access, pattern, pattern.stride)):
        remedy = f"pad that stride to {pattern.stride + pad} bytes, or swizzle the index"
    return f"{subject} lie {pattern.stride} bytes apart, and meet in the same banks: {remedy}."


def _padding(access: AccessCounts, pattern: AccessPattern, stride: int) -> int:
    """The fewest bytes, in whole elements, that take the conflicts to their least."""

    def passes(pad: int) -> int:
        starts = range(0, pattern.runs * (stride + pad), stride + pad)
        words = {(at + byte) // BANK_BYTES for at in starts for byte in range(pattern.run_bytes)}
        return max(Counter(word % BANKS for word in words).values())

    element = max(access.element_bytes, min(access.lane_bytes or _WIDEST_LOAD, _WIDEST_LOAD))
    return min(range(0, BANKS * BANK_BYTES, element), key=passes)


def _wasted_sectors(access: AccessCounts, pattern: AccessPattern) -> str:
    subject, size = _subject(access), pattern.run_bytes
    if pattern.runs == 1 or size >= SECTOR_BYTES:
        return (
            f"{subject} start part way into a sector: "
            f"pad rows and offsets to multiples of {SECTOR_BYTES} bytes."
        )
    if pattern.stride is None:
        return (
            f"{subject} are scattered in pieces of {size} bytes: "
            "give neighbouring lanes neighbouring elements, so that they fill whole sectors."
        )
    if pattern.stride <= SECTOR_BYTES:
        remedy = (
            "move the bytes between with them, as one vector, or give each member its own array"
        )
    else:
        remedy = "give neighbouring lanes neighbouring elements, if need be through a tile"
    return f"{subject} take {size} bytes of every {pattern.stride:,}: {remedy}."


def _traffic(access: AccessCounts) -> str:
    subject = _subject(access)
    is_narrow = access.consecutive and access.lane_bytes < _WIDEST_LOAD and not access.atomics
    wider = f" Try {_WIDEST_LOAD} bytes a lane, not {access.lane_bytes}." * is_narrow
    if access.space == "workgroup":
        return f"{subject} hardly conflict: only reusing values in registers saves more.{wider}"
    if 2 * access.bytes <= SECTOR_BYTES * access.transfers:
        return f"{subject} take a sector for a few bytes: move more at once, or keep the value."
    return f"{subject} are well coalesced: this is the cost of the bytes themselves.{wider}"
