"""Timing a job with a cold cache and fresh state."""

import statistics
import time
from collections.abc import Sequence
from typing import Any

from shaderkit.backends.driver import Command, Copy, Dispatch, Driver, copies_for, placed
from shaderkit.model.job import Job, Launch

_GPU_ROTATION_BYTES = 512 << 20
"""Several times the largest last-level cache, so that a set is evicted before its next turn."""
_CPU_ROTATION_BYTES = 64 << 20
_GPU_FLUSHES = 64
"""One would empty the cache. The rest keep the GPU busy, or it drops to a fraction of its clock."""
_MOST_SETS = 64
_BATCH_SECONDS = 2e-3
"""Long enough to hide the few microseconds that a pair of timestamps costs."""
_WARM_UP_SECONDS = 0.1
_LONGEST_SECONDS = 1.5
_WANTED_ERROR = 0.005


def measure(driver: Driver, job: Job, pipelines: Sequence[Any]) -> tuple[float, ...]:
    """The seconds of one run, once for each batch."""
    owned: list[Any] = []

    def create(size: int) -> Any:
        owned.append(driver.create_buffer(size))
        return owned[-1]

    sizes = [memory.data.size for memory in job.memories]
    states = [index for index, memory in enumerate(job.memories) if memory.role == "state"]
    rotation = _CPU_ROTATION_BYTES if driver.device.software else _GPU_ROTATION_BYTES
    # A set with state runs once a batch, so a batch needs more sets to be long enough.
    wanted = rotation * (4 if states else 1)
    count = min(_MOST_SETS, -(-wanted // max(1, sum(sizes))))
    try:
        sets = [[create(size) for size in sizes] for _ in range(count)]
        pristine = {index: create(sizes[index]) for index in states}
        uploads = [(buffer, m.data) for buffer, m in zip(sets[0], job.memories, strict=True)]
        uploads += [(buffer, job.memories[index].data) for index, buffer in pristine.items()]
        fills = [Copy(*each) for to in sets[1:] for each in zip(sets[0], to, sizes, strict=True)]
        driver.run(uploads, fills, [])

        runs = [_dispatches(driver, job, pipelines, to) for to in sets]
        restores = [[Copy(pristine[i], to[i], sizes[i]) for i in states] for to in sets]
        flush = Copy(create(rotation // 2), create(rotation // 2), rotation // 2)
        return _sample(driver, runs, restores, flush)
    finally:
        for buffer in owned:
            driver.destroy_buffer(buffer)


def _dispatches(
    driver: Driver, job: Job, pipelines: Sequence[Any], buffers: Sequence[Any]
) -> list[Dispatch]:
    """For one set of buffers. Its addresses and the API's copies are put in place, untimed."""
    job = placed(driver, job, buffers)
    launches = [step for step in job.steps if isinstance(step, Launch)]
    run = [Dispatch(*pair, buffers) for pair in zip(pipelines, launches, strict=True)]
    uploads = [(to, m.data) for to, m in zip(buffers, job.memories, strict=True) if m.addresses]
    if uploads or any(launch.copies for launch in launches):
        commands = [c for each in run for c in (*copies_for(each.launch, job, buffers), each)]
        driver.run(uploads, commands, [])
    return run


def _sample(
    driver: Driver, runs: list[list[Dispatch]], restores: list[list[Copy]], flush: Copy
) -> tuple[float, ...]:
    flushes = [flush] * (1 if driver.device.software else _GPU_FLUSHES)

    def batch(length: int) -> float:
        before: list[Command] = [copy for restore in restores[:length] for copy in restore]
        commands = [each for turn in range(length) for each in runs[turn % len(runs)]]
        return driver.time([*before, *flushes], commands) / length

    once = max(batch(1), 1e-7)
    if once < _WARM_UP_SECONDS:
        once = max(batch(1), 1e-7)
    # Without enough sets to outgrow the cache, a second turn would find its data there.
    may_repeat = not restores[0] and len(runs) < _MOST_SETS
    length = max(1, min(round(_BATCH_SECONDS / once), _MOST_SETS if may_repeat else len(runs)))

    start = time.perf_counter()
    while time.perf_counter() - start + once < _WARM_UP_SECONDS:
        batch(length)
    seconds: list[float] = []
    start = time.perf_counter()
    while len(seconds) < 5 or not (
        _is_settled(seconds) or time.perf_counter() - start > _LONGEST_SECONDS
    ):
        seconds.append(batch(length))
    return tuple(seconds)


def _is_settled(seconds: list[float]) -> bool:
    """Whether the median's standard error, about 0.93 IQR / √n, is small enough."""
    low, median, high = statistics.quantiles(seconds)
    return (
        len(seconds) >= 25 and 0.93 * (high - low) <= _WANTED_ERROR * median * len(seconds) ** 0.5
    )
