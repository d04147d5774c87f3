"""Judging a run by its faults, guard bands and poison, and then by its values."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from shaderkit.model.job import DROPPED, GUARD, OUTSIDE_VIEWS, Outcome
from shaderkit.model.plan import Buffer
from shaderkit.run import guards
from shaderkit.validate.check.elements import Mask, whereabouts
from shaderkit.validate.check.failures import Failure, Failures, from_fault
from shaderkit.validate.check.readback import Readback, ValueCheck


class Judge:
    def __init__(self, readback: Readback) -> None:
        self._readback = readback
        self._runner = readback.runner
        self._plan = readback.plan
        self._prepared = readback.prepared
        self._outcome = readback.outcome

    def failures(self, values: ValueCheck | None) -> Failures:
        """May run the plan again, so it raises what `BackendRunner.run` does."""
        found = dict(from_fault(each, self._runner.first_source) for each in self._outcome.faults)
        if not self._outcome.finished:
            return found
        checks_accesses = self._runner.backend.checks_accesses
        if not checks_accesses:
            found.update(self._stray_writes())
            found.update(self._writes_outside_views())
        # After these, what was or was not written is anybody's guess.
        if not any(kind in ("divergent-barrier", "undefined") for kind, _ in found):
            found.update(self._unwritten())
        if not values or not all(identity.endswith(DROPPED) for _, identity in found):
            return found  # each is more specific than the mismatch that it may cause
        found.update(values(self._readback))
        return dict(self._blame_poison(found)) if found and not checks_accesses else found

    @cached_property
    def _repoisoned(self) -> Outcome:
        return self._repoison()

    def _repoison(self) -> Outcome:
        again = self._runner.prepare(
            self._plan, second_poison=True, plain_path=self._prepared.plain_path
        )
        return self._runner.run(again.under(self._prepared.job.behaviour))

    def _stray_writes(self) -> Iterator[Failure]:
        """Writes to guard bands and inputs."""
        buffers = {index: buffer for buffer, index in self._prepared.memory_of.items()}
        for index, memory in enumerate(self._prepared.job.memories):
            before, after = memory.data, self._outcome.memories[index]
            if not after.size:
                continue
            name, buffer, end = memory.name, buffers.get(index), GUARD + self._prepared.ends[index]
            bands = (slice(GUARD), slice(end, None))
            if any(before[band].tobytes() != after[band].tobytes() for band in bands):
                changed = np.flatnonzero(before != after)
                byte = int(changed[(changed < GUARD) | (changed >= end)][0]) - GUARD
                width = buffer.dtype.itemsize if buffer else 1
                message = (
                    f"write to element {byte // width} of {name}, which has {memory.size // width}"
                )
                signature, finding = self._readback.failure("out-of-bounds", name, message, buffer)
                yield signature, replace(finding, access="write")
            contents = slice(GUARD, GUARD + memory.size)
            if memory.role == "input" and before[contents].tobytes() != after[contents].tobytes():
                wrong = before[contents] != after[contents]
                if buffer:
                    wrong = wrong.reshape(*buffer.shape, -1).any(axis=-1)
                message = f"the input {name} came back changed: {whereabouts(name, wrong)}"
                yield self._readback.failure("input-modified", name, message, buffer, wrong)

    def _writes_outside_views(self) -> Iterator[Failure]:
        for buffer, index in self._prepared.memory_of.items():
            memory, after = self._prepared.job.memories[index], self._outcome.memories[index]
            if memory.off_limits is not None and after.size:
                changed = (memory.data != after)[GUARD : GUARD + memory.size] & memory.off_limits
                if changed.any():
                    wrong, name = changed.reshape(*buffer.shape, -1).any(axis=-1), memory.name
                    message = f"write to {whereabouts(name, wrong)}, {OUTSIDE_VIEWS}"
                    key, finding = self._readback.failure(
                        "out-of-bounds", name, message, buffer, wrong
                    )
                    yield key, replace(finding, access="write")

    @cached_property
    def _compared_parts(self) -> dict[Buffer, Mask]:
        return guards.compared_parts(self._plan)

    def _unwritten(self) -> Iterator[Failure]:
        for buffer in self._plan.buffers:
            if buffer.role != "output":
                continue
            wrong = guards.still_poisoned(self._readback.read(buffer), second=False)
            wrong &= self._compared_parts.get(buffer, True)
            if wrong.any() and self._repoisoned.finished:
                wrong &= guards.still_poisoned(self._prepared.read(self._repoisoned, buffer), True)
            if wrong.any():
                name = self._prepared.name(buffer)
                verb = "was" if wrong.sum() == 1 else "were"
                message = f"{whereabouts(name, wrong)} {verb} never written"
                yield self._readback.failure("unwritten", name, message, buffer, wrong)

    def _blame_poison(self, found: Failures) -> Iterator[Failure]:
        """A wrong result that follows the poison comes from memory that nothing wrote."""
        results = [b for b in self._plan.buffers if b.role in ("output", "state")]

        def contents(outcome: Outcome) -> list[bytes]:
            parts, read = self._compared_parts, self._prepared.read
            return [read(outcome, each)[parts.get(each, ...)].tobytes() for each in results]

        ours = contents(self._outcome)
        other = contents(self._repoisoned)
        # Unless each poison gives its own result again, a race is the likelier cause.
        follows = ours != other and all(
            ours == contents(self._runner.run(self._prepared))
            and other == contents(self._repoison())
            for _ in range(2)
        )
        for (kind, identity), finding in found.items():
            if follows:
                cause = "the result depends on what an output or scratch buffer held before"
                kind = "uninitialized"
                finding = replace(finding, kind=kind, message=f"{cause}: {finding.message}")
            yield (kind, identity), finding
