"""Which input elements the reference and the shader use for one result, learnt by changing them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.errors import ShaderkitError
from shaderkit.model.buffer import Buffer, map_buffers
from shaderkit.model.floats import is_float
from shaderkit.model.job import GUARD
from shaderkit.validate.check.elements import element
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.oracle.noise import map_arrays
from shaderkit.validate.oracle.reference import Reference

Elements = NDArray[np.intp]
"""Flat indices into one input."""

_SECONDS = 1.0
_CLEAR_CHANGE, _FAINT_CHANGE = 1e-4, 1e-9
"""Relative to the result. A reference may let unrelated elements round it differently."""


class OutOfTime(Exception):
    """The reference or the kernel is too slow to probe."""


@dataclass(frozen=True, eq=False)
class Input:
    """An argument of the reference that is also, byte for byte, a buffer."""

    argument: int
    values: NDArray[Any]
    memory: int
    name: str

    def spell(self, flat: int) -> str:
        return element(self.name, tuple(map(int, np.unravel_index(flat, self.values.shape))))

    def elements_of(self, start: int, width: int) -> Elements:
        size = self.values.itemsize
        return np.arange(start // size, min((start + width - 1) // size + 1, self.values.size))

    def covered_by(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The elements that have any of these bytes."""
        rows = flags[: self.values.nbytes].reshape(self.values.size, -1)
        return np.asarray(rows.any(axis=1))

    def changed(self, elements: Elements) -> Iterator[NDArray[Any]]:
        """Far up and far down, so that a maximum notices; integers in all bits and in one."""
        old = self.values.reshape(-1)[elements]
        if is_float(old.dtype):
            finite = np.nan_to_num(old.astype(np.float64), nan=0, posinf=0, neginf=0)
            reach = np.abs(self.values[np.isfinite(self.values)].astype(np.float64)).max(initial=0)
            step = (2 * float(reach) + 1) * (1 + np.arange(len(old)) * 0.618 % 1)
            news = [finite + step, finite - step]
        else:
            news = [~old, old ^ old.dtype.type(1)]
        for new in news:
            yield self.with_values(elements, new)

    def with_values(self, elements: Elements, new: Any) -> NDArray[Any]:
        copy = np.array(self.values, order="C")
        with np.errstate(all="ignore"):
            copy.reshape(-1)[elements] = new
        return copy


class Perturbation:
    """Its tests raise `OutOfTime`."""

    def __init__(self, run: Readback, wrong: WrongElement) -> None:
        assert wrong.expectation
        self._run, self._wrong, self._expectation = run, wrong, wrong.expectation
        self._deadline = time.monotonic() + _SECONDS
        self._args = map_buffers(run.read, wrong.expectation.args)
        arrays: list[NDArray[Any]] = []
        map_arrays(arrays.append, self._args)
        self._expected = self._reference(None, None)
        self.inputs = list(self._matched(arrays))

    def _matched(self, arrays: list[NDArray[Any]]) -> Iterator[Input]:
        """Equal contents are all that ties the two, so twins are left out."""
        prepared = self._run.prepared
        contents: dict[Buffer, bytes] = {
            each: each.initial.tobytes() for each in prepared.memory_of if each.initial is not None
        }
        given = [array.tobytes() for array in arrays]
        for number, (array, data) in enumerate(zip(arrays, given, strict=True)):
            same = [buffer for buffer, held in contents.items() if held == data]
            if (
                data
                and len(same) == given.count(data) == 1
                and (array.dtype.kind in "biu" or is_float(array.dtype))
            ):
                yield Input(number, array, prepared.memory_of[same[0]], prepared.name(same[0]))

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def _reference(self, argument: int | None, values: NDArray[Any] | None) -> Any:
        """`None` if it refuses them, as it may indices that are out of range."""
        self._check_time()
        numbers = count()
        args = map_arrays(lambda each: values if next(numbers) == argument else each, self._args)
        try:
            results = Reference(self._expectation, args, checked=False).expected
        except ShaderkitError:
            return None
        return results[self._expectation.buffers.index(self._wrong.buffer)][self._wrong.index]

    def reference_uses(self, source: Input, elements: Elements) -> bool:
        """Whether it surely uses one of them."""
        results = (self._reference(source.argument, each) for each in source.changed(elements))
        return any(r is not None and _differ(r, self._expected, _CLEAR_CHANGE) for r in results)

    def reference_ignores(self, source: Input, elements: Elements) -> bool:
        """Whether it surely uses none of them."""
        trials = list(source.changed(elements))
        results = (self._reference(source.argument, each) for each in trials)
        return all(r is not None and not _differ(r, self._expected, _FAINT_CHANGE) for r in results)

    def shader_uses(self, source: Input, elements: Elements) -> bool:
        run, wrong = self._run, self._wrong
        before = run.read(wrong.buffer)[wrong.index]
        for values in source.changed(elements):
            self._check_time()
            memories = list(run.prepared.job.memories)
            data = memories[source.memory].data.copy()
            data[GUARD : GUARD + values.nbytes] = values.reshape(-1).view(np.uint8)
            memories[source.memory] = replace(memories[source.memory], data=data)
            limit = 2 * run.outcome.work + 0.1
            job = replace(run.prepared.job, memories=tuple(memories), work_limit=limit)
            outcome = run.runner.run(replace(run.prepared, job=job))
            after = run.prepared.read(outcome, wrong.buffer)[wrong.index]
            if not outcome.finished or _differ(after, before, _CLEAR_CHANGE):
                return True
        return False


def _differ(a: Any, b: Any, relative: float) -> bool:
    if not is_float(a.dtype):
        return bool(a != b)
    return not np.isclose(float(a), float(b), rtol=relative, atol=0, equal_nan=True)
