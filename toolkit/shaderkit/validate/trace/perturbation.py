"""Which input elements the reference and the shader use for one result, learnt by changing them."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shaderkit.errors import ShaderkitError
from shaderkit.model.buffer import buffers_in
from shaderkit.model.floats import is_float
from shaderkit.model.plan import Expectation
from shaderkit.spec.values import HUGE_CLASSES
from shaderkit.validate.check.readback import Readback, WrongElement
from shaderkit.validate.oracle.earlier_run import run_earlier
from shaderkit.validate.oracle.noise import map_arrays
from shaderkit.validate.oracle.reference import Reference
from shaderkit.validate.trace.allowance import Allowance
from shaderkit.validate.trace.inputs import Elements, Input, matched

Changes = Mapping[Input, NDArray[Any]]

_CLEAR_CHANGE, _FAINT_CHANGE = 1e-4, 1e-9
"""Relative to the result. A reference may let unrelated elements round it differently."""
_CALL_WORK, _ELEMENT_WORK, _FLOP_WORK = 400e-6, 15e-9, 2e-9


class Side(NamedTuple):
    """The shader or the reference. Its tests raise `Spent`."""

    result: Callable[[Changes], Any]
    """`None` if it refuses those inputs, as it may indices that are out of range."""
    unchanged: Any

    def after(self, start: Changes) -> "Side":
        return Side(lambda changes: self.result({**start, **changes}), self.result(start))

    def notices(self, changes: Changes) -> bool:
        result = self.result(changes)
        return result is not None and _differ(result, self.unchanged, _CLEAR_CHANGE)

    def overlooks(self, changes: Changes) -> bool:
        result = self.result(changes)
        return result is not None and not _differ(result, self.unchanged, _FAINT_CHANGE)

    def uses(self, source: Input, elements: Elements) -> bool:
        """Whether it surely uses one of them."""
        return any(self.notices({source: each}) for each in source.changed(elements))

    def ignores(self, source: Input, elements: Elements) -> bool:
        """Whether it surely uses none of them."""
        return all(self.overlooks({source: each}) for each in source.changed(elements))

    def joins(self, one: Changes, other: Changes) -> bool:
        """Whether what one change does depends on the other, as with two factors of a product."""
        results = [self.unchanged, *map(self.result, (one, other, {**one, **other}))]
        if any(each is None for each in results):
            return True
        neither, first, second, both = terms = list(map(float, results))
        return not abs(both - first - second + neither) <= _CLEAR_CHANGE * max(map(abs, terms))


class Perturbation(NamedTuple):
    inputs: list[Input]
    shader: Side
    reference: Side


def perturbation_of(run: Readback, wrong: WrongElement, allowance: Allowance) -> Perturbation:
    """Without an `expect`, the earlier shaders are the reference. May raise `Spent`."""
    arrays: list[NDArray[Any]] = []
    if expectation := wrong.expectation:
        # One that the device feeds also uses whatever its arguments were made from.
        map_arrays(arrays.append, () if buffers_in(expectation.args) else expectation.args)
        size = sum(each.size for each in arrays) + sum(each.size for each in expectation.buffers)
        work = _CALL_WORK + _ELEMENT_WORK * size + _FLOP_WORK * run.plan.flops
        call = partial(_called, expectation, wrong, allowance, work)
        reference = Side(call, wrong.expected[wrong.index])
    else:
        assert run.plan.against
        arrays += (each.initial for each in run.plan.buffers if each.initial is not None)
        allowance.spend(run.outcome.work)
        reference = _on_simulator(run_earlier(run, run.plan.against, run.plan), wrong, allowance)
    inputs = list(matched(arrays, run))
    shader = _on_simulator(run, wrong, allowance)
    if HUGE_CLASSES.isdisjoint(run.plan.value_classes):
        return Perturbation(inputs, shader, reference)
    # Huge values saturate a softmax and drown a sum, so that inputs seem unused.
    tamed = [each.tamed() for each in inputs]
    start = {each: each.values for each in tamed if each not in inputs}
    sides = shader.after(start), reference.after(start)
    if any(each.unchanged is None for each in sides):
        return Perturbation(inputs, shader, reference)
    return Perturbation(tamed, *sides)


def _called(
    expectation: Expectation,
    wrong: WrongElement,
    allowance: Allowance,
    work: float,
    changes: Changes,
) -> Any:
    allowance.spend(work)
    numbers, new = count(), {source.argument: values for source, values in changes.items()}
    args = map_arrays(lambda each: new.get(next(numbers), each), expectation.args)
    try:
        results = Reference(expectation, args, checked=False).expected
    except ShaderkitError:
        return None
    return results[expectation.buffers.index(wrong.buffer)][wrong.index]


def _on_simulator(run: Readback, wrong: WrongElement, allowance: Allowance) -> Side:
    def result(changes: Changes) -> Any:
        changes = {s: values for s, values in changes.items() if s.buffer in run.prepared.memory_of}
        contents = {each.buffer: np.array(each.buffer.initial, order="C") for each in changes}
        for source, values in changes.items():
            source.put(values, contents[source.buffer])
        again = allowance.rerun(run, contents)
        return again.read(wrong.buffer)[wrong.index] if again else None

    return Side(result, run.read(wrong.buffer)[wrong.index])


def _differ(a: Any, b: Any, relative: float) -> bool:
    if not is_float(a.dtype):
        return bool(a != b)
    return not np.isclose(float(a), float(b), rtol=relative, atol=0, equal_nan=True)
