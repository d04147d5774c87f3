"""`shaderkit profile`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.progress import Listener, ReportBuilder, status_of
from shaderkit.commands.shape_option import fits_no_kernel, given_shapes
from shaderkit.errors import UsageError
from shaderkit.gate import verdict
from shaderkit.model.counts import BANK_BYTES, BANKS, LANES, SECTOR_BYTES
from shaderkit.model.names import SIMULATOR
from shaderkit.model.result import Report, Result
from shaderkit.profiling.variant import VULKAN, profile_variant
from shaderkit.settings import Settings
from shaderkit.spec.kernel import Kernel, Shape

_MODEL = (
    f"these are counts, not times, for subgroups of {LANES} lanes, {BANKS} banks of {BANK_BYTES} "
    f"bytes and sectors of {SECTOR_BYTES} bytes, with no caches and NVIDIA's layout of matrices"
)
_SAMPLE = "only a few workgroups of a large shape are simulated, and no reference is computed"


@dataclass(frozen=True)
class ProfileArguments:
    paths: Sequence[Path]
    keywords: Sequence[str] = ()
    shape: str | None = None


def profile(
    arguments: ProfileArguments, settings: Settings, pool: Pool, listener: Listener
) -> Report:
    pool.start([SIMULATOR, VULKAN])
    found = selection.find_kernels(arguments.paths, arguments.keywords, settings)
    shapes: dict[Kernel, Shape] = {kernel: {} for kernel in found.kernels}
    if arguments.shape is not None:
        shapes = given_shapes(arguments.shape, found.kernels)
        if not (shapes or found.broken):
            raise UsageError(fits_no_kernel(arguments.shape, found.kernels))
    variants = [variant for kernel in shapes for variant in kernel.variants()]

    def steps() -> Iterator[list[Result]]:
        yield from selection.broken_specs(found)
        for each in variants:
            status = status_of(each.title, listener)
            yield [profile_variant(each, shapes[each.kernel], pool, settings.timeout, status)]

    builder = ReportBuilder("profile", listener, notes=[_MODEL, _SAMPLE])
    listener.begin(len(variants) + len(found.broken), None, {})
    builder.gather(steps())
    if any(result.pipelines for result in builder.results):
        builder.notes.append(f"the driver's statistics are from {pool[VULKAN].device.description}")
    builder.problems += verdict.never_ran(builder.results)
    return builder.report(compiler.tool_versions())
