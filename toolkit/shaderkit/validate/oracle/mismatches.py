"""Holding a run's values to a plan's `expect`s and `check`s."""

import linecache
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.floats import float_info, is_float
from shaderkit.model.plan import SPECIAL, Check, Expectation, Place, Plan
from shaderkit.spec import origin
from shaderkit.spec.supervision import supervised
from shaderkit.validate.check.failures import Failure
from shaderkit.validate.check.readback import ErrorSample, Readback, ValueCheck, WrongElement
from shaderkit.validate.oracle import compare
from shaderkit.validate.oracle.differences import differences
from shaderkit.validate.oracle.expected import Expected, Oracle
from shaderkit.validate.oracle.tolerance import Bound, Tolerance, typical

_HALF_SUMS = '; if it rounds a running sum to float16, pass precision="float16"'
_BEYOND_ONE_ROUNDING = (
    "the error is more than one rounding to bfloat16 makes, and the default bound can hide 2%; "
    'unless the kernel rounds on the way too, pass precision="float32" to see where'
)
_RETURNS_NUMBER = (
    "the check returns a number, which is ignored; only False or an exception fails it"
)


def against(oracle: Oracle, suggests_bounds: bool = True) -> ValueCheck:
    """`suggests_bounds`: fill in each `ErrorSample`, which costs more than the comparison."""
    return partial(_mismatches, oracle, suggests_bounds)


def _mismatches(oracle: Oracle, suggests_bounds: bool, run: Readback) -> list[Failure]:
    """What the spec finds or, if nothing, what differs from the plan's earlier shaders."""
    compared = (_compare(oracle, run, each, suggests_bounds) for each in oracle.plan.expectations)
    found = list(chain(*compared, *(_check(run, each) for each in oracle.plan.checks)))
    if not found and run.plan.against:
        found = list(differences(oracle, run, run.plan.against))
    classes = oracle.plan.value_classes
    ending = f" (inputs: {', '.join(classes)})" if classes else ""
    ending += "".join(f". {remark}" for remark in run.prepared.reinterpreted)
    return [(key, replace(finding, message=finding.message + ending)) for key, finding in found]


def _compare(
    oracle: Oracle, run: Readback, expectation: Expectation, suggests_bounds: bool
) -> Iterator[Failure]:
    identity = f"{expectation.place.line}"
    answer = oracle.answer(expectation, run.read)
    for output, buffer in enumerate(expectation.buffers):
        got, expected = run.read(buffer), answer.reference.expected[output]
        name, tolerance = run.prepared.name(buffer), answer.tolerance
        if expectation not in oracle.fixed and _is_spoiled(expected, oracle.plan):
            message = f"the device fed the reference of {name} values that make it NaN"
            yield run.failure("mismatch", f"{identity} {name}", message, buffer)
            continue
        found, share = compare.difference(got, expected, _bounds(run, tolerance, output))
        if found and (staged := _share_if_staged(oracle, run, expectation, answer, output)):
            found, share = None, staged
        if suggests_bounds and not (found or expectation.precision or run.plan.value_classes):
            _warn_of_coarse_bfloat16(run, expectation, answer, output)
        if is_float(got.dtype) and suggests_bounds:
            run.errors.append(_sample(run, expectation, answer, output, share))
        elif is_float(got.dtype):
            run.errors.append(ErrorSample(expectation.place, share))
        if found:
            message = compare.mismatch_text(name, got, expected, found)
            worst = WrongElement(buffer, found.worst, expected, found.wrong, expectation)
            run.wrong_elements[f"{identity} {name}"] = worst
            if _may_sum_in_f16(run, tolerance, output):
                wide = tolerance.bounds(output, adds_in_f16=True, precision="float16")
                message += "" if compare.difference(got, expected, wide)[0] else _HALF_SUMS
            yield run.failure("mismatch", f"{identity} {name}", message, buffer, found.wrong)


def _is_spoiled(expected: NDArray[Any], plan: Plan) -> bool:
    return SPECIAL not in plan.value_classes and bool(np.isnan(expected).any())


def _bounds(run: Readback, tolerance: Tolerance, output: int) -> Iterator[Bound]:
    is_half = tolerance.precision(output) == "float16"
    if is_half and run.roundings is not None and not run.plan.value_classes:
        compared = sum(buffer.size for each in run.plan.expectations for buffer in each.buffers)
        return tolerance.widened_bounds(output, run.roundings / max(1, compared))
    bounds = tolerance.bounds(output, run.prepared.adds_in_f16)
    return tolerance.with_allowances(output, bounds) if run.runner.backend.has_driver else bounds


