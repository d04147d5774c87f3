"""Holding a run's values to a plan's `expect`s and `check`s."""

import linecache
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shaderkit.model.plan import Check, Expectation
from shaderkit.spec import origin
from shaderkit.validate.check.failures import Failure
from shaderkit.validate.check.readback import Readback, ValueCheck
from shaderkit.validate.oracle import compare
from shaderkit.validate.oracle.expected import Oracle

_UNDEFINED_IS_NAN = "; on `sim` an undefined result, such as pow of a negative number, is NaN too"
_HALF_SUMS = '; if it rounds a running sum to float16, pass precision="float16"'


def against(oracle: Oracle) -> ValueCheck:
    return partial(_mismatches, oracle)


def _mismatches(oracle: Oracle, run: Readback) -> Iterator[Failure]:
    classes = oracle.plan.value_classes
    for expectation in oracle.plan.expectations:
        for signature, finding in _compare(oracle, run, expectation):
            values = f" (inputs: {', '.join(classes)})" if classes else ""
            yield signature, replace(finding, message=finding.message + values)
    for check in oracle.plan.checks:
        yield from _check(run, check)


def _compare(oracle: Oracle, run: Readback, expectation: Expectation) -> Iterator[Failure]:
    identity = f"{expectation.place.line}"
    answer = oracle.answer(expectation, run.read)
    for output, buffer in enumerate(expectation.buffers):
        got, expected = run.read(buffer), answer.reference.expected[output]
        name = run.prepared.name(buffer)
        bounds = answer.tolerance.bounds(output, run.prepared.adds_in_f16)
        if expectation not in oracle.fixed and np.isnan(expected).any():
            message = f"the device fed the reference of {name} values that make it NaN"
            yield run.failure("mismatch", f"{identity} {name}", message, buffer)
        elif found := compare.difference(got, expected, bounds):
            message = compare.mismatch_text(name, got, expected, found)
            if run.runner.backend.checks_accesses and np.isnan(got[found.worst]):
                message += _UNDEFINED_IS_NAN
            elif got.dtype == np.float16 and not run.prepared.adds_in_f16:
                wide = answer.tolerance.bounds(output, adds_in_f16=True)
                message += "" if compare.difference(got, expected, wide) else _HALF_SUMS
            yield run.failure("mismatch", f"{identity} {name}", message, buffer, found.wrong)


def _check(run: Readback, check: Check) -> Iterator[Failure]:
    try:
        with np.errstate(all="ignore"):
            verdict = check.function(*(run.read(buffer).copy() for buffer in check.buffers))
            is_false = _is_false(verdict)  # a generator runs only now
    except BaseException as error:
        origin.pass_on_stops(error)
        place = origin.place_of(error) or check.place
        cause = origin.summary(error)
        if cause == "AssertionError":
            cause = linecache.getline(place.file, place.line).strip() or cause
        message = f"a check failed at {origin.at(place, cause)}"
        yield run.failure("mismatch", f"check {place.line}", message, check.buffers[0])
    else:
        if is_false:
            message = f"a check failed at {origin.at(check.place, 'it returned False')}"
            yield run.failure("mismatch", f"check {check.place.line}", message, check.buffers[0])


def _is_false(verdict: object) -> bool:
    """A check that returns its comparison, and forgets to assert it, must still be able to fail."""
    if isinstance(verdict, tuple | list | Iterator):
        return any(map(_is_false, verdict))
    is_boolean = isinstance(verdict, bool) or getattr(verdict, "dtype", None) == np.bool_
    return is_boolean and not np.asarray(verdict).all()
