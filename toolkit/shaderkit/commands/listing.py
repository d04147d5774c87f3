"""`shaderkit list`: which backends and profiles can run which kernels. It runs nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.needs import needs_of
from shaderkit.commands.units import simplest_plan
from shaderkit.errors import CompileError, SpecError, ToolError, UnsupportedError
from shaderkit.files import shown
from shaderkit.model.names import BACKENDS, PROFILES
from shaderkit.profiles.profile import load
from shaderkit.run.runner import BackendRunner
from shaderkit.settings import Settings
from shaderkit.spec.kernel import Variant
from shaderkit.validate.search.results import runners_for

_State = tuple[str, str | None]
"""A cell, and its reason."""


@dataclass(frozen=True)
class Row:
    title: str
    spec: str
    cells: dict[str, str]
    """By backend: yes, skip, fail, error, missing, or - where the kernel is not meant for it."""
    reasons: dict[str, str]
    needs: dict[str, str] = field(default_factory=dict)


def rows(paths: Sequence[Path], keywords: Sequence[str], settings: Settings) -> Iterator[Row]:
    profiles = list(map(load, dict.fromkeys((*PROFILES, *settings.profiles))))
    with Pool() as pool:
        pool.start(BACKENDS)
        found = selection.find_kernels(paths, keywords, settings)
        for path, reason in found.broken.items():
            yield Row(path.name, shown(path), dict.fromkeys(BACKENDS, "error"), {"spec": reason})
        _, missing = pool.partition(BACKENDS)
        present = [name for name in BACKENDS if name not in missing]
        for kernel in found.kernels:
            for variant in kernel.variants():
                states: dict[str, _State] = dict.fromkeys(
                    filter(kernel.is_meant_for, missing), ("missing", None)
                )
                with kernel.scope.active():
                    for runner in runners_for(variant, present, pool, settings.timeout):
                        states[runner.name] = _state(variant, runner)
                    needs = needs_of(variant, profiles, settings.timeout)
                cells = {name: states[name][0] if name in states else "-" for name in BACKENDS}
                reasons = {name: why for name, (_, why) in states.items() if why}
                yield Row(variant.title, shown(kernel.spec), cells, reasons, needs)


def _state(variant: Variant, runner: BackendRunner) -> _State:
    try:
        if (plan := simplest_plan(variant)) is None:
            return "error", "every shape was discarded"
        runner.prepare(plan)
    except UnsupportedError as error:
        return "skip", str(error)
    except CompileError as error:
        return "fail", str(error)
    except (SpecError, ToolError) as error:
        return "error", str(error)
    return "yes", None
