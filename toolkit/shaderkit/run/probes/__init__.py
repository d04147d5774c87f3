"""Facts about a driver that only running a shader can tell."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from shaderkit.backends.worker import Worker
from shaderkit.model.names import DEFAULT_TIMEOUT
from shaderkit.model.source import Source
from shaderkit.run.lane import Lane
from shaderkit.spec.case import Case, recorded

_TRIPS = 300_000


def _ask(worker: Worker, shader: str, question: int) -> int:
    case = Case(0, {})
    number = case.state(np.array([question, 1], np.uint32))
    case.dispatch(groups=1, bind={"number": number})
    lane = Lane({shader: Source(Path(__file__).with_name(shader))}, worker, DEFAULT_TIMEOUT)
    prepared = lane.prepare(recorded(case))
    return int(prepared.read(lane.run(prepared), number)[0])


@lru_cache(maxsize=16)
def loop_cap(worker: Worker) -> int | None:
    """After how many trips the driver silently ends loops, as older Mesa does."""
    trips = _ask(worker, "loop_cap.wgsl", _TRIPS) if worker.device.software else _TRIPS
    return None if trips == _TRIPS else trips


@lru_cache(maxsize=16)
def subgroup_size(worker: Worker) -> int:
    return _ask(worker, "subgroup_size.wgsl", 0)
