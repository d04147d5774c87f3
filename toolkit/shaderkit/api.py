"""The one-call Python interface."""

import atexit
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs.scheduler import Scheduler
from shaderkit.commands.searches import validate_all
from shaderkit.commands.selection import choose_backends
from shaderkit.errors import Discard, LocatedError, SpecError, UsageError
from shaderkit.files import shown
from shaderkit.model.artifact import Target
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.buffer import buffers_in, map_buffers
from shaderkit.model.names import TARGETS
from shaderkit.model.plan import Buffer
from shaderkit.model.result import Result
from shaderkit.model.source import Scalar, Source
from shaderkit.paths import absolute
from shaderkit.run.runner import BackendRunner, array_lengths
from shaderkit.run.subgroups import with_size_for_shaders
from shaderkit.settings import load_settings
from shaderkit.spec import arguments
from shaderkit.spec.case import Case, recorded
from shaderkit.spec.discovery import collect
from shaderkit.spec.registration import PathText
from shaderkit.spec.supervision import SpecTimeout
from shaderkit.validate.check.limits import over_limit
from shaderkit.validate.search.variant import SearchOptions, run_seed

_ONE_AT_A_TIME = threading.RLock()


@cache
def _pool(process: int) -> Pool:
    """Workers stay warm between calls. A forked child gets its own."""
    pool = Pool()
    atexit.register(lambda: pool.close() if os.getpid() == process else None)
    return pool


def _source(
    path: PathText, defines: Mapping[str, Scalar] | None, include: Iterable[PathText]
) -> Source:
    folders = tuple(absolute(Path(folder)) for folder in arguments.listed("include", include))
    return Source(absolute(Path(path)), dict(defines or {}), folders)


def compile_source(
    source: PathText,
    target: str,
    *,
    defines: Mapping[str, Scalar] | None = None,
    include: Iterable[PathText] = (),
    constants: Mapping[Any, Any] | None = None,
) -> dict[str, bytes]:
    """Translates one shader, and gives the target's files by name. Writes nothing."""
    if target not in TARGETS:
        raise UsageError(f"target={target!r}, but it must be one of {', '.join(TARGETS)}")
    shader = _source(source, defines, include)
    artifact = compiler.build(shader, cast(Target, target), constants=constants)
    return {shader.path.stem + suffix: code for suffix, code in artifact.files.items()}


def run_kernel(
    source: PathText,
    *,
    groups: int | Sequence[int],
    bind: Mapping[Any, Any],
    entry: str = "main",
    constants: Mapping[Any, Any] | None = None,
    defines: Mapping[str, Scalar] | None = None,
    include: Iterable[PathText] = (),
    backend: str = "wgpu",
) -> dict[Any, Any]:
    """Runs one pass, and gives each array in `bind` as the device left it, under the same key.

    So it does a block that holds arrays' addresses. The arguments are not changed; bind zeros for
    an output. On `sim`, a fault is raised.
    """
    shader = _source(source, defines, include)
    case = Case(0, {}, memory_limit=1 << 62)
    with _ONE_AT_A_TIME:
        runner = BackendRunner(
            {shader.path.name: shader}, _pool(os.getpid())[backend], load_settings().timeout
        )
        try:
            case.dispatch(entry, groups=groups, bind=bind, constants=constants)
        except Discard as reason:
            raise UsageError(str(reason)) from None
        plan = recorded(case)
        if finding := over_limit(plan):
            raise UsageError(finding.message)
        prepared = runner.prepare(
            with_size_for_shaders(runner, plan, Behaviour()), inputs_may_change=True
        )
        outcome = runner.run(prepared)
    for fault in outcome.faults:
        raise LocatedError(f"{fault.kind}: {fault.message}", fault.file, fault.line)

    def after(buffer: Buffer) -> NDArray[Any]:
        is_on_device = buffer in prepared.memory_of
        return np.array(prepared.read(outcome, buffer) if is_on_device else buffer.initial)

    return {
        key: map_buffers(after, value)
        for key, value in plan.passes[0].bind.items()
        if isinstance(value, Buffer)
        or key in array_lengths(plan.passes[0])
        or any(each in prepared.memory_of for each in buffers_in(value))
    }


def validate_kernel(
    spec: PathText,
    *,
    name: str | None = None,
    backends: Iterable[str] | None = None,
    cases: int | None = None,
    seed: int | None = None,
) -> list[Result]:
    """Validates the kernels of a spec file, or the one called `name`.

    Gives a result for each variant and backend, with the JSON report's keys as attributes.
    """
    settings = load_settings()
    options = SearchOptions(
        run_seed(None if seed is None else arguments.whole("seed", seed)),
        settings.cases if cases is None else arguments.whole("cases", cases, 1),
        settings.timeout,
        profiles=settings.load_profiles(),
    )
    with _ONE_AT_A_TIME:
        collection = collect([Path(spec)], settings.root, SpecTimeout(settings.timeout))
        for reason in collection.broken.values():
            raise SpecError(reason)
        kernels = [kernel for kernel in collection.kernels if name in (None, kernel.name)]
        if not kernels:
            raise UsageError(
                f"{shown(Path(spec))} has no kernel{f' called {name!r}' if name else ''}"
            )
        pool = _pool(os.getpid())
        requested = (
            settings.backends if backends is None else arguments.listed("backends", backends)
        )
        chosen, _ = choose_backends(pool, requested)
        if not any(kernel.is_meant_for(backend) for kernel in kernels for backend in chosen):
            raise UsageError(f"no kernel of {shown(Path(spec))} is meant for {', '.join(chosen)}")
        work = [(variant, options) for kernel in kernels for variant in kernel.variants()]
        # In this process: the caller's specs may rely on its state.
        with Scheduler(1, pool) as scheduler:
            return [each for results in validate_all(work, chosen, scheduler) for each in results]
