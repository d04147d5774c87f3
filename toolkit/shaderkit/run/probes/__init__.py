"""Facts about a driver that only running a shader can tell."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from shaderkit.backends.worker import Worker
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.names import DEFAULT_TIMEOUT
from shaderkit.model.plan import Buffer, Pass, Place, Plan
from shaderkit.model.source import Source
from shaderkit.run.runner import BackendRunner

_TRIPS = 300_000


def _ask(worker: Worker, shader: str, question: int) -> int:
    words = np.array([question, 1], np.uint32)
    number = Buffer("state", words.shape, words.dtype, words)
    step = Pass("main", (1, 1, 1), {"number": number}, {}, Place(__file__, 1))
    runner = BackendRunner(
        {shader: Source(Path(__file__).with_name(shader))}, worker, DEFAULT_TIMEOUT
    )
    prepared = runner.prepare(Plan((number,), (step,)))
    return int(prepared.read(runner.run(prepared), number)[0])


@lru_cache(maxsize=16)
def loop_cap(worker: Worker) -> int | None:
    """After how many trips the driver silently ends loops, as older Mesa does."""
    trips = _ask(worker, "loop_cap.wgsl", _TRIPS) if worker.device.software else _TRIPS
    return None if trips == _TRIPS else trips


@lru_cache(maxsize=16)
def behaviour(worker: Worker) -> Behaviour:
    """The device's choices, as far as they can be told, for the simulator to match them."""
    if "subgroups" not in worker.device.features:
        return Behaviour()
    return Behaviour(subgroup_size=_ask(worker, "subgroup_size.wgsl", 0))
