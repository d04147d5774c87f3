"""Tells the faults of a shader from those of the values that were made up for it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from shaderkit.launches import Run
from shaderkit.model.job import Fault
from shaderkit.model.result import FindingKind
from shaderkit.validate.bare.attribution import Attribution
from shaderkit.validate.bare.faults import AttributedFault, FaultKey, key_of_fault, shows
from shaderkit.validate.bare.runs import EntryPointRuns
from shaderkit.validate.bare.sites import FaultCode

_KINDS: tuple[FindingKind, ...] = (
    "out-of-bounds",
    "divergent-barrier",
    "race",
    "uninitialized",
    "undefined",
    "timeout",
)
"""Each may be a mere consequence of those before it."""
_MOST_WORK = 5.0


def attributed_faults(tried: EntryPointRuns) -> Iterator[AttributedFault]:
    """One for each fault, but for those that only ever come with another that is the host's."""
    found = {key_of_fault(f): f for run in tried.runs for f in run.outcome.faults}
    excused: set[FaultKey] = set()
    settled: set[tuple[FindingKind, str]] = set()
    before = tried.spent
    faults = [fault for fault in found.values() if fault.kind in _KINDS]
    for key in map(key_of_fault, sorted(faults, key=_order)):
        causes = {other for other in excused if _could_cause(other, key)}
        witnesses = [
            run
            for run in tried.runs
            if shows(run, key) and causes.isdisjoint(map(key_of_fault, run.outcome.faults))
        ]
        if not witnesses or tried.spent - before > _MOST_WORK:
            excused.add(key)
            continue
        witness = min(witnesses, key=partial(_oddity, tried.usual_size))
        fault = next(each for each in witness.outcome.faults if key_of_fault(each) == key)
        code = FaultCode(fault, witness)
        if fault.kind in ("race", "divergent-barrier") or (key[0], code.variable) not in settled:
            attributed = Attribution(tried, fault, witness, code).attributed()
            if attributed.is_shaders:
                settled.add((fault.kind, code.variable))
            elif not attributed.is_harmless:
                excused.add(key)
            yield attributed


def seen_in(run: Run, all_attributed: list[AttributedFault]) -> Iterator[AttributedFault]:
    """Those whose faults this launch has, as it has them."""
    own = {key_of_fault(fault): fault for fault in run.outcome.faults}
    for attributed in all_attributed:
        if fault := own.get(key_of_fault(attributed.fault)):
            yield replace(attributed, fault=fault, witness=run)


def _could_cause(one: FaultKey, other: FaultKey) -> bool:
    """A fault of one variable makes no race on another, and a read leaves nothing unwritten."""
    if one[0] == other[0] == "uninitialized":
        return False
    if one[0] == "divergent-barrier" or other[0] != "race":
        return True
    ours, theirs = ({site.partition("@")[0] for site in sites} for _, sites in (one, other))
    return not ours.isdisjoint(theirs)


def _order(fault: Fault) -> tuple[int, bool, int]:
    is_write = fault.access == "write" or fault.both_write
    return _KINDS.index(fault.kind), not is_write, fault.line or 0


def _oddity(usual_size: int, run: Run) -> tuple[object, ...]:
    """The usual device first, and then the most usual values."""
    size, usual = run.behaviour.subgroup_size or 0, run.launcher.usual(8)
    odd = sum(value not in (usual[name], 32, 256) for name, value in run.values.items())
    return bool(run.behaviour.freedoms), abs(size - usual_size), odd, run.outcome.work
