"""Hands out the bits that tell where an undefined value arose, and tells when one matters."""

from collections.abc import Callable, Hashable

import numpy as np

from shaderkit.sim.exec.values import LaneData

_BITS = 63

Reporter = Callable[[str], None]
"""Is told how the value came to matter, such as "decides a branch"."""


class Origins:
    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[int, Reporter]] = {}
        self._reported = 0

    def bit(self, origin: Hashable, reporter: Callable[[], Reporter]) -> np.uint64:
        """`reporter` is called at the first value from this origin, while its details are known."""
        if origin not in self._known:
            self._known[origin] = 1 << len(self._known) % _BITS, reporter()
        return np.uint64(self._known[origin][0])

    def report(self, origins: LaneData, use: str) -> None:
        new = int(np.bitwise_or.reduce(origins, axis=None)) & ~self._reported
        self._reported |= new
        for bit, reporter in self._known.values() if new else ():
            if new & bit:
                new &= ~bit
                reporter(use)
