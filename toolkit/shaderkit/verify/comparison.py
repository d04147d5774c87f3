"""Whether a translation did what its source did in one launch, as far as the source is certain."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.files import shown
from shaderkit.launches.recording import Recording
from shaderkit.model.job import GUARD, Bytes, Fault
from shaderkit.sim.ir.dtypes import Dtype
from shaderkit.sim.ir.lines import Line
from shaderkit.verify.trials import SourceTrial

ByteMask = NDArray[np.bool_]

_ULPS = {2: 2, 4: 8, 8: 8}
"""By the bytes of a float."""
_NOISE = 4
"""Times what other legal roundings change in the source's own results."""
_VALUE_FAULTS = ("undefined", "uninitialized", "out-of-bounds")


@dataclass(frozen=True)
class Agreement:
    informative: frozenset[int]
    """The memories in which it wrote numbers: something defined that is no NaN."""


@dataclass(frozen=True)
class Inconclusive:
    reason: str


@dataclass(frozen=True)
class Disagreement:
    message: str
    line: Line | None = None
    """In the source."""


def compare(trial: SourceTrial, got: Recording) -> Agreement | Inconclusive | Disagreement:
    source = trial.recording
    excuse = _excuse(source)
    if fault := _new_fault(source, got):
        message = f"it has a fault that the source lacks ({_described(fault)}): {fault.message}"
        if fault.kind == "race" and _has_undefined(source):  # equal writes are no race
            excuse = excuse or "the source stores undefined values"
        return Inconclusive(excuse) if excuse else Disagreement(message)
    if not got.outcome.finished:
        return Inconclusive("the translation takes the simulator too long")
    doubt = None
    for memory in sorted({*source.written, *got.written}):
        wrong = _differing(source, got, memory)
        if wrong.any() and excuse:
            return Inconclusive(excuse)
        if wrong.any():
            wrong &= ~_rounding(source, got, memory, trial.other_roundings + trial.other_orders)
        if wrong.any() and _depends_on_order(trial, memory):
            doubt = f"`{source.job.memories[memory].name}` depends on the order of atomics"
        elif wrong.any() and source.buffer_races and _is_raced(source, memory, wrong):
            doubt = f"the source has a {_described(source.buffer_races[0])}"
        elif wrong.any():
            return _difference(source, got, memory, wrong)
    return Inconclusive(doubt) if doubt else Agreement(_informative(source))


def _described(fault: Fault) -> str:
    place = f" at {shown(fault.file)}:{fault.line}" if fault.file and fault.line else ""
    return fault.kind + place


def _excuse(source: Recording) -> str | None:
    """A fault after which two right translations may differ anywhere."""
    for fault in source.outcome.faults:
        if fault.kind not in _VALUE_FAULTS or fault.access == "write" or source.usage.is_steered:
            return f"the source has a fault ({_described(fault)})"
    return None


def _new_fault(source: Recording, got: Recording) -> Fault | None:
    """Invocations run in step here, so a lost barrier or initializer may change no value."""
    known: set[str] = {fault.kind for fault in source.outcome.faults}
    known |= set(_VALUE_FAULTS) if known.intersection(_VALUE_FAULTS) else set()
    new = [fault for fault in got.outcome.faults if fault.kind not in known]
    new += () if source.buffer_races else got.buffer_races
    # A lowering may load a whole word or vector, and drop what lies past the end.
    harmful = (f for f in new if f.access != "read" or got.usage.is_steered or _has_undefined(got))
    return next(harmful, None)


def _has_undefined(recording: Recording) -> bool:
    return any(each.undefined.any() for each in recording.usage.buffers.values())


def _undefined(recording: Recording, memory: int) -> ByteMask:
    if memory in recording.usage.buffers:
        return recording.usage.buffers[memory].undefined
    return np.zeros(len(recording.contents(memory)), np.bool_)


def _floats(source: Recording, memory: int) -> Iterator[tuple[Dtype, NDArray[np.intp]]]:
    """For each type of float that it stored, a row with the bytes of each."""
    usage = source.usage.buffers.get(memory)
    dtypes = [dtype for dtype, _ in source.usage.stores]
    for dtype in {each for each in dtypes if each.kind == "f"} if usage else ():
        assert usage is not None
        is_such = np.array([False, *(each == dtype for each in dtypes)])
        starts = np.flatnonzero(is_such[usage.store[:: dtype.itemsize]]) * dtype.itemsize
        if starts.size:
            yield dtype, np.add.outer(starts, np.arange(dtype.itemsize))


