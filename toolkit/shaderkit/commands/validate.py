"""`shaderkit validate`."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.backends.pool import Pool
from shaderkit.commands import selection
from shaderkit.commands.jobs.scheduler import Scheduler
from shaderkit.commands.progress import Listener, ReportBuilder
from shaderkit.commands.searches import validate_all
from shaderkit.commands.shape_option import fits_no_kernel, given_shapes
from shaderkit.errors import UsageError
from shaderkit.gate import changed, git, known, revision, verdict
from shaderkit.model.result import Report, Result
from shaderkit.model.source import Revision
from shaderkit.settings import Settings
from shaderkit.spec import values
from shaderkit.spec.kernel import Kernel, Variant
from shaderkit.validate.cases import replay
from shaderkit.validate.cases.saved import SavedFailures
from shaderkit.validate.cases.shapes import Shapes
from shaderkit.validate.search.variant import SearchOptions


@dataclass(frozen=True)
class ValidateArguments:
    paths: Sequence[Path]
    seed: int
    keywords: Sequence[str] = ()
    backends: Sequence[str] = ()
    cases: int | None = None
    shape: str | None = None
    replay: str | None = None
    timeout: float | None = None
    strict: bool = False
    changed: str | None = None
    shard: tuple[int, int] | None = None
    against: str | None = None
    fail_fast: bool = False
    jobs: int | None = None
    hook_files: set[Path] | None = None
    """What the pre-commit hook counts as changed."""

    @property
    def only_touched(self) -> bool:
        return self.changed is not None or self.hook_files is not None

    @property
    def runs_whole_kernels(self) -> bool:
        """Not one variant, shape or case."""
        picks_variant = any("[" in keyword for keyword in self.keywords)
        return self.replay is None and self.shape is None and not picks_variant

    def selects_all(self, settings: Settings) -> bool:
        given = [path.resolve() for path in self.paths or settings.paths]
        covered = (any(map(path.resolve().is_relative_to, given)) for path in settings.paths)
        return all(covered) and not (self.keywords or self.only_touched or self.shard)


def validate(
    arguments: ValidateArguments, settings: Settings, pool: Pool, listener: Listener
) -> Report:
    builder = ReportBuilder("validate", listener)
    found = selection.find_kernels(arguments.paths, arguments.keywords, settings, arguments.timeout)
    selected = _touched(found.kernels, arguments, settings, builder)
    kernels = _share(selected, arguments.shard, builder)

    def steps(scheduler: Scheduler) -> Iterator[list[Result]]:
        yield from selection.broken_specs(found)
        for results in validate_all(work, backends, scheduler, found.loaded, arguments.fail_fast):
            judged = (known.with_known_failures(r, settings) for r in results)
            yield [_uncompared(r, absent.get(r.kernel)) for r in judged]

    with revision.checked_out(kernels, arguments.against) as earlier:
        kernels, absent = _with_earlier(kernels, earlier)
        work = _work(kernels, arguments, settings, must_match=not found.broken)
        for variant, options in work if len(work) == 1 else ():
            Shapes(variant, options.seed, options.cases).draw_ahead(options.cases)
        backends, missing = (
            selection.choose_backends(pool, arguments.backends) if work else ([], {})
        )
        count = len(work) + len(found.broken)
        listener.begin(count, arguments.seed, selection.describe_devices(pool, backends))
        builder.notes += missing.values()
        with Scheduler(arguments.jobs, pool, listener) as scheduler:
            each = steps(scheduler)
            builder.gather(_until_failure(each, count, builder) if arguments.fail_fast else each)
    was_stopped = arguments.fail_fast and verdict.exit_code(builder.results, ())
    if arguments.runs_whole_kernels and not was_stopped:
        builder.warn_of_known_failures(settings, has_every_kernel=arguments.selects_all(settings))
    # A new kernel must not fail a run that compares others.
    old = [result for result in builder.results if result.kernel not in absent]
    builder.problems += verdict.never_ran(old or builder.results)
    builder.notes += verdict.unsimulated(builder.results)
    if arguments.strict:
        builder.problems += verdict.strict_problems(builder.results)
    if not (arguments.paths or arguments.keywords or found.broken):
        names = [name for k in found.kernels for v in k.variants() for name in (k.name, v.title)]
        builder.notes += known.stale_entries(settings.known_failures, names)
    may_be_empty = bool(builder.results or arguments.only_touched or arguments.shard)
    for kernel in dict.fromkeys(variant.kernel for variant, _ in work):
        if not any(map(kernel.is_meant_for, backends)):
            meant = f"it is meant for {', '.join(kernel.backends or ())}"
            if arguments.backends and may_be_empty:
                builder.notes.append(f"{kernel.name} was left out: {meant}")
            else:
                builder.problems.append(f"{kernel.name} ran on no backend: {meant}")
    report = builder.report(compiler.tool_versions(), arguments.seed)
    if arguments.shard:
        titles = sorted(variant.title for kernel in selected for variant in kernel.variants())
        whole = [titles, sorted(set(arguments.backends)), *sorted(settings.profiles)]
        digest = f"{zlib.crc32(json.dumps(whole).encode()):08x}"
        return replace(report, shard=arguments.shard, selection=digest)
    return report


def _with_earlier(
    kernels: list[Kernel], earlier: Revision | None
) -> tuple[list[Kernel], dict[str, str]]:
    """Also gives, by name, why a kernel has no earlier shaders."""
    if not earlier:
        return kernels, {}
    absent = {k.name: cause for k in kernels if (cause := revision.absence(k, earlier))}
    return [k if k.name in absent else replace(k, against=earlier) for k in kernels], absent


def _uncompared(result: Result, cause: str | None) -> Result:
    if not cause or result.status != "pass":
        return result
    return replace(result, status="skip", reason=f"{cause}; it passes all other checks")


def _until_failure(
    steps: Iterator[list[Result]], count: int, builder: ReportBuilder
) -> Iterator[list[Result]]:
    for done, results in enumerate(steps, 1):
        yield results
        if done < count and verdict.exit_code(results, ()) != verdict.OK:
            builder.notes.append(f"--fail-fast: {count - done} of {count} variants did not run")
            return


def _touched(
    kernels: list[Kernel], arguments: ValidateArguments, settings: Settings, builder: ReportBuilder
) -> list[Kernel]:
    if not arguments.only_touched:
        return kernels
    files, since = set(arguments.hook_files or ()), ""
    if arguments.changed is not None:
        files |= git.changed_files(settings.root, arguments.changed)
        since = f" since {arguments.changed}"
    reasons = changed.touched(kernels, files, settings)
    for kernel, reason in reasons.items():
        builder.note(f"selected {kernel.name}: {reason}")
    if not reasons:
        builder.note(f"no kernel is touched by the changes{since}")
    return list(reasons)


def _share(
    kernels: list[Kernel], shard: tuple[int, int] | None, builder: ReportBuilder
) -> list[Kernel]:
    if shard and kernels:
        index, count = shard
        ours = sorted(kernels, key=lambda kernel: kernel.name)[index - 1 :: count]
        builder.note(f"shard {index}/{count} has {len(ours) or 'none'} of {len(kernels)} kernels")
        kernels = [kernel for kernel in kernels if kernel in ours]
    return kernels


def _work(
    kernels: list[Kernel], arguments: ValidateArguments, settings: Settings, must_match: bool
) -> list[tuple[Variant, SearchOptions]]:
    default_cases = settings.cases if arguments.shape is None else values.ROUND
    options = SearchOptions(
        arguments.seed,
        arguments.cases or default_cases,
        arguments.timeout or settings.timeout,
        profiles=settings.load_profiles(),
    )
    variants = [variant for kernel in kernels for variant in kernel.variants()]
    if arguments.replay is not None:
        token = replay.decode(arguments.replay)
        work = [(v, replace(options, replay=case)) for v in variants if (case := token.case_for(v))]
        lacking = replay.FITS_NO_KERNEL
    elif arguments.shape is not None:
        shapes = given_shapes(arguments.shape, kernels)
        work = [
            (v, replace(options, shape=shapes[v.kernel])) for v in variants if v.kernel in shapes
        ]
        lacking = fits_no_kernel(arguments.shape, kernels)
    else:
        saved = SavedFailures(settings.failures)
        return [(variant, replace(options, saved=saved)) for variant in variants]
    if variants and not work and must_match:
        raise UsageError(lacking)
    return work
