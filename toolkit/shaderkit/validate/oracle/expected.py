"""What a plan expects. One oracle serves every backend, so a reference runs once a case."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.behaviour import Behaviour
from shaderkit.model.buffer import buffers_in, map_buffers, on_device
from shaderkit.model.floats import is_float
from shaderkit.model.plan import Buffer, Expectation, Pass, Place, Plan
from shaderkit.model.source import BindKey
from shaderkit.run.runner import BackendRunner
from shaderkit.run.subgroups import subgroup_size
from shaderkit.validate.oracle.reference import Reference
from shaderkit.validate.oracle.tolerance import Tolerance, typical

Read = Callable[[Buffer], NDArray[Any]]


@dataclass(frozen=True)
class Expected:
    reference: Reference
    tolerance: Tolerance


class Oracle:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._at_size: dict[int, Oracle] = {}

    def on(self, runner: BackendRunner, behaviour: Behaviour) -> "Oracle":
        """For a spec that reads the subgroup size, that of its plan there. May raise `Discard`."""
        plan = self.plan
        if (
            not plan.replan
            or (size := subgroup_size(runner, plan, behaviour)) == plan.subgroup_size
        ):
            return self
        if size not in self._at_size:
            self._at_size[size] = Oracle(plan.replan(size, False))
        return self._at_size[size]

    @cached_property
    def fixed(self) -> dict[Expectation, Expected]:
        """The answers that need no device. Raises `Discard` or `SpecError`."""
        return {
            each: self._answer(each, each.args, checked=True)
            for each in self.plan.expectations
            if not buffers_in(each.args)
        }

    def answer(self, expectation: Expectation, read: Read) -> Expected:
        known = self.fixed.get(expectation)
        return known or self._answer(expectation, map_buffers(read, expectation.args), False)

    def inherit(self, earlier: "Oracle") -> None:
        """Takes over the answers of a plan that asks the same, as the variants of a kernel do."""
        ours, theirs = self.plan.expectations, earlier.plan.expectations
        if len(ours) == len(theirs) == len(earlier.fixed) and all(map(_same_call, ours, theirs)):
            self.fixed = dict(zip(ours, earlier.fixed.values(), strict=True))

    @cached_property
    def compares_anything(self) -> bool:
        """Whether it looks at anything that a workgroup could have written."""
        running = (step for step in self.plan.passes if all(step.groups))
        bound = {buffer for step in running for buffer in step.buffers()}
        looked_at = self.plan.compared if self.plan.needs_comparison else bound
        return any(each.size and on_device(each) in bound for each in looked_at)

    def ignored_outputs(self) -> Iterator[tuple[Pass, BindKey]]:
        """Those that nothing compares and no other pass reads."""
        uses = Counter(buffer for step in self.plan.passes for buffer in step.buffers())
        for step in self.plan.passes if self.plan.needs_comparison else ():
            for buffer, key in step.buffers().items():
                if buffer.role == "output" and uses[buffer] == 1 and buffer not in self._compared:
                    yield step, key

    @cached_property
    def _compared(self) -> set[Buffer]:
        return set(map(on_device, self.plan.compared))

    def zeros_pass(self) -> Iterator[tuple[Expectation, bool]]:
        """For each float expectation that is not all zero: would an output of zeros meet it?"""
        for expectation, answer in self.fixed.items():
            for output, expected in enumerate(answer.reference.expected):
                if is_float(expectation.buffers[output].dtype) and expected.any():
                    bound = next(answer.tolerance.bounds(output))
                    yield expectation, bool(np.all(np.abs(expected) <= bound))

    def typical_bounds(self) -> Iterator[tuple[Place, float, float]]:
        """For each float result with `rtol` or `atol`: its RMS, and the bound at that size."""
        for each, answer in self.fixed.items():
            for output, buffer in enumerate(each.buffers):
                if is_float(buffer.dtype) and answer.tolerance.precision(output) is None:
                    rms = typical(answer.tolerance.magnitude(output))
                    yield each.place, rms, (each.atol or 0) + (each.rtol or 0) * rms

    def _answer(self, expectation: Expectation, args: Any, checked: bool) -> Expected:
        reference = Reference(expectation, args, checked)
        return Expected(reference, Tolerance(reference, self.plan))


def _same_call(one: Expectation, other: Expectation) -> bool:
    def outline(each: Expectation) -> object:
        outputs = [(buffer.shape, buffer.dtype) for buffer in each.buffers]
        return each.reference, each.rtol, each.atol, each.precision, outputs, len(each.args)

    def same(a: Any, b: Any) -> bool:
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
            return a.dtype == b.dtype and np.array_equal(a, b)
        return type(a) is type(b) and isinstance(a, int | float | str | None) and a == b

    return outline(one) == outline(other) and all(map(same, one.args, other.args))
