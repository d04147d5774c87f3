"""Bytes, with a shadow that tells which of their bits nothing has written."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.model.job import Bytes, Fault, Role
from shaderkit.sim.faults import Site
from shaderkit.sim.values import (
    NO_ORIGIN,
    Dtype,
    Undefined,
    Value,
    unsigned,
    with_undefined,
)

Position = Any
"""In scalars of one dtype: an int, an array with one for each invocation, or a slice."""

_CALL_BYTES = 8192
"""Scanning this much of the shadow costs about as much as one look into it."""


class Region:
    """A buffer, or one variable for all the workgroups or invocations of a batch."""

    def __init__(self, data: Bytes, role: Role | None = None) -> None:
        self.data = data
        self.role = role
        self.undefined = np.zeros(len(data), np.uint8)
        self.origins: NDArray[np.uint64] | None = None
        """For each undefined byte, the reads it stems from; 0 where nothing has stored to it."""
        self.clean = True
        """Set when no bit is undefined, so that accesses can skip the shadow."""
        self.changes: dict[Site, Fault] = {}
        """The stores that changed an input."""
        self._patience = 0

    def forget(self, where: Any) -> None:
        self.undefined[where] = 255
        self.clean = False
        if self.origins is not None:
            self.origins[where] = 0

    def refresh_clean(self, count: int) -> None:
        """Checks whether all is defined by now, as often as the accesses pay for."""
        self._patience -= _CALL_BYTES + 16 * count
        if self._patience < 0:
            self._patience = 2 * len(self.data)
            self.clean = not self.undefined.any()

    def stored_origins(self, size: int) -> Value:
        if self.clean or self.origins is None:
            return NO_ORIGIN
        return self.origins[:size][self.undefined[:size] != 0]


class Window:
    """A region's scalars of one dtype, from some offset on."""

    __slots__ = ("data", "region", "span", "undefined")

    def __init__(self, region: Region, dtype: Dtype, start: int) -> None:
        size = max(0, len(region.data) - start) // dtype.itemsize * dtype.itemsize
        self.region = region
        self.span = slice(start, start + size)
        self.data = region.data[self.span].view(dtype)
        self.undefined = region.undefined[self.span].view(unsigned(dtype))

    def _by_byte(self, plane: NDArray[Any]) -> NDArray[Any]:
        return plane[self.span].reshape(-1, self.data.itemsize)

    def read(self, at: Position, blame: Callable[["Window", Position, Value], np.uint64]) -> Value:
        """`blame` names the origin, given which of the scalars nothing has stored to."""
        value, bits = self.data[at], self.undefined[at]
        if not np.count_nonzero(bits):
            return value.copy() if type(at) is slice else value
        fresh, origins = bits != 0, NO_ORIGIN
        if self.region.origins is not None:
            missing = self._by_byte(self.region.undefined)[at] != 0
            stored = self._by_byte(self.region.origins)[at] * missing
            fresh = (missing & (stored == 0)).any(axis=-1)
            origins = np.bitwise_or.reduce(stored, axis=-1)
        if np.count_nonzero(fresh):
            origins = origins | fresh * blame(self, at, fresh)
        # Zeros, rather than poison, keep the one fault from showing up as others.
        value = (value.view(bits.dtype) & ~bits).view(value.dtype)
        return with_undefined(value, bits.copy(), origins)

    def write(self, at: Position, value: Value) -> None:
        region = self.region
        if type(value) is not Undefined:
            self.data[at] = value
            if not region.clean:
                self.undefined[at] = 0
            return
        if region.origins is None:
            region.origins = np.zeros(len(region.data), np.uint64)
        region.clean = False
        self.data[at], self.undefined[at] = value.value, value.bits
        self._by_byte(region.origins)[at] = np.asarray(value.origins)[..., None]
