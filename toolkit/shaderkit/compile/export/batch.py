"""`shaderkit compile`: many sources to many targets, in parallel, into one folder."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from shaderkit.compile.artifacts import fulfil
from shaderkit.compile.export import filenames, specializations
from shaderkit.compile.export.outputs import OutputFolder
from shaderkit.compile.parallel import Translators, processors
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import dependencies
from shaderkit.errors import CompileError, ShaderkitError, UnsupportedError
from shaderkit.files import shown
from shaderkit.model.artifact import Artifact, Feature, Target, WorkgroupSize
from shaderkit.model.names import DEFAULT_TIMEOUT
from shaderkit.model.result import Finding, Result
from shaderkit.model.source import Constants, Scalar, Source
from shaderkit.profiles.needs import fits_none
from shaderkit.toolchain.timeout import CompilerTimeout


@dataclass(frozen=True)
class Unit:
    """One source with one set of defines and constants. Units of equal code share their files."""

    name: str
    """What the names of its files start with."""
    source: Source
    variant: Mapping[str, Scalar] = field(default_factory=dict)
    """Those of the source's defines that go into the names."""
    constants: Constants = field(default_factory=dict)
    array_lengths: Mapping[str | tuple[int, int], int] = field(default_factory=dict)
    entries: Collection[str] | None = None
    """Those that a spec runs; `None` for a bare source."""
    features: Mapping[Target, frozenset[Feature]] = field(default_factory=dict)
    """For some targets, all that the code may use."""
    is_profiled: bool = False
    workgroup_size: WorkgroupSize | None = None


@dataclass(frozen=True)
class Delivery:
    """A result, with its code if there is any, and the units that have that code."""

    result: Result
    units: tuple[Unit, ...]
    artifact: Artifact | None


_BuildOutcome = Artifact | ShaderkitError
_BuiltUnit = tuple[Unit, _BuildOutcome]


def compile_units(
    units: Iterable[Unit],
    targets: Sequence[Target],
    out_dir: Path,
    *,
    check: bool,
    timeout: float = DEFAULT_TIMEOUT,
) -> Iterator[Delivery]:
    """One for each distinct code and target. With `check`, nothing is written."""
    groups: dict[str, list[Unit]] = {}
    for unit in units:
        groups.setdefault(filenames.labelled(unit.name, unit.variant).casefold(), []).append(unit)
    sources = {
        path for group in groups.values() for unit in group for path in dependencies(unit.source)
    }
    folder = OutputFolder(out_dir, sources)
    targets = list(dict.fromkeys(targets))
    translators, pool = Translators(), ThreadPoolExecutor(processors())

    def attempts(unit: Unit) -> list[_BuildOutcome]:
        # One after another, so that later targets find the earlier ones' work in the cache.
        with CompilerTimeout(timeout).applied():
            is_bare = unit.entries is None
            return [_attempt(unit, target, translators, as_defaults=is_bare) for target in targets]

    try:
        jobs = [
            (group, [pool.submit(attempts, unit) for unit in group]) for group in groups.values()
        ]
        for group, futures in jobs:
            by_target = zip(*(future.result() for future in futures), strict=True)
            for target, outcomes in zip(targets, by_target, strict=True):
                for stem, sharing in _named(group, outcomes):
                    unit, outcome = sharing[0]
                    if any(each.entries and each.constants for each in group):
                        with CompilerTimeout(timeout).applied():
                            outcome = _as_tested(sharing, translators)
                    yield Delivery(
                        _deliver(folder, stem, unit, target, outcome, check),
                        tuple(each for each, _ in sharing),
                        outcome if isinstance(outcome, Artifact) else None,
                    )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        translators.close()


def request_for(unit: Unit, target: Target, *, as_defaults: bool) -> BuildRequest:
    return BuildRequest(
        target,
        unit.features.get(target),
        unit.constants,
        unit.array_lengths,
        None if unit.entries is None else frozenset(unit.entries),
        bool((as_defaults and unit.constants) or unit.workgroup_size),
        workgroup_size=unit.workgroup_size,
    )


def _attempt(
    unit: Unit, target: Target, translators: Translators, *, as_defaults: bool
) -> _BuildOutcome:
    try:
        request = request_for(unit, target, as_defaults=as_defaults)
        return fulfil(unit.source, request, translators.translate)
    except ShaderkitError as error:
        return error


