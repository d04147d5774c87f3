"""`shaderkit compile`: what to compile, from specs and bare sources."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import cast

from shaderkit import compile as compiler
from shaderkit.commands import selection
from shaderkit.commands.profiled import ProfiledUnits
from shaderkit.commands.progress import Listener, ReportBuilder
from shaderkit.commands.sources import SourceFlags, shaders_among
from shaderkit.errors import UsageError
from shaderkit.excerpts import with_excerpt
from shaderkit.files import shown
from shaderkit.model.artifact import Target, WorkgroupSize
from shaderkit.model.names import SPEC_SUFFIX
from shaderkit.model.result import Report, Result, Verification
from shaderkit.model.source import BindKey, Number, Source
from shaderkit.paths import absolute, files_under, source_stem
from shaderkit.report.wording import outcome
from shaderkit.settings import Settings


@dataclass(frozen=True)
class CompileArguments:
    paths: Sequence[Path]
    targets: Sequence[str]
    out: Path | None
    defines: Mapping[str, str]
    include: Sequence[Path]
    constants: Mapping[str, Number]
    array_lengths: Mapping[BindKey, int]
    check: bool
    preamble: Path | None = None
    workgroup_size: WorkgroupSize | None = None
    verify: bool = False

    @property
    def flags(self) -> SourceFlags:
        return SourceFlags(self.defines, self.include, self.preamble)


def compile_paths(arguments: CompileArguments, settings: Settings, listener: Listener) -> Report:
    builder = ReportBuilder("compile", listener)
    out = (arguments.out or settings.out).absolute()
    given = list(map(absolute, selection.paths_or_default(arguments.paths, settings)))
    listed = {
        path: [f for f in files_under(path) if out not in f.parents or out == path]
        for path in given
        if path.is_dir()
    }
    specs = [path for path in given if path.suffix.lower() == ".py" and path not in listed]
    specs += [f for files in listed.values() for f in files if f.name.lower().endswith(SPEC_SUFFIX)]

    units: list[compiler.Unit] = []
    broken: list[list[Result]] = []
    if specs:
        from shaderkit.commands.units import units_of_specs  # bare sources need no numpy

        units, broken = units_of_specs(specs, settings)
    claimed = {path for unit in units for path in compiler.dependencies(unit.source)}
    units += [
        _bare(path, path.parent) for path in given if path not in listed and path not in specs
    ]
    for folder, files in listed.items():
        shaders, others = shaders_among([f for f in files if f not in claimed], arguments.flags)
        units += (_bare(path, folder) for path in shaders)
        builder.notes += (
            f"{shown(path)} was passed over: it has no compute entry point" for path in others
        )
    if not units and not broken:
        raise UsageError(f"no shader or spec found in {', '.join(map(shown, given))}")

    targets = cast(list[Target], list(dict.fromkeys(arguments.targets or settings.targets)))
    units = [_with_flags(unit, arguments) for unit in _with_variants(units, arguments.defines)]
    listener.begin(len(units) + len(broken), None, {})

    def steps() -> Iterator[list[Result]]:
        unverified = Verification(None) if arguments.verify else None
        yield from ([replace(each, verification=unverified) for each in row] for row in broken)
        profiled = ProfiledUnits(units, settings)
        delivered = compiler.compile_units(
            profiled.units, targets, out, check=arguments.check, timeout=settings.timeout
        )
        by_source = groupby(delivered, lambda each: (each.result.title, each.result.source))
        if arguments.verify:
            from shaderkit.commands.verify import verified  # slow to load

            rows = verified([list(row) for _, row in by_source], settings.timeout, listener)
        else:
            rows = ([each.result for each in row] for _, row in by_source)
        for row in rows:
            by_target: dict[str | None, list[Result]] = {}
            for result in row:
                by_target.setdefault(result.target, []).append(profiled.with_breaches(result))
            yield list(map(_joined, by_target.values()))

    builder.gather(steps())
    if not any(result.status != "skip" for result in builder.results):
        builder.problems.append("nothing was compiled")
    is_whole = not (
        arguments.paths or arguments.defines or arguments.constants or builder.interrupted
    )
    if is_whole and all(outcome(result) in ("pass", "skip", "known") for result in builder.results):
        (builder.problems if arguments.check else builder.notes).extend(
            f"{shown(path)} is from a source or variant that is gone; delete it"
            for path in _orphans(compiler.recorded_outputs(out, targets), builder.results, settings)
        )
    return builder.report(compiler.tool_versions())


def _orphans(recorded: Mapping[Path, str], results: list[Result], settings: Settings) -> list[Path]:
    """Outputs that this run did not make, less those of a source that is compiled by its path."""
    current = {file for result in results for file in result.files}
    others = {path: source for path, source in recorded.items() if shown(path) not in current}
    files = files_under(settings.root) if others else ()
    elsewhere = {path.name for path in files if path not in recorded}
    elsewhere -= {Path(result.source or "").name for result in results}
    return [path for path, source in others.items() if source not in elsewhere]


def _joined(results: list[Result]) -> Result:
    """One result for a source and target, however many sets of constants it was built with."""
    worst = min(
        results,
        key=lambda result: (
            ("error", "fail", "known", "skip", "pass").index(outcome(result)),
            result.verification == Verification(True),
        ),
    )
    findings = {(f.file, f.line, f.message): f for result in results for f in result.findings}
    return replace(
        worst,
        files=tuple(dict.fromkeys(file for result in results for file in result.files)),
        findings=tuple(map(with_excerpt, findings.values())),
        warnings=tuple(dict.fromkeys(text for result in results for text in result.warnings)),
    )


def _bare(path: Path, folder: Path) -> compiler.Unit:
    return compiler.Unit(source_stem(path.relative_to(folder)), Source(path), {}, {}, {}, None)


def _with_variants(units: list[compiler.Unit], defines: Mapping[str, str]) -> list[compiler.Unit]:
    """-D for a variant's macro picks that variant, or else makes one: a name must fit its code."""

    def overridden(unit: compiler.Unit) -> dict[str, str]:
        given = (macro for macro in unit.variant if macro in defines)
        return {m: defines[m] for m in given if defines[m] != str(unit.variant[m])}

    picked = {unit.name for unit in units if not overridden(unit)}
    return [
        replace(unit, variant={**unit.variant, **overridden(unit)})
        for unit in units
        if unit.name not in picked or not overridden(unit)
    ]


def _with_flags(unit: compiler.Unit, arguments: CompileArguments) -> compiler.Unit:
    constants = {int(key) if key.isdecimal() else key: v for key, v in arguments.constants.items()}
    return replace(
        unit,
        source=arguments.flags.applied(unit.source),
        workgroup_size=arguments.workgroup_size,
        constants={**unit.constants, **constants},
        array_lengths={**unit.array_lengths, **arguments.array_lengths},
    )
