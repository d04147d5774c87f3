"""`shaderkit explain`."""

import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.progress import Listener, ReportBuilder
from shaderkit.errors import UnsupportedError, UsageError
from shaderkit.files import shown, write_atomically
from shaderkit.gate import revision
from shaderkit.model.floats import BFLOAT16
from shaderkit.model.names import SIMULATOR
from shaderkit.model.result import Report, Result
from shaderkit.run.runner import BackendRunner
from shaderkit.settings import Settings
from shaderkit.spec.kernel import Variant
from shaderkit.validate.cases import replay
from shaderkit.validate.check.execution import Execution
from shaderkit.validate.check.readback import Readback
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.variant import SearchOptions, validate_variant
from shaderkit.validate.trace.explaining import expected_values, explanation_of


@dataclass(frozen=True)
class ExplainArguments:
    paths: Sequence[Path]
    replay: str
    at: str | None = None
    prints: Sequence[str] = ()
    all_invocations: bool = False
    dump: Path | None = None
    timeout: float | None = None
    against: str | None = None


def explain(
    arguments: ExplainArguments, settings: Settings, pool: Pool, listener: Listener
) -> Report:
    if arguments.dump and arguments.dump.suffix != ".npz":
        raise UsageError(
            f"--dump takes a file that ends in .npz, and {shown(arguments.dump)} does not"
        )
    token, builder = replay.decode(arguments.replay), ReportBuilder("explain", listener)
    pool.start([SIMULATOR])
    found = selection.find_kernels(arguments.paths, (), settings, arguments.timeout)
    variants = (variant for kernel in found.kernels for variant in kernel.variants())
    work = [(variant, case) for variant in variants if (case := token.case_for(variant))][:1]
    if not (work or found.broken):
        raise UsageError(replay.FITS_NO_KERNEL)
    timeout = arguments.timeout or settings.timeout
    options = SearchOptions(token.seed, timeout=timeout, profiles=settings.load_profiles())

    def steps() -> Iterator[list[Result]]:
        yield from () if work else selection.broken_specs(found)
        for variant, case in work:
            with revision.checked_out([variant.kernel], arguments.against) as earlier:
                variant = replace(variant, kernel=replace(variant.kernel, against=earlier))
                yield [_explained(variant, replace(options, replay=case), arguments, pool)]

    listener.begin(1, None, {})
    builder.gather(steps())
    return builder.report(compiler.tool_versions(), token.seed)


def _explained(
    variant: Variant, options: SearchOptions, arguments: ExplainArguments, pool: Pool
) -> Result:
    # A spec that keeps the simulator out of its usual runs can still be explained.
    variant = replace(variant, kernel=replace(variant.kernel, backends=None))
    simulated: list[tuple[Execution, Oracle]] = []
    options = replace(options, on_simulated=simulated.append)
    (result,) = validate_variant(variant, [SIMULATOR], pool, options)
    result = replace(result, coverage=None, covered_lines=None)
    runs = [(each, oracle) for each, oracle in simulated if each.readback]
    if not runs:
        return result
    execution, oracle = next((pair for pair in runs if pair[0].failures), runs[0])
    with variant.kernel.scope.active():
        run = _with_names(execution)
        if run.outcome.finished:
            with suppress(UnsupportedError):  # the result says why earlier shaders cannot run
                list(against(oracle)(run))  # for the worst element, also if a race was found first
        explanation = explanation_of(
            run, oracle, arguments.at, arguments.prints, arguments.all_invocations
        )
        if arguments.dump:
            write_atomically(arguments.dump, _as_npz(run, oracle))
    return replace(result, explanation=explanation)


def _with_names(execution: Execution) -> Readback:
    """The same run, but of code that keeps the author's names."""
    run = execution.readback
    assert run is not None
    runner = BackendRunner(run.runner.sources, run.runner.worker, run.runner.timeout)
    runner.keeps_names = True
    prepared = runner.prepare(run.plan, plain_path=run.prepared.plain_path)
    prepared = prepared.under(run.prepared.job.behaviour)
    return replace(run, runner=runner, prepared=prepared, wrong_elements={})


def _as_npz(run: Readback, oracle: Oracle) -> bytes:
    name = run.prepared.name
    arrays = {
        name(each): each.initial for each in run.prepared.memory_of if each.initial is not None
    }
    expected = expected_values(run, oracle)
    if run.outcome.finished:
        arrays |= {f"{name(each)}.got": run.read(each) for each in (*run.plan.compared, *expected)}
    arrays |= {f"{name(each)}.expected": values for each, values in expected.items()}
    # `np.savez` takes names as keywords, and a buffer may be called `file`.
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.save(member, array.astype(np.float32) if array.dtype == BFLOAT16 else array)
    return data.getvalue()