def _as_tested(sharing: list[_BuiltUnit], translators: Translators) -> _BuildOutcome:
    """The one code of these units, with their constants as its defaults and in its reflection."""
    unit, outcome = sharing[0]
    if not isinstance(outcome, Artifact) or unit.entries is None:
        return outcome
    uses = [
        specializations.ConstantsUse(tuple(each.entries or ()), each.constants, built)
        for each, built in sharing
        if isinstance(built, Artifact)
    ]
    constants = specializations.defaults(uses)
    if not specializations.is_as_declared(uses[0], constants):
        entries = {entry for use in uses for entry in use.entries}
        unit = replace(unit, constants=constants, entries=entries)
        outcome = _attempt(unit, outcome.target, translators, as_defaults=True)
    if not isinstance(outcome, Artifact):
        return outcome
    return replace(outcome, specializations=specializations.listed(uses))


def _named(
    group: list[Unit], outcomes: Sequence[_BuildOutcome]
) -> Iterator[tuple[str, list[_BuiltUnit]]]:
    """A name for each distinct code, and the units that have it."""
    distinct: dict[tuple[Path, str], list[_BuiltUnit]] = {}
    for unit, outcome in zip(group, outcomes, strict=True):
        identity = outcome.key if isinstance(outcome, Artifact) else str(outcome)
        distinct.setdefault((unit.source.path, identity), []).append((unit, outcome))
    paths = list(dict.fromkeys(unit.source.path for unit in group))
    for path in paths:
        own = [sharing for (source, _), sharing in distinct.items() if source == path]
        settings = [_settings(*sharing[0]) for sharing in own]
        first, _ = own[0][0]
        stem = filenames.labelled(filenames.among(first.name, path, paths), first.variant)
        yield from zip(filenames.distinct_stems(stem, settings), own, strict=True)


def _settings(unit: Unit, outcome: _BuildOutcome) -> dict[str, object]:
    fixed = filenames.fixed_settings(outcome) if isinstance(outcome, Artifact) else {}
    return {**unit.source.defines, **fixed}


def _deliver(
    folder: OutputFolder, stem: str, unit: Unit, target: Target, outcome: _BuildOutcome, check: bool
) -> Result:
    result = Result(unit.name, "pass", unit.variant, target=target, source=shown(unit.source.path))
    if isinstance(outcome, CompileError):
        file = shown(outcome.file or unit.source.path)
        finding = Finding("compile", outcome.message, file=file, line=outcome.line)
        return replace(result, status="fail", findings=(finding,))
    if isinstance(outcome, UnsupportedError):
        if check and (leftovers := folder.leftovers(stem, target)):
            return replace(result, status="fail", reason=f"{_stale(leftovers)}, since {outcome}")
        return replace(result, status="skip", reason=str(outcome))
    if not isinstance(outcome, Artifact):
        return replace(result, status="error", reason=str(outcome))
    result = replace(
        result,
        warnings=outcome.warnings
        + _ignored_constants(unit, outcome)
        + _beyond_every_profile(unit, outcome),
    )
    files = tuple(map(shown, folder.paths(stem, outcome)[:-1]))
    if check:
        if stale := folder.stale(stem, outcome):
            return replace(
                result, status="fail", files=files, reason=f"{_stale(stale)}; run without --check"
            )
        return replace(result, files=files)
    try:
        folder.write(stem, outcome, unit.source.path, unit.variant)
    except OSError as error:
        return replace(
            result, status="error", reason=f"{files[0]} cannot be written: {error.strerror}"
        )
    except ShaderkitError as error:
        return replace(result, status="error", reason=str(error))
    return replace(result, files=files)


def _stale(paths: list[Path]) -> str:
    return ", ".join(
        f"{shown(path)} is {'stale' if path.exists() else 'missing'}" for path in paths
    )


def _ignored_constants(unit: Unit, artifact: Artifact) -> tuple[str, ...]:
    declared = {str(key) for constant in artifact.constants for key in (constant.name, constant.id)}
    unknown = [key for key in unit.constants if str(key) not in declared and unit.entries is None]
    return tuple(f"it declares no constant {key}" for key in unknown)


def _beyond_every_profile(unit: Unit, artifact: Artifact) -> tuple[str, ...]:
    used = (e for e in artifact.entry_points if unit.entries is None or e.name in unit.entries)
    return () if unit.is_profiled else tuple(text for e in used for text in fits_none(artifact, e))
