"""How much of this machine a run may use."""

import contextlib
import math
import os
from pathlib import Path

from shaderkit.system import available_memory

_CGROUP = Path("/sys/fs/cgroup")
"""A container's limits, which the counts of cores and memory ignore."""


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
        quota, period = map(int, (_CGROUP / "cpu.max").read_bytes().split())
        return min(cores, math.ceil(quota / period))
    return cores


def usable_memory() -> int:
    """In bytes."""
    available = available_memory()
    with contextlib.suppress(OSError, ValueError):
        return min(available, int((_CGROUP / "memory.max").read_bytes()))
    return available


def blas_threads(count: int) -> dict[str, str]:
    """The environment for that many threads, in whichever library numpy then loads."""
    libraries = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")
    return {f"{library}_THREADS": str(count) for library in libraries}