def _share_if_staged(
    oracle: Oracle, run: Readback, expectation: Expectation, answer: Expected, output: int
) -> float | None:
    """The error's share, if rounding operands to float16 explains it, as in a matrix product.

    The simulator makes sure of that: without the rounding, the float32 bound must hold.
    """
    prepared, buffer = run.prepared, expectation.buffers[output]
    is_default = answer.tolerance.precision(output) == "float32" and not expectation.precision
    if not (is_default and prepared.rounds_to_f16) or prepared.adds_in_f16:
        return None
    wide = answer.tolerance.bounds(output, adds_in_f16=False, precision="float16")
    found, share = compare.difference(run.read(buffer), answer.reference.expected[output], wide)
    if found or run.roundings is not None:
        return None
    if run.runner.backend.takes_behaviour:
        if not (widened := run.with_float16(widened=True)):
            return None
        answer = oracle.answer(expectation, widened.read)
        tight = answer.tolerance.bounds(output)
        if compare.difference(widened.read(buffer), answer.reference.expected[output], tight)[0]:
            return None
    return share


def _warn_of_coarse_bfloat16(
    run: Readback, expectation: Expectation, answer: Expected, output: int
) -> None:
    """No finding, since roundings that a shader makes with shifts cannot be counted."""
    tolerance = answer.tolerance
    if tolerance.precision(output) != "bfloat16" or run.runner.backend.has_driver:
        return
    if (warning := origin.at(expectation.place, _BEYOND_ONE_ROUNDING)) not in run.runner.warnings:
        got, expected = run.read(expectation.buffers[output]), answer.reference.expected[output]
        if compare.difference(got, expected, tolerance.bounds(output, precision="float32"))[0]:
            run.runner.warnings[warning] = None


def _may_sum_in_f16(run: Readback, tolerance: Tolerance, output: int) -> bool:
    """By converting back and forth, which no default bound allows for."""
    if run.prepared.adds_in_f16 or run.roundings is not None:
        return False
    precision = tolerance.precision(output)
    return precision == "float16" or (precision == "float32" and run.prepared.rounds_to_f16)


def _sample(
    run: Readback, expectation: Expectation, answer: Expected, output: int, share: float
) -> ErrorSample:
    if answer.tolerance.precision(output) not in (None, "float16", "bfloat16"):
        return ErrorSample(expectation.place, share)
    got, magnitude = run.read(expectation.buffers[output]), answer.tolerance.magnitude(output)
    error = np.nan_to_num(compare.errors(got, answer.reference.expected[output]), posinf=0)
    error = np.maximum(error, float(float_info(got.dtype).eps) * magnitude)
    large = magnitude > typical(magnitude)
    rtol = float((error[large] / magnitude[large]).max(initial=0))
    return ErrorSample(expectation.place, share, rtol, float(error[~large].max(initial=0)))


def _check(run: Readback, check: Check) -> Iterator[Failure]:
    with supervised(check.place):
        objection = _objection(run, check)
    if objection:
        message = f"a check failed at {origin.at(*objection)}"
        yield run.failure("mismatch", f"check {objection[0].line}", message, check.buffers[0])


def _objection(run: Readback, check: Check) -> tuple[Place, str] | None:
    try:
        with np.errstate(all="ignore"):
            verdict = check.function(*(run.read(buffer).copy() for buffer in check.buffers))
            is_false = _is_false(verdict)  # a generator runs only now
    except origin.STOPS:
        raise
    except BaseException as error:
        place = origin.place_of(error) or check.place
        cause = origin.summary(error)
        if cause == "AssertionError":
            cause = linecache.getline(place.file, place.line).strip() or cause
        return place, cause
    if isinstance(verdict, Number) and not isinstance(verdict, bool):
        run.runner.warnings[origin.at(check.place, _RETURNS_NUMBER)] = None
    return (check.place, "it returned False") if is_false else None


def _is_false(verdict: object) -> bool:
    """A check that returns its comparison, and forgets to assert it, must still be able to fail."""
    if isinstance(verdict, tuple | list | Iterator):
        return any(map(_is_false, verdict))
    is_boolean = isinstance(verdict, bool) or getattr(verdict, "dtype", None) == np.bool_
    return is_boolean and not np.asarray(verdict).all()