def _numbers(data: Bytes, dtype: Dtype, places: NDArray[np.intp]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        return data[places].view(dtype).ravel().astype(np.float64)


def _differing(source: Recording, got: Recording, memory: int) -> ByteMask:
    """Less what the source leaves undefined, the payloads of NaNs and the signs of zeros."""
    ours, theirs = source.contents(memory), got.contents(memory)
    wrong: ByteMask = ours != theirs
    for dtype, places in _floats(source, memory) if wrong.any() else ():
        a, b = _numbers(ours, dtype, places), _numbers(theirs, dtype, places)
        wrong[places] = ((a != b) & ~(np.isnan(a) & np.isnan(b)))[:, None]
    return (wrong | _undefined(got, memory)) & ~_undefined(source, memory)


def _rounding(
    source: Recording, got: Recording, memory: int, others: Sequence[Recording]
) -> ByteMask:
    """The bytes whose difference some legal device could make."""
    ours, theirs = source.contents(memory), got.contents(memory)
    allowed = np.zeros(len(ours), np.bool_)
    for other in others:
        allowed |= other.contents(memory) == theirs
    for dtype, places in _floats(source, memory):
        a, b = _numbers(ours, dtype, places), _numbers(theirs, dtype, places)
        finite, info = np.isfinite(a), np.finfo(dtype)
        noise, same = np.zeros_like(a), np.zeros(len(a), np.bool_)
        with np.errstate(all="ignore"):
            for other in others:
                c = _numbers(other.contents(memory), dtype, places)
                same |= (b == c) | (np.isnan(b) & np.isnan(c))
                noise = np.maximum(noise, np.nan_to_num(abs(c - a), nan=0, posinf=0))
            # A sum that cancels is as inexact as its neighbours, whatever its own size.
            typical = np.median(abs(a[finite])) if finite.any() else 0
            bound = _ULPS[dtype.itemsize] * float(info.eps) * np.maximum(abs(a), typical)
            bound += _NOISE * np.maximum(noise, np.quantile(noise, 0.75))
            allowed[places] = (same | (finite & (abs(b - a) <= bound)))[:, None]
    return allowed & ~_undefined(got, memory)


def _depends_on_order(trial: SourceTrial, memory: int) -> bool:
    source = trial.recording
    return any(
        (_differing(source, other, memory) & ~_rounding(source, other, memory, [])).any()
        and not _is_float_sum(source, memory)
        for other in trial.other_orders
    )


def _is_float_sum(source: Recording, memory: int) -> bool:
    """Floats that were added in another order are within the bound for rounding."""
    usage = source.usage.buffers.get(memory)
    return bool(usage and usage.reads_initial and all(d.kind == "f" for d in usage.dtypes))


def _is_raced(source: Recording, memory: int, wrong: ByteMask) -> bool:
    """Racing writes spoil only their own bytes, but a racing read may spoil anything."""
    buffers = source.usage.buffers
    if any(buffers[each].reads_initial for each in source.written) or any(
        " reads " in fault.message for fault in source.buffer_races
    ):
        return True
    return memory in buffers and not (wrong & ~buffers[memory].rewritten).any()


def _informative(source: Recording) -> frozenset[int]:
    informative = set()
    for memory in source.written:
        usage = source.usage.buffers[memory]
        numbers = (usage.store != 0) & ~usage.undefined
        for dtype, places in _floats(source, memory):
            numbers[places[np.isnan(_numbers(source.contents(memory), dtype, places))]] = False
        if numbers.any():
            informative.add(memory)
    return frozenset(informative)


def _difference(source: Recording, got: Recording, memory: int, wrong: ByteMask) -> Disagreement:
    byte, name = int(wrong.argmax()), source.job.memories[memory].name
    usage = source.usage.buffers.get(memory)
    store = int(usage.store[byte]) if usage else 0
    if not store:
        return Disagreement(f"it writes byte {byte} of `{name}`, which the source leaves alone")
    dtype, line = source.usage.stores[store - 1]
    start = byte - byte % dtype.itemsize
    ours, theirs, before = (
        data[start : start + dtype.itemsize].view(dtype)[0]
        for data in (
            source.contents(memory),
            got.contents(memory),
            source.job.memories[memory].data[GUARD:],
        )
    )
    gives = f"gives {theirs!s}"
    if _undefined(got, memory)[byte]:
        gives = "gives an undefined value"
    elif theirs == before and not (memory in got.written and got.usage.buffers[memory].store[byte]):
        gives = "writes nothing"
    place = f"the {dtype.name} at byte {start} of `{name}`"
    return Disagreement(f"it {gives} for {place}, where the source gives {ours!s}", line)
