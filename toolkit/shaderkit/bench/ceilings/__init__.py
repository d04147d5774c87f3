"""What a backend's device can do at best, measured as any kernel is."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np

from shaderkit.backends.worker import Worker
from shaderkit.model.names import DEFAULT_TIMEOUT
from shaderkit.model.source import Source
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.case import Case, recorded

_THREADS = 256


@dataclass(frozen=True)
class Ceilings:
    bytes_per_second: float
    """Read plus written."""
    flops_per_second: float
    """Of f32 multiply-adds, each counting two."""


def measure_ceilings(worker: Worker) -> Ceilings:
    return Ceilings(_copy_rate(worker), _multiply_add_rate(worker))


def _copy_rate(worker: Worker) -> float:
    device = worker.device
    size = min(16 << 20 if device.software else 256 << 20, device.limits.storage_bytes >> 20 << 20)
    case = Case(0, {})
    # Not zeros: memory compression would flatter the copy.
    source = np.resize(case.random(65_537, "uint32"), size // 4)
    bind = {"source": source, "destination": case.output(size // 4, "uint32")}
    case.dispatch(groups=(size >> 20, (1 << 20) // 16 // _THREADS), bind=bind)
    return 2 * size / _seconds(worker, "copy.wgsl", case)


def _multiply_add_rate(worker: Worker) -> float:
    groups, rounds = (64, 64) if worker.device.software else (16_384, 128)
    case = Case(0, {})
    params = {"rounds": rounds, "factor": 0.999, "term": 0.001}
    case.dispatch(groups=groups, bind={"sums": case.output(groups * _THREADS), "params": params})
    return groups * _THREADS * rounds * 128 * 2 / _seconds(worker, "multiply_add.wgsl", case)


def _seconds(worker: Worker, shader: str, case: Case) -> float:
    runner = BackendRunner(
        {shader: Source(Path(__file__).with_name(shader))}, worker, DEFAULT_TIMEOUT
    )
    return median(runner.measure(runner.prepare(recorded(case))).seconds)
