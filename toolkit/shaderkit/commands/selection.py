"""Which kernels and backends a command works on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from shaderkit.backends.pool import Pool
from shaderkit.errors import ToolError, UsageError
from shaderkit.files import shown
from shaderkit.model.names import BACKENDS, SPEC_SUFFIX
from shaderkit.model.result import Result
from shaderkit.settings import Settings

if TYPE_CHECKING:
    from shaderkit.spec.discovery import Collection
    from shaderkit.spec.kernel import Kernel


def paths_or_default(paths: Sequence[Path], settings: Settings) -> Sequence[Path]:
    if not paths and not settings.file and not settings.paths[0].exists():
        raise UsageError(
            "no kernel found: there is no shaders/ here. Name a path, or run `shaderkit init`."
        )
    return paths or settings.paths


def find_kernels(
    paths: Sequence[Path], keywords: Sequence[str], settings: Settings, timeout: float | None = None
) -> "Collection":
    from shaderkit.spec.discovery import collect  # slow to load: let the workers start first
    from shaderkit.spec.supervision import SpecTimeout

    paths = paths_or_default(paths, settings)
    found = collect(paths, settings.root, SpecTimeout(timeout or settings.timeout, may_exit=True))
    names = [kernel.name for kernel in found.kernels]
    if not names and not found.broken:
        places = ", ".join(map(shown, paths))
        hint = "`shaderkit new SHADER` writes one"
        raise UsageError(f"no kernel found: there is no *{SPEC_SUFFIX} in {places}; {hint}")
    for keyword in keywords:
        if not found.broken and not any(_picked(kernel, [keyword]) for kernel in found.kernels):
            raise UsageError(f"no kernel has {keyword!r} in its name; there are {', '.join(names)}")
    found.kernels = [each for kernel in found.kernels for each in _picked(kernel, keywords)]
    return found


def _picked(kernel: "Kernel", keywords: Sequence[str]) -> list["Kernel"]:
    """A keyword that is the whole title of a variant picks only that one."""
    if not keywords or any(keyword.lower() in kernel.name.lower() for keyword in keywords):
        return [kernel]
    return [
        replace(kernel, choices={macro: (value,) for macro, value in variant.values.items()})
        for variant in kernel.variants()
        if variant.title in keywords
    ]


def broken_specs(found: "Collection") -> Iterator[list[Result]]:
    for path, reason in found.broken.items():
        yield [
            Result(path.name.removesuffix(SPEC_SUFFIX), "error", source=shown(path), reason=reason)
        ]


def choose_backends(
    pool: Pool, requested: Sequence[str], default: Sequence[str] = BACKENDS
) -> tuple[list[str], Mapping[str, str]]:
    """The backends to use, and why this machine lacks the others. A requested one must be there."""
    present, missing = pool.partition(requested or default)
    names = [worker.backend.name for worker in present]
    lacks_device = pool.device and not any(worker.backend.has_driver for worker in present)
    if missing and (requested or not names or lacks_device):
        raise ToolError("\n".join(missing.values()))
    return names, missing


def describe_devices(pool: Pool, backends: Sequence[str]) -> dict[str, str]:
    return {name: pool[name].device.description for name in backends}
