"""Asking the simulator where one element came from."""

from dataclasses import replace
from typing import Any

import numpy as np

from shaderkit.model.buffer import Buffer, on_device, part_of, whole
from shaderkit.model.floats import is_float
from shaderkit.model.job import Snapshot
from shaderkit.model.trace import Trace, TraceRequest, Watch
from shaderkit.validate.check.elements import Mask
from shaderkit.validate.check.readback import Readback

_QUICK_STEPS = 40_000
_MOST_STEPS = 1_500_000


def trace_element(
    run: Readback,
    buffer: Buffer,
    index: tuple[int, ...] | None,
    watches: tuple[Watch, ...] | None = None,
    prints_all: bool = False,
    right: Mask | None = None,
) -> tuple[Trace, float]:
    """Runs it again, and gives the work that took too. With no `index`, traces the whole buffer.

    With `watches`, even none, it keeps the names of variables and takes its time.
    """
    prepared, base, width = run.prepared, whole(buffer), buffer.dtype.itemsize
    steps = prepared.job.steps
    if base.snapshot_of:
        snapshots = [number for number, step in enumerate(steps) if isinstance(step, Snapshot)]
        steps = steps[: snapshots[prepared.snapshots.index(base)]]
    launches = sum(not isinstance(step, Snapshot) for step in steps)
    most_steps = _QUICK_STEPS if watches is None else _MOST_STEPS
    memory = prepared.memory_of[on_device(buffer)]
    request = TraceRequest(memory, 0, base.nbytes, launches, most_steps, False, watches, prints_all)
    if index is not None:
        starts = part_of(np.arange(base.size).reshape(base.shape), buffer) * width
        request = replace(
            request,
            start=int(starts[index]),
            right=None if right is None else np.asarray(starts)[right],
            size=width,
            is_non_finite=run.outcome.finished and is_non_finite(run.read(buffer)[index]),
        )
    job = replace(prepared.job, trace=request, work_limit=4 * run.outcome.work + 1)
    outcome = run.runner.run(replace(prepared, job=job))
    assert outcome.trace is not None
    return outcome.trace, outcome.work


def is_non_finite(value: Any) -> bool:
    with np.errstate(invalid="ignore"):  # the poison is a signalling NaN
        return is_float(value.dtype) and not np.isfinite(value)
