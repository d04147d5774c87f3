"""Asking the simulator where one element came from."""

from dataclasses import replace

import numpy as np

from shaderkit.model.buffer import Buffer, on_device, part_of, whole
from shaderkit.model.floats import is_float
from shaderkit.model.job import Snapshot
from shaderkit.model.trace import Trace, TraceRequest, Watch
from shaderkit.validate.check.readback import Readback

_QUICK_STEPS = 60_000
"""About a second's worth."""
_MOST_STEPS = 1_500_000


def trace_element(
    run: Readback,
    buffer: Buffer,
    index: tuple[int, ...] | None,
    watches: tuple[Watch, ...] | None = None,
    prints_all: bool = False,
) -> Trace:
    """Runs it again. With no `index`, finds only the last store to the buffer.

    With `watches`, even none, it keeps the names of variables and takes its time.
    """
    prepared, base, width = run.prepared, whole(buffer), buffer.dtype.itemsize
    steps = prepared.job.steps
    if base.snapshot_of:
        snapshots = [number for number, step in enumerate(steps) if isinstance(step, Snapshot)]
        steps = steps[: snapshots[prepared.snapshots.index(base)]]
    launches = sum(not isinstance(step, Snapshot) for step in steps)
    request = TraceRequest(prepared.memory_of[on_device(buffer)], 0, base.nbytes, launches, 0)
    if index is not None:
        value = run.read(buffer)[index] if run.outcome.finished else None
        request = replace(
            request,
            start=int(part_of(np.arange(base.size).reshape(base.shape), buffer)[index]) * width,
            size=width,
            most_steps=_QUICK_STEPS if watches is None else _MOST_STEPS,
            is_non_finite=value is not None and is_float(value.dtype) and not np.isfinite(value),
            watches=watches,
            prints_all=prints_all,
        )
    job = replace(prepared.job, trace=request, work_limit=4 * run.outcome.work + 1)
    trace = run.runner.run(replace(prepared, job=job)).trace
    assert trace is not None
    return trace
