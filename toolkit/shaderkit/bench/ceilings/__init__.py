"""What a backend's device can do at best, measured as any kernel is."""

import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from math import ceil, prod
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray

from shaderkit.backends.worker import Worker
from shaderkit.bench.against import STUCK_CLOCK
from shaderkit.errors import ShaderkitError, ToolError
from shaderkit.model.matrices import MultiplyAdd
from shaderkit.model.names import DEFAULT_TIMEOUT, USUAL_SUBGROUP_SIZE
from shaderkit.model.source import Scalar, Source
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.case import Case, recorded

Components = tuple[str, str, str, str]

_THREADS = 256
USUAL_COMPONENTS: Components = ("float16", "float16", "float32", "float32")
_CHAINS = 8
_VECTOR_BYTES = 16
_DISPATCH_SECONDS = 2e-3
_LONGEST_DISPATCH_SECONDS = 0.2
"""A tenth of what a GPU's watchdog allows."""
_GROWTH = 8


@dataclass(frozen=True)
class Ceilings:
    bytes_per_second: float
    """Read plus written."""
    flops_per_second: float
    """Of f32 multiply-adds, each counting two."""
    matrix_flops_per_second: float | None
    """Of float16 with float32 sums, where there are matrix units."""


def measure_ceilings(worker: Worker) -> Ceilings:
    matrices = None if worker.device.software else matrix_rate(worker, USUAL_COMPONENTS)
    return Ceilings(_copy_rate(worker), _multiply_add_rate(worker), matrices)


def seconds_to_move(worker: Worker, read: int, written: int) -> float | None:
    """The time of a kernel that only moves so many bytes, if the device can bind them."""
    reads, writes = (max(1, size // _VECTOR_BYTES) for size in (read, written))
    if max(reads, writes) * _VECTOR_BYTES > worker.device.limits.storage_bytes:
        return None
    case = Case(0, {}, memory_limit=1 << 62)
    bind = {
        "source": _incompressible(case, 4 * reads),
        "destination": case.output(4 * writes, "uint32"),
        "counts": {"reads": reads, "writes": writes},
    }
    groups = ceil(max(reads, writes) / (2 * _THREADS))
    rows = ceil(groups / 65_535)
    case.dispatch(groups=(ceil(groups / rows), rows), bind=bind)
    return _seconds(_runner(worker, "move.wgsl"), case)


def _incompressible(case: Case, words: int) -> NDArray[np.uint32]:
    """Not zeros: memory compression would flatter the device."""
    return np.resize(case.random(65_537, "uint32"), words)


def _copy_rate(worker: Worker) -> float:
    device = worker.device
    size = min(16 << 20 if device.software else 256 << 20, device.limits.storage_bytes >> 20 << 20)
    case = Case(0, {})
    source = _incompressible(case, size // 4)
    bind = {"source": source, "destination": case.output(size // 4, "uint32")}
    case.dispatch(groups=(size >> 20, (1 << 20) // 16 // _THREADS), bind=bind)
    return 2 * size / _seconds(_runner(worker, "copy.wgsl"), case)


def _multiply_add_rate(worker: Worker) -> float:
    most, rounds = (64, 64) if worker.device.software else (16_384, 128)

    def case(groups: int) -> Case:
        case = Case(0, {})
        params = {"rounds": rounds, "factor": 0.999, "term": 0.001}
        case.dispatch(
            groups=groups, bind={"sums": case.output(groups * _THREADS), "params": params}
        )
        return case

    runner = _runner(worker, "multiply_add.wgsl")
    groups = most if worker.device.software else _affordable_groups(runner, case, most)
    return groups * _THREADS * rounds * 128 * 2 / _seconds(runner, case(groups))


def _affordable_groups(runner: BackendRunner, case: Callable[[int], Case], most: int) -> int:
    """All of `most`, unless smaller dispatches show that the device is too slow for that."""
    for groups in (most // _GROWTH**2, most // _GROWTH):
        run = partial(runner.run, runner.prepare(recorded(case(groups))))
        if _GROWTH * min(timeit.repeat(run, number=1, repeat=3)) > _LONGEST_DISPATCH_SECONDS:
            return groups
    return most


def matrix_rate(worker: Worker, components: Components) -> float | None:
    """Flops a second of cooperative matrices, at the largest shape that the device offers."""
    device = worker.device
    offered = (offer.multiply_add for offer in device.matrices.offers or () if not offer.up_to)
    shapes = [each.shape for each in offered if each == MultiplyAdd(each.shape, components)]
    if not shapes:
        return None
    m, n, k = max(shapes, key=prod)
    defines: dict[str, Scalar] = {"M": m, "N": n, "K": k}
    defines |= {"OPERAND": f"{components[0]}_t", "SUM": f"{components[3]}_t"}
    groups = 2 if device.software else 4096
    subgroups = groups * _THREADS // (device.matrices.subgroup_size or USUAL_SUBGROUP_SIZE)

    def seconds(rounds: int) -> float:
        case = Case(0, {})
        operands = case.random(4 * k * max(m, n), components[0])
        results = case.output(subgroups * m * n, components[3])
        case.dispatch(
            groups=groups,
            bind={"operands": operands, "results": results, "Params": {"rounds": rounds}},
        )
        return _seconds(_runner(worker, "matrices.comp", defines), case)

    # Devices differ a thousandfold, so a short run tells how long a long one may be.
    rounds = 8
    try:
        if (taken := seconds(rounds)) < _DISPATCH_SECONDS / 2:
            rounds = min(round(rounds * _DISPATCH_SECONDS / max(taken, 1e-6)), 1024)
            taken = seconds(rounds)
    except ShaderkitError:  # say, glslang is missing; other kernels can still be timed
        return None
    return subgroups * rounds * _CHAINS * 2 * m * n * k / taken


def _runner(
    worker: Worker, shader: str, defines: Mapping[str, Scalar] | None = None
) -> BackendRunner:
    source = Source(Path(__file__).with_name(shader), defines or {})
    return BackendRunner({shader: source}, worker, DEFAULT_TIMEOUT)


def _seconds(runner: BackendRunner, case: Case) -> float:
    seconds = median(runner.measure(runner.prepare(recorded(case))).seconds)
    if seconds <= 0:
        raise ToolError(STUCK_CLOCK)
    return seconds
