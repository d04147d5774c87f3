"""What went wrong in one run of one case."""

import linecache
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.files import shown
from shaderkit.model.job import GUARD, Fault, Outcome
from shaderkit.model.plan import Buffer, Check, Expectation
from shaderkit.model.result import Finding, FindingKind
from shaderkit.run import guards
from shaderkit.run.lane import Lane, Prepared
from shaderkit.spec import origin
from shaderkit.validate import compare
from shaderkit.validate.oracle import Oracle

Signature = tuple[FindingKind, str]
Failures = dict[Signature, Finding]
"""A signature is the same for one fault at any shape. The findings name no case yet."""
_UNDEFINED_IS_NAN = "; on `sim` an undefined result, such as pow of a negative number, is NaN too"
_HALF_SUMS = '; if it rounds a running sum to float16, pass precision="float16"'


@dataclass
class Judge:
    lane: Lane
    oracle: Oracle
    prepared: Prepared
    outcome: Outcome

    def failures(self) -> Failures:
        source = next(iter(self.lane.sources.values())).path
        found = dict(_simulated(fault, str(source)) for fault in self.outcome.faults)
        if not self.outcome.finished:
            return found
        if not self.lane.is_simulator:
            found.update(self._trespasses())
        # After a divergent barrier, what was or was not written is anybody's guess.
        if not any(kind == "divergent-barrier" for kind, _ in found):
            found.update(self._unwritten())
        if found:
            return found  # each is more specific than the mismatch that it may cause
        found.update(self._mismatches())
        return dict(self._blame_poison(found)) if found and not self.lane.is_simulator else found

    def _read(self, buffer: Buffer) -> NDArray[Any]:
        return self.prepared.read(self.outcome, buffer)

    @cached_property
    def _repoisoned(self) -> Outcome:
        return self._repoison()

    def _repoison(self) -> Outcome:
        again = self.lane.prepare(self.oracle.plan, second_poison=True)
        return self.lane.run(again.simulated(self.prepared.job.behaviour.subgroup_size, None))

    def _failure(
        self,
        kind: FindingKind,
        identity: str,
        message: str,
        buffer: Buffer | None,
        wrong: compare.Mask | None = None,
    ) -> tuple[Signature, Finding]:
        writer = self.prepared.writers.get(buffer.snapshot_of or buffer) if buffer else None
        file = shown(writer or next(iter(self.lane.sources.values())).path)
        picture = None
        if buffer and wrong is not None:
            picture = compare.error_map(self.prepared.name(buffer), wrong)
        return (kind, identity), Finding(kind, message, file=file, error_map=picture)

    def _trespasses(self) -> Iterator[tuple[Signature, Finding]]:
        """Writes to guard bands and inputs. The simulator reports its own, with their lines."""
        buffers = {index: buffer for buffer, index in self.prepared.memory_of.items()}
        for index, memory in enumerate(self.prepared.job.memories):
            before, after = memory.data, self.outcome.memories[index]
            if not after.size:
                continue
            name, buffer, end = memory.name, buffers.get(index), GUARD + self.prepared.ends[index]
            bands = (slice(GUARD), slice(end, None))
            if any(before[band].tobytes() != after[band].tobytes() for band in bands):
                changed = np.flatnonzero(before != after)
                byte = int(changed[(changed < GUARD) | (changed >= end)][0]) - GUARD
                width = buffer.dtype.itemsize if buffer else 1
                message = (
                    f"write to element {byte // width} of {name}, which has {memory.size // width}"
                )
                yield self._failure("out-of-bounds", name, message, buffer)
            contents = slice(GUARD, GUARD + memory.size)
            if memory.role == "input" and before[contents].tobytes() != after[contents].tobytes():
                wrong = before[contents] != after[contents]
                if buffer:
                    wrong = wrong.reshape(*buffer.shape, -1).any(axis=-1)
                message = f"the input {name} came back changed: {compare.whereabouts(name, wrong)}"
                yield self._failure("input-modified", name, message, buffer, wrong)

    def _unwritten(self) -> Iterator[tuple[Signature, Finding]]:
        for buffer in self.oracle.plan.buffers:
            if buffer.role != "output":
                continue
            wrong = guards.still_poisoned(self._read(buffer), second=False)
            if wrong.any() and self._repoisoned.finished:
                wrong &= guards.still_poisoned(self.prepared.read(self._repoisoned, buffer), True)
            if wrong.any():
                name = self.prepared.name(buffer)
                verb = "was" if wrong.sum() == 1 else "were"
                message = f"{compare.whereabouts(name, wrong)} {verb} never written"
                yield self._failure("unwritten", name, message, buffer, wrong)

    def _mismatches(self) -> Iterator[tuple[Signature, Finding]]:
        classes = self.oracle.plan.value_classes
        for expectation in self.oracle.plan.expectations:
            for signature, finding in self._compare(expectation):
                values = f" (inputs: {', '.join(classes)})" if classes else ""
                yield signature, replace(finding, message=finding.message + values)
        for check in self.oracle.plan.checks:
            yield from self._check(check)

    def _compare(self, expectation: Expectation) -> Iterator[tuple[Signature, Finding]]:
        identity = f"{expectation.place.line}"
        answer = self.oracle.answer(expectation, self._read)
        for output, buffer in enumerate(expectation.buffers):
            got, expected = self._read(buffer), answer.reference.expected[output]
            name = self.prepared.name(buffer)
            bounds = answer.tolerance.bounds(output, self.prepared.adds_in_f16)
            if expectation not in self.oracle.fixed and np.isnan(expected).any():
                message = f"the device fed the reference of {name} values that make it NaN"
                yield self._failure("mismatch", f"{identity} {name}", message, buffer)
            elif found := compare.difference(got, expected, bounds):
                message = compare.mismatch_text(name, got, expected, found)
                if self.lane.is_simulator and np.isnan(got[found.worst]):
                    message += _UNDEFINED_IS_NAN
                elif got.dtype == np.float16 and not self.prepared.adds_in_f16:
                    wide = answer.tolerance.bounds(output, adds_in_f16=True)
                    message += "" if compare.difference(got, expected, wide) else _HALF_SUMS
                yield self._failure("mismatch", f"{identity} {name}", message, buffer, found.wrong)

    def _check(self, check: Check) -> Iterator[tuple[Signature, Finding]]:
        try:
            with np.errstate(all="ignore"):
                verdict = check.function(*(self._read(buffer).copy() for buffer in check.buffers))
                is_false = _is_false(verdict)  # a generator runs only now
        except BaseException as error:
            origin.pass_on_stops(error)
            place = origin.place_of(error) or check.place
            cause = origin.summary(error)
            if cause == "AssertionError":
                cause = linecache.getline(place.file, place.line).strip() or cause
            message = f"a check failed at {origin.at(place, cause)}"
            yield self._failure("mismatch", f"check {place.line}", message, check.buffers[0])
        else:
            if is_false:
                message = f"a check failed at {origin.at(check.place, 'it returned False')}"
                yield self._failure(
                    "mismatch", f"check {check.place.line}", message, check.buffers[0]
                )

    def _blame_poison(self, found: Failures) -> Iterator[tuple[Signature, Finding]]:
        """A wrong result that follows the poison comes from memory that nothing wrote."""
        results = [b for b in self.oracle.plan.buffers if b.role in ("output", "state")]

        def contents(outcome: Outcome) -> list[bytes]:
            return [self.prepared.read(outcome, buffer).tobytes() for buffer in results]

        ours = contents(self.outcome)
        other = contents(self._repoisoned)
        # Unless each poison gives its own result again, a race is the likelier cause.
        follows = ours != other and all(
            ours == contents(self.lane.run(self.prepared)) and other == contents(self._repoison())
            for _ in range(2)
        )
        for (kind, identity), finding in found.items():
            if follows:
                cause = "the result depends on what an output or scratch buffer held before"
                kind = "uninitialized"
                finding = replace(finding, kind=kind, message=f"{cause}: {finding.message}")
            yield (kind, identity), finding


def _is_false(verdict: object) -> bool:
    """A check that returns its comparison, and forgets to assert it, must still be able to fail."""
    if isinstance(verdict, tuple | list | Iterator):
        return any(map(_is_false, verdict))
    is_boolean = isinstance(verdict, bool) or getattr(verdict, "dtype", None) == np.bool_
    return is_boolean and not np.asarray(verdict).all()


def _simulated(fault: Fault, source: str) -> tuple[Signature, Finding]:
    elsewhere = fault.other_file if fault.other_file != fault.file else None
    finding = Finding(
        fault.kind,
        fault.message,
        file=shown(fault.file or source),
        line=fault.line,
        other_line=fault.other_line,
        other_file=elsewhere and shown(elsewhere),
    )
    return (fault.kind, fault.identity or f"{fault.file}:{fault.line}"), finding
