"""Hands out the bits that tell where an undefined value arose, and reports those that matter."""

from collections.abc import Callable
from functools import partial

import numpy as np

from shaderkit.sim.exec.values import Value
from shaderkit.sim.observe.faults import Faults, FaultSite

_BITS = 63


class Origins:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._known: dict[FaultSite, tuple[int, str]] = {}
        self._reported = 0

    def bit(self, site: FaultSite, describe: Callable[[], str]) -> np.uint64:
        if site not in self._known:
            self._known[site] = 1 << len(self._known) % _BITS, describe()
        return np.uint64(self._known[site][0])

    def report(self, origins: Value, outcome: str) -> None:
        new = int(np.bitwise_or.reduce(origins, axis=None)) & ~self._reported
        self._reported |= new
        for site, (bit, cause) in self._known.items():
            if new & bit:
                new &= ~bit
                message = f"{cause}, and the value {outcome}"
                self._faults.add("uninitialized", site, partial(str, message))
