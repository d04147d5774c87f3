"""Holding a run's values to those that the shaders of an earlier commit give."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from math import sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.errors import Discard, SpecError, UnsupportedError
from shaderkit.model.buffer import on_device
from shaderkit.model.floats import float_info, is_float
from shaderkit.model.plan import SPECIAL, Buffer, Expectation, Plan
from shaderkit.model.source import Revision
from shaderkit.validate.check.failures import Failure
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.oracle import compare, earlier_run
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.noise import Noise
from shaderkit.validate.oracle.reference import Arrays, Reference
from shaderkit.validate.oracle.tolerance import Bound, Tolerance, typical

_ORDINARY_SEEDS = (0, 4, 10)
"""These give standard normal values, and no special ones."""
_ROUNDINGS, _HALF_ROUNDINGS = 64, 2
_JUMP_SAMPLES, _JUMP_NOISE = 8, 2.0**-19


def differences(oracle: Oracle, run: Readback, revision: Revision) -> Iterator[Failure]:
    """Raises `UnsupportedError` where the earlier shaders give nothing to go by."""
    earlier = earlier_run.run_earlier(run, revision, run.plan)
    if earlier.prepared.artifacts == run.prepared.artifacts:
        return
    for buffer in _results(run):
        got, name = run.read(buffer), run.prepared.name(buffer)
        if got.tobytes() == earlier.read(buffer).tobytes():
            continue
        comparison = _Comparison(oracle, run, earlier, revision, buffer)
        if not (found := comparison.difference(got)):
            continue
        earlier_run.require_no_fault(earlier, revision)
        again = earlier_run.in_another_order(earlier)
        if again and comparison.difference(again.read(buffer)):
            warning = f"{name} was not always compared with {revision.ref}, where it depends on"
            run.runner.warnings[f"{warning} the order of invocations"] = None
            continue
        identity, expected = f"against {name}", earlier.read(buffer)
        run.wrong_elements[identity] = WrongElement(buffer, found.worst, expected, found.wrong)
        text = compare.mismatch_text(name, got, expected, found)
        message = f"against {revision.ref}, {text}"
        yield run.failure("mismatch", identity, message, buffer, found.wrong)


def earlier_values(run: Readback) -> dict[Buffer, NDArray[Any]]:
    """Empty unless the plan has earlier shaders, and both came to their end."""
    if run.plan.against and run.outcome.finished:
        with suppress(UnsupportedError):
            earlier = earlier_run.run_earlier(run, run.plan.against, run.plan)
            return {buffer: earlier.read(buffer) for buffer in _results(run)}
    return {}


def _results(run: Readback) -> list[Buffer]:
    """What the spec compares, and the other outputs, unless they only link two passes."""
    plan = run.plan
    compared = [each for each in dict.fromkeys(plan.compared) if each.role in ("output", "state")]
    seen = set(map(on_device, compared))
    uses = Counter(buffer for step in plan.passes for buffer in step.buffers())
    others = [
        buffer
        for buffer, count in uses.items()
        if buffer.role in ("output", "state") and buffer not in seen
        if count == 1 or not compared
    ]
    return [each for each in compared + others if on_device(each) in run.prepared.memory_of]


class _EarlierShaders(Reference):
    """They stand in for a reference, so the same perturbed runs give the same kind of bound."""

    def __init__(self, earlier: Readback, buffer: Buffer, precision: str | None) -> None:
        self._earlier, self._buffer = earlier, buffer
        given = {b: b.initial for b in earlier.prepared.memory_of if b.initial is not None}
        # Whole numbers may be indices or flags, and their sums are exact.
        self._moving = {
            buffer: array.astype(np.float64)
            for buffer, array in given.items()
            if is_float(array.dtype) and not np.array_equal(array, np.rint(array))
        }
        floats = (np.abs(_widened(array)) for array in given.values() if is_float(array.dtype))
        self.largest = max((a.max(initial=1, where=np.isfinite(a)) for a in floats), default=1)
        arrays = tuple(self._moving.get(b, np.broadcast_to(0, b.shape)) for b in given)
        place = earlier.plan.passes[0].place
        call = Expectation((buffer,), False, earlier.read, arrays, None, None, precision, place)
        super().__init__(call, arrays, checked=False)

    def _call(self, noise: Noise | None, plain: bool = False) -> Arrays:
        return [_widened(self._earlier.read(self._buffer))]

    def changes(self, noise: Noise | None) -> Arrays | None:
        if not (noise and self._moving):
            return None
        # A finer change would be lost as the inputs are stored, so the result is scaled instead.
        size = max(noise.size, *(float(float_info(each.dtype).eps) for each in self._moving))
        coarse = replace(noise, size=size)
        with np.errstate(all="ignore"):
            moved = {b: np.asarray(coarse.on_input(array)) for b, array in self._moving.items()}
            if not (again := self._earlier.with_inputs(moved)):
                return None
            gap = np.abs(_widened(again.read(self._buffer)) - self.expected[0])
        return [np.nan_to_num(gap * (noise.size / size), nan=0, posinf=0)]


class _Comparison:
    """Of one buffer with its earlier contents."""

    def __init__(
        self, oracle: Oracle, run: Readback, earlier: Readback, revision: Revision, buffer: Buffer
    ) -> None:
        self._oracle, self._run, self._earlier = oracle, run, earlier
        self._revision, self._buffer = revision, buffer
        self._expected = earlier.read(buffer)
        stated = (each.precision for each in run.plan.expectations if buffer in each.buffers)
        is_half = earlier.prepared.adds_in_f16 or earlier.prepared.rounds_to_f16
        usual = "float16" if is_half and buffer.dtype.itemsize > 2 else None
        self._precision = next(filter(None, stated), usual)
        self._reference = _EarlierShaders(earlier, buffer, self._precision)
        self._tolerance = Tolerance(self._reference, run.plan)

    def difference(self, got: NDArray[Any]) -> compare.Difference | None:
        expected, classes = self._expected, self._run.plan.value_classes
        if got.dtype.kind in "biu":
            if np.array_equal(got, expected):
                return None
            got = np.where(self._jumps, expected, got)
        elif classes and SPECIAL not in classes:
            got = np.where(np.isfinite(expected), got, expected)  # an overflow is no reference
        return compare.difference(got, expected, self._bounds())[0]

    @cached_property
    def _jumps(self) -> NDArray[np.bool_]:
        """The integers that rounding decides, such as a quantized value half way between two."""
        jumps = np.zeros(self._buffer.shape, np.bool_)
        for sample in range(_JUMP_SAMPLES):
            noise = Noise(_JUMP_NOISE, np.random.default_rng(sample), coherent=True)
            if changes := self._reference.changes(noise):
                jumps |= changes[0] > 0
        return jumps

    def _bounds(self) -> Iterator[Bound]:
        """Twice the usual bound, since both sides round."""
        adds_in_f16 = self._run.prepared.adds_in_f16 or self._earlier.prepared.adds_in_f16
        for bound in self._tolerance.bounds(0, adds_in_f16):
            yield 2 * bound
        unit = float(float_info(self._precision or self._buffer.dtype).eps)
        # Perturbed inputs do not show what cancels inside a formula, as in `1 + tanh(x)`.
        size = self._ordinary_size * (
            self._reference.largest if self._run.plan.value_classes else 1
        )
        bound = 2 * bound + (_HALF_ROUNDINGS if unit > 2**-20 else _ROUNDINGS) * unit * size
        yield bound
        for each, answer in self._oracle.fixed.items():
            for output, buffer in enumerate(each.buffers):
                if buffer is self._buffer and answer.tolerance.precision(output):
                    for known in answer.tolerance.bounds(output, adds_in_f16):
                        yield np.maximum(bound, 2 * known)

    @cached_property
    def _ordinary_size(self) -> float:
        """Of its elements in other cases of this shape: this one's may all be small by chance."""
        run, sizes = self._run, []
        name = run.prepared.name(self._buffer)
        for seed in _ORDINARY_SEEDS if run.plan.reseeded else ():
            with suppress(Discard, SpecError, UnsupportedError):
                other = earlier_run.run_earlier(run, self._revision, _reseeded(run.plan, seed))
                for buffer in _results(other):
                    if other.prepared.name(buffer) == name:
                        magnitude = np.abs(_widened(other.read(buffer)))
                        sizes.append(typical(np.nan_to_num(magnitude, nan=0, posinf=0)))
        return sqrt(float(np.mean(np.square(sizes)))) if sizes else 0


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.result_type(array, np.float64))


def _reseeded(plan: Plan, seed: int) -> Plan:
    assert plan.reseeded
    other = plan.reseeded(seed)
    return other.replan(plan.subgroup_size, False) if other.replan and plan.subgroup_size else other
