"""Timing a job with a cold cache and fresh state."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate, groupby
from typing import Any

from shaderkit.backends.driver import Command, Copy, Dispatch, Driver, copies_for, placed, run_apart
from shaderkit.model.job import Job

_GPU_ROTATION_BYTES = 512 << 20
"""Several times the largest last-level cache, so that a set is evicted before its next turn."""
_CPU_ROTATION_BYTES = 64 << 20
_MOST_FLUSHES = 64
"""One would empty the cache. The rest keep the GPU busy, or it drops to a fraction of its clock."""
_COPYING_SECONDS = 0.04
"""The most in one submission: far from any watchdog."""
_RUNNING_SECONDS = 0.1
"""The passes of a longer run are submitted one by one, for the same reason."""
_MOST_SETS = 64
_BATCH_SECONDS = 2e-3
"""Long enough to hide the few microseconds that a pair of timestamps costs."""
_WARM_UP_SECONDS = 0.1
_LONGEST_SECONDS = 1.5
_WANTED_ERROR = 0.005

Seconds = tuple[float, ...]
"""Of one run, once for each batch."""


def measure(driver: Driver, job: Job, pipelines: Sequence[Any]) -> Seconds:
    with _batches(driver, job, pipelines) as batches:
        return _sample([batches.time], _LONGEST_SECONDS)[0]


def measure_in_turns(
    driver: Driver, jobs: Sequence[tuple[Job, Sequence[Any]]]
) -> list[tuple[Seconds, tuple[Seconds, ...]]]:
    """For jobs of equally many passes, with their pipelines: the whole of each, and its passes."""
    with ExitStack() as stack:
        sides = [stack.enter_context(_batches(driver, *each)) for each in jobs]
        longest, count = _LONGEST_SECONDS * len(sides), sides[0].passes
        wholes = _sample([side.time for side in sides], longest)
        passes = [
            _sample([partial(side.time, index) for side in sides], longest / count)
            if count > 1
            else wholes
            for index in range(count)
        ]
    return [(whole, tuple(each[side] for each in passes)) for side, whole in enumerate(wholes)]


@contextmanager
def _batches(driver: Driver, job: Job, pipelines: Sequence[Any]) -> Iterator["_Batches"]:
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
        driver.run(uploads, [], [])
        copier = _Copier(driver, Copy(create(rotation // 2), create(rotation // 2), rotation // 2))
        copier.run(fills)

        runs = [_dispatches(driver, job, pipelines, to) for to in sets]
        restores = [[Copy(pristine[i], to[i], sizes[i]) for i in states] for to in sets]
        yield _Batches(driver, runs, restores, copier)
    finally:
        for buffer in owned:
            driver.destroy_buffer(buffer)


def _dispatches(
    driver: Driver, job: Job, pipelines: Sequence[Any], buffers: Sequence[Any]
) -> list[Dispatch]:
    """For one set of buffers. Its addresses and the API's copies are put in place, untimed."""
    job = placed(driver, job, buffers)
    launches = job.launches
    run = [Dispatch(*pair, buffers) for pair in zip(pipelines, launches, strict=True)]
    uploads = [(to, m.data) for to, m in zip(buffers, job.memories, strict=True) if m.addresses]
    if uploads or any(launch.copies for launch in launches):
        commands = [c for each in run for c in (*copies_for(each.launch, job, buffers), each)]
        run_apart(driver, uploads, commands, [])
    return run


class _Copier:
    """Times large copies, and then fills no submission with more than it does in a set time."""

    def __init__(self, driver: Driver, flush: Copy) -> None:
        self._driver = driver
        self.flushes = [flush]
        most = 1 if driver.device.software else _MOST_FLUSHES
        # Whole submissions are timed, since the wait for a single copy may be mostly latency.
        while len(self.flushes) < most and any(self._has_room_to_double() for _ in range(3)):
            self.flushes *= 2
        self._most_bytes = len(self.flushes) * flush.size

    def _has_room_to_double(self) -> bool:
        start = time.perf_counter()
        self._driver.run([], self.flushes, [])
        return 2 * (time.perf_counter() - start) < _COPYING_SECONDS

    def run(self, copies: Sequence[Copy]) -> None:
        ends = accumulate(copy.size for copy in copies)
        for _, part in groupby(zip(ends, copies, strict=True), lambda e: e[0] // self._most_bytes):
            self._driver.run([], [copy for _, copy in part], [])


class _Batches:
    """Runs of one job, each on the next set of buffers."""

    def __init__(
        self,
        driver: Driver,
        runs: list[list[Dispatch]],
        restores: list[list[Copy]],
        copier: _Copier,
    ) -> None:
        self._driver, self._runs, self._restores = driver, runs, restores
        self._copier = copier
        self.passes = len(runs[0])
        self._length = 1
        self._is_long = self.passes > 1
        self._is_long = self._is_long and all(self.time() > _RUNNING_SECONDS for _ in range(2))
        once = max(self.time(), 1e-7)
        if once < _WARM_UP_SECONDS:
            once = max(self.time(), 1e-7)
        # Without enough sets to outgrow the cache, a second turn would find its data there.
        may_repeat = not restores[0] and len(runs) < _MOST_SETS
        most = _MOST_SETS if may_repeat else len(runs)
        self._length = max(1, min(round(_BATCH_SECONDS / once), most))
        start = time.perf_counter()
        while time.perf_counter() - start + once < _WARM_UP_SECONDS:
            self.time()

    def time(self, only: int | None = None) -> float:
        """The seconds of one run, or of `only` that pass, after those before it ran untimed."""
        first, last = (0, self.passes) if only is None else (only, only + 1)
        runs, length = self._runs, self._length
        self._copier.run([copy for restore in self._restores[:length] for copy in restore])
        before: list[Command] = [*self._copier.flushes]
        if self._is_long:
            run_apart(self._driver, [], [*before, *runs[0][:first]], [])
            return sum(self._driver.time([], [each]) for each in runs[0][first:last])
        before += [each for run in runs[:length] for each in run[:first]]
        commands = [each for turn in range(length) for each in runs[turn % len(runs)][first:last]]
        return self._driver.time(before, commands) / length


def _sample(timers: Sequence[Callable[[], float]], longest: float) -> list[Seconds]:
    """Equally many of each, in turns. The order flips, so that none always follows another."""
    samples: list[list[float]] = [[] for _ in timers]
    turns = list(zip(timers, samples, strict=True))
    start = time.perf_counter()
    while len(samples[0]) < 5 or not (
        all(map(_is_settled, samples)) or time.perf_counter() - start > longest
    ):
        for timer, seconds in turns:
            seconds.append(timer())
        turns.reverse()
    return [tuple(seconds) for seconds in samples]


def _is_settled(seconds: list[float]) -> bool:
    """Whether the median's standard error, about 0.93 IQR / √n, is small enough."""
    low, median, high = statistics.quantiles(seconds)
    return (
        len(seconds) >= 25 and 0.93 * (high - low) <= _WANTED_ERROR * median * len(seconds) ** 0.5
    )
