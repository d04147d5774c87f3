"""Shadow memory: which bits of a region are undefined, and where they stem from."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shaderkit.sim.exec.memory import Position, scalars
from shaderkit.sim.exec.values import NO_ORIGIN, LaneData, Undefined, with_undefined
from shaderkit.sim.ir.dtypes import Dtype, unsigned

_CALL_BYTES = 8192
"""Scanning this much of the shadow costs about as much as one look into it."""


class Shadow:
    def __init__(self, size: int) -> None:
        self.undefined = np.zeros(size, np.uint8)
        self.origins: NDArray[np.uint64] | None = None
        """For each undefined byte, what it stems from; 0 where nothing has stored to it."""
        self.clean = True
        """Set when no bit is undefined, so that accesses can skip the shadow."""
        self._until_scan = 0

    def forget(self, where: slice) -> None:
        self.undefined[where] = 255
        self.clean = False
        if self.origins is not None:
            self.origins[where] = 0

    def refresh_clean(self, count: int) -> None:
        """Checks whether all is defined by now, as often as the accesses pay for."""
        self._until_scan -= _CALL_BYTES + 16 * count
        if self._until_scan < 0:
            self._until_scan = 2 * len(self.undefined)
            self.clean = not self.undefined.any()

    def stored_origins(self, where: slice) -> LaneData:
        if self.clean or self.origins is None:
            return NO_ORIGIN
        return self.origins[where][self.undefined[where] != 0]


class ShadowWindow:
    """The shadow of a region's scalars of one dtype, from some byte on."""

    __slots__ = ("_bits", "_shadow", "_start")

    def __init__(self, shadow: Shadow, dtype: Dtype, start: int) -> None:
        self._shadow, self._start = shadow, start
        self._bits = scalars(shadow.undefined, unsigned(dtype), start)

    def _by_byte(self, plane: NDArray[Any]) -> NDArray[Any]:
        return plane[self._start : self._start + self._bits.nbytes].reshape(-1, self._bits.itemsize)

    def read(
        self, at: Position, value: LaneData, origin: Callable[[LaneData], np.uint64]
    ) -> LaneData:
        """Marks what was read. `origin` is asked for the scalars that nothing has stored to."""
        shadow, bits = self._shadow, self._bits[at]
        if not np.count_nonzero(bits):
            return value
        fresh, origins = bits != 0, NO_ORIGIN
        if shadow.origins is not None:
            missing = self._by_byte(shadow.undefined)[at] != 0
            stored = self._by_byte(shadow.origins)[at] * missing
            fresh = (missing & (stored == 0)).any(axis=-1)
            origins = np.bitwise_or.reduce(stored, axis=-1)
        if np.count_nonzero(fresh):
            origins = origins | fresh * origin(fresh)
        # Zeros, rather than poison, keep the one fault from showing up as others.
        value = (value.view(bits.dtype) & ~bits).view(value.dtype)
        return with_undefined(value, bits.copy(), origins)

    def write(self, at: Position, value: LaneData) -> None:
        shadow = self._shadow
        if type(value) is Undefined and type(at) is int:
            value = value[-1]
        if type(value) is not Undefined:
            if not shadow.clean:
                self._bits[at] = 0
            return
        if shadow.origins is None:
            shadow.origins = np.zeros(len(shadow.undefined), np.uint64)
        shadow.clean = False
        self._bits[at] = value.bits
        self._by_byte(shadow.origins)[at] = np.asarray(value.origins)[..., None]
