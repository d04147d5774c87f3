"""One bare shader, from its source to a result for each entry point."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from shaderkit import compile as compiler
from shaderkit.compile.breaches import fit_to
from shaderkit.errors import (
    CompileError,
    LocatedError,
    MissingMacrosError,
    NoEntryPointError,
    ShaderkitError,
    SpecError,
)
from shaderkit.excerpts import with_excerpt
from shaderkit.files import shown
from shaderkit.launches import Run, made_up_constants
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.names import SIMULATOR
from shaderkit.model.result import NO_ENTRY_POINT, Finding, Result, Status
from shaderkit.model.source import Constants, Source
from shaderkit.profiles.needs import fits_none
from shaderkit.profiles.profile import Profile
from shaderkit.sim import Simulator
from shaderkit.system import command_line
from shaderkit.validate.bare import blame, findings
from shaderkit.validate.bare.devices import DeviceClass, device_classes
from shaderkit.validate.bare.runs import EntryPointRuns
from shaderkit.validate.bare.size_dependence import size_dependence
from shaderkit.validate.bare.tokens import LaunchToken
from shaderkit.validate.check.coverage import CoverageCollector
from shaderkit.validate.check.failures import from_error

_ASKS_FOR_A_FLAG = re.compile(r" (--constant|-I)\b")


@dataclass(frozen=True)
class BareShader:
    source: Source
    constants: Constants
    profiles: Sequence[Profile]
    seed: int
    command: Sequence[str]
    """The one that checks it alone."""
    replay: LaunchToken | None = None
    is_included: bool = False
    """By another shader of the run, so that it need not compile by itself."""

    def result(self, status: Status, entry: str = NO_ENTRY_POINT, **parts: Any) -> Result:
        device = Simulator.device
        return Result(
            entry,
            status,
            backend=SIMULATOR,
            device=device.name,
            driver=device.driver,
            software=device.software,
            source=shown(self.source.path),
            unchecked=("buffers", "values"),
            **parts,
        )


def check_shader(shader: BareShader, status: Callable[[str], None]) -> Iterator[Result]:
    try:
        bare = _built(shader, shader.source)
    except ShaderkitError as error:
        yield _stopped(shader, NO_ENTRY_POINT, error)
        return
    for entry in bare.entry_points:
        if not shader.replay or shader.replay.entry == entry.name:
            status(entry.name)
            yield _check_entry(shader, bare, entry)


def _built(shader: BareShader, source: Source) -> Artifact:
    return compiler.build(source, "sim", constants=shader.constants, entries=())


def _stopped(shader: BareShader, entry: str, error: ShaderkitError) -> Result:
    """A skip wherever the shader may only lack something from its host."""
    match error:
        case MissingMacrosError():
            return shader.result("skip", entry, reason=str(error))
        case NoEntryPointError():
            return shader.result("skip", entry, reason=error.message)
        case CompileError() if entry != NO_ENTRY_POINT:
            reason = f"it takes no made-up constants, so give them with --constant: {error}"
            return shader.result("skip", entry, reason=reason)
        case CompileError() if shader.is_included:
            reason = f"it compiles only as part of the shaders that include it: {error}"
            return shader.result("skip", entry, reason=reason)
        case CompileError() if not (
            error.is_error_directive or _ASKS_FOR_A_FLAG.search(error.message)
        ):
            found = tuple(map(with_excerpt, from_error(error, shader.source.path).values()))
            return shader.result("fail", entry, findings=found)
    is_skip = isinstance(error, LocatedError) or (
        isinstance(error, SpecError) and not shader.constants
    )
    return shader.result("skip" if is_skip else "error", entry, reason=str(error))


def _check_entry(shader: BareShader, bare: Artifact, entry: EntryPoint) -> Result:
    if _lacks_its_size(shader, bare, entry):
        reason = "it has workgroup memory, but no workgroup size; give that with --preamble"
        return shader.result("skip", entry.name, reason=reason)
    found: dict[object, Finding] = {}
    notes: list[str] = []
    runs: list[Run] = []
    try:
        found.update((each.message, each) for each in _breaches(shader, bare, entry))
        for tried, devices in _runs_by_device(shader, bare, entry):
            replayed = _replayed(shader.replay, tried) if shader.replay else None
            tried.explore(devices.sizes, devices.habits)
            all_attributed = list(blame.attributed_faults(tried))
            if replayed:
                all_attributed = list(blame.seen_in(replayed, all_attributed))
            if not any(each.is_shaders for each in all_attributed):
                all_attributed += size_dependence(tried, [replayed] if replayed else tried.runs)
            for each in findings.findings(all_attributed, tried, shader.command):
                found.setdefault((each.kind, each.file, each.line, each.line or each.message), each)
            notes += findings.notes(all_attributed, tried)
            runs += [replayed] if replayed else tried.runs
    except ShaderkitError as error:
        if not found:
            return _stopped(shader, entry.name, error)
        notes.append(f"it did not run: {error}")
    coverage = CoverageCollector()
    for run in runs:
        coverage.add(run.outcome)
    result = shader.result(
        "fail" if found else "pass",
        entry.name,
        cases=len(runs),
        findings=tuple(found.values()),
        notes=tuple(dict.fromkeys(notes)),
        warnings=() if shader.profiles else tuple(fits_none(bare, entry)),
    )
    if not found and not any(run.outcome.finished for run in runs):
        reason = "no made-up launch came to an end; it needs a spec"
        result = replace(result, status="skip", reason=reason)
    return coverage.added_to(result)


def _lacks_its_size(shader: BareShader, bare: Artifact, entry: EntryPoint) -> bool:
    """GLSL then has one invocation, and some hosts patch the size in."""
    if bare.language != "glsl" or entry.workgroup_size != (1, 1, 1) or not entry.workgroup_bytes:
        return False
    return not any(word.startswith("local_size") for word in compiler.words(shader.source))


def _runs_by_device(
    shader: BareShader, bare: Artifact, entry: EntryPoint
) -> Iterator[tuple[EntryPointRuns, DeviceClass]]:
    """A form of the source that does not compile is a breach of its profile."""
    for devices in device_classes(shader.source, entry.name, shader.constants, shader.profiles):
        try:
            own = bare if devices.source == shader.source else _built(shader, devices.source)
        except CompileError:
            continue
        for same in (each for each in own.entry_points if each.name == entry.name):
            yield EntryPointRuns(devices.source, own, same, shader.constants, shader.seed), devices


def _replayed(token: LaunchToken, tried: EntryPointRuns) -> Run:
    behaviour = Behaviour(token.subgroup_size, frozenset())
    return tried.replay(token.size, token.values, behaviour)


def _breaches(shader: BareShader, bare: Artifact, entry: EntryPoint) -> Iterator[Finding]:
    """With made-up constants a breach says nothing, so each is as small as can be."""
    made_up = made_up_constants(bare, entry, {})
    constants = {**{k: 1 for k, v in made_up.items() if type(v) is int}, **shader.constants}
    for profile in () if shader.replay else shader.profiles:
        fit = fit_to(profile, shader.source, {**made_up, **constants}, {}, [entry.name])
        for each in fit.breaches:
            yield replace(with_excerpt(each), replay=command_line(shader.command))
