"""Calling a spec's reference function."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.errors import Discard, SpecError, TooLarge
from shaderkit.model.floats import BFLOAT16, float_info, is_float
from shaderkit.model.plan import Buffer, Expectation
from shaderkit.spec import origin
from shaderkit.spec.supervision import supervised
from shaderkit.validate.oracle.noise import Noise, map_arrays

Arrays = list[NDArray[Any]]


class Reference:
    """One `expect`, with the arguments that it is called on."""

    def __init__(self, expectation: Expectation, args: Sequence[Any], checked: bool) -> None:
        """`checked`: discard the case if the result is of no use. Not for one fed by a device."""
        self.expectation = expectation
        self.inputs: Arrays = []
        map_arrays(self.inputs.append, tuple(args))
        self._args = tuple(args)
        overflowed: list[str] = []
        with supervised(expectation.place):
            try:
                with np.errstate(all="ignore", over="call", call=lambda *_: overflowed.append("")):
                    self.expected = self._call(None)
            except MemoryError:
                raise TooLarge("the reference ran out of memory") from None
            except origin.STOPS:
                raise
            except BaseException as error:
                raise SpecError(origin.describe(error, expectation.place)) from None
        for buffer, expected in zip(expectation.buffers, self.expected, strict=True):
            if checked and is_float(expected.dtype) and expected.size:
                self._check_usable(buffer, expected, bool(overflowed))

    def changes(self, noise: Noise | None) -> Arrays | None:
        """How far each result moves under the noise; `None` if the reference cannot take it."""
        for plain in (False, True):
            # It may insist on plain arrays, or on exact inputs.
            with supervised(self.expectation.place), suppress(Exception), np.errstate(all="ignore"):
                gaps = zip(self._call(noise, plain), self.expected, strict=True)
                return [np.nan_to_num(np.abs(a - b * 1.0), nan=0, posinf=0) for a, b in gaps]
        return None

    def _call(self, noise: Noise | None, plain: bool = False) -> Arrays:
        def widen(array: NDArray[Any]) -> NDArray[Any]:
            # Always a copy: what the reference does to its arguments must not last.
            copy = array.astype(np.float64 if is_float(array.dtype) else array.dtype)
            moved = noise.on_input(copy) if noise else copy
            return np.asarray(moved) if plain else moved

        args = map_arrays(widen, self._args)
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            if noise and not plain:
                args = [noise.on_scalar(each) for each in args]
                stack.enter_context(noise.active())
            returned = self.expectation.reference(*args)
        return self._shaped(returned)

    def _shaped(self, returned: Any) -> Arrays:
        buffers = self.expectation.buffers
        if not self.expectation.several:
            returned = [returned]
        elif not isinstance(returned, tuple | list) or len(returned) != len(buffers):
            raise SpecError(f"the reference must return a tuple of {len(buffers)} arrays")
        arrays = [np.array(each) for each in returned]
        arrays = [each.astype(np.float64) if each.dtype == BFLOAT16 else each for each in arrays]
        for buffer, array, given in zip(buffers, arrays, returned, strict=True):
            if array.dtype.kind not in "biufc":
                raise SpecError(f"the reference returned {type(given).__name__}, not numbers")
            if array.shape != buffer.shape:
                raise SpecError(
                    f"the reference returned shape {array.shape}, but the buffer has {buffer.shape}"
                )
        return arrays

    def _check_usable(self, buffer: Buffer, expected: NDArray[Any], overflowed: bool) -> None:
        place = self.expectation.place
        largest = float(np.maximum(expected.max(), -expected.min()))
        if not np.isfinite(largest):
            if np.isnan(expected).all() and all(
                np.isfinite(a).all() for a in self.inputs if is_float(a.dtype)
            ):
                raise Discard(origin.at(place, "the reference is all NaN"))
            finite = np.abs(expected[np.isfinite(expected)])
            largest = np.inf if overflowed else float(finite.max(initial=0))
        if is_float(buffer.dtype) and largest > float(float_info(buffer.dtype).max):
            raise Discard(origin.at(place, f"the reference overflows {buffer.dtype}"))
