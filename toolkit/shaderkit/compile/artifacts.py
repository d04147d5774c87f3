"""`build`: the cache in front of the compiler, and the author's paths behind it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from shaderkit.compile import debugging, serial
from shaderkit.compile.mentions import split_variant
from shaderkit.compile.parallel import translate_here
from shaderkit.compile.request import EXPRESSIBLE, BuildRequest
from shaderkit.compile.staging import StagedSources, gather, language_of
from shaderkit.compile.tools import cache
from shaderkit.compile.tools.dawn import UNCHECKED
from shaderkit.compile.tools.versions import TOOLS, version_of
from shaderkit.errors import (
    CompileError,
    LocatedError,
    MissingMacrosError,
    NoEntryPointError,
    SpecError,
    UnsupportedError,
    UsageError,
)
from shaderkit.files import shown
from shaderkit.model.artifact import Artifact, Feature, Target, WorkgroupSize
from shaderkit.model.names import SUBGROUP_SIZE_MACRO, USUAL_SUBGROUP_SIZE
from shaderkit.model.source import Constants, Source
from shaderkit.toolchain.programs import version_parts

Translate = Callable[[StagedSources, BuildRequest], Artifact]

_COOPERATIVE_GLSLANG = (12, 3)
_GUESSED_SIZE = f"{SUBGROUP_SIZE_MACRO} is {USUAL_SUBGROUP_SIZE}; give your device's size with -D"
_VERDICTS = {
    error.__name__: error
    for error in (CompileError, MissingMacrosError, NoEntryPointError, UnsupportedError)
}


def build(
    source: Source,
    target: Target,
    *,
    features: frozenset[Feature] | None = None,
    constants: Constants | None = None,
    array_lengths: Mapping[str | tuple[int, int], int] | None = None,
    entries: Collection[str] | None = None,
    named: bool = False,
    workgroup_size: WorkgroupSize | None = None,
) -> Artifact:
    """Compiles one source for one target. Thread-safe, and cached on disk.

    `features` is what the device offers; without it, all that the target can express. `constants`
    that the route keeps do not change the code, and unknown ones are ignored. `array_lengths` is
    for unsized arrays of buffers. `entries` are those that will run: only they must have a value
    for each constant that lacks a default. With `named`, for `sim`, each `let` of a WGSL source is
    a variable of its name and `debugPrintf` prints; other languages have both anyway.
    """
    wanted = None if entries is None else frozenset(entries)
    named = named and target == "sim" and language_of(source.path) == "wgsl"
    lengths = array_lengths or {}
    request = BuildRequest(
        target,
        features,
        constants or {},
        lengths,
        wanted,
        named=named,
        workgroup_size=workgroup_size,
    )
    return fulfil(source, request)


def fulfil(
    source: Source, request: BuildRequest, translate: Translate = translate_here
) -> Artifact:
    if request.target not in EXPRESSIBLE:
        raise UsageError(f"unknown target {request.target!r}; choose from {', '.join(EXPRESSIBLE)}")
    staged, request = staged_for(source, request)
    try:
        artifact = _cached(staged, request, translate)
    except LocatedError as error:
        raise _for_author(error, staged) from None
    except SpecError as error:
        raise SpecError(f"{shown(source.path)}: {error}") from None
    if SUBGROUP_SIZE_MACRO in staged.defines.keys() - source.defines.keys():
        artifact = replace(artifact, warnings=(*artifact.warnings, _GUESSED_SIZE))
    return _relocated(artifact, staged)


def staged_for(source: Source, request: BuildRequest) -> tuple[StagedSources, BuildRequest]:
    """The request gains the constants that the source's variant sets."""
    source, varied = split_variant(source)
    request = replace(request, constants={**varied, **request.constants})
    macros = {**_macros(source, request), SUBGROUP_SIZE_MACRO: USUAL_SUBGROUP_SIZE}
    return gather(source, macros), request


def _macros(source: Source, request: BuildRequest) -> dict[str, bool]:
    macros = request.macros()
    if macros["SK_COOPERATIVE_MATRIX"] and language_of(source.path) == "glsl":
        version = version_of("glslang")
        macros["SK_COOPERATIVE_MATRIX"] = (
            version is None or version_parts(version) >= _COOPERATIVE_GLSLANG
        )
    return macros


def _cached(staged: StagedSources, request: BuildRequest, translate: Translate) -> Artifact:
    key = cache.digest([cache.own_digest(), staged.defines, request.description()], staged.files)
    if not debugging.watches_passes() and (entry := cache.load(key)):
        description, files = entry
        if "error" in description:
            raise _VERDICTS[description["error"]](*description["arguments"])
        return serial.from_json(description, files)
    used = {
        "slang": staged.language in ("slang", "hlsl"),
        "dawn": "wgsl" in (request.target, staged.language),
    }
    tools = [tool for tool in TOOLS if used.get(tool, True)]
    try:
        artifact = translate(staged, request)
    except LocatedError as error:
        cache.store(key, tools, {"error": type(error).__name__, "arguments": error.args}, {})
        raise
    if UNCHECKED not in artifact.warnings or version_of("dawn") is None:  # else it may yet load
        cache.store(key, tools, serial.to_json(artifact), artifact.files)
    return artifact


def _for_author(error: LocatedError, staged: StagedSources) -> LocatedError:
    message = staged.unstaged(error.message)
    if error.file == staged.preamble:
        message += f" (line {error.line} of the preamble)"
    return type(error)(message, *staged.locate(error.file, error.line))


def _relocated(artifact: Artifact, staged: StagedSources) -> Artifact:
    entry_points = tuple(
        replace(entry, line=staged.locate(staged.main, entry.line)[1])
        for entry in artifact.entry_points
    )
    warnings = tuple(map(staged.unstaged, artifact.warnings))
    artifact = replace(artifact, entry_points=entry_points, warnings=warnings)
    if artifact.target != "sim":
        return artifact

    from shaderkit.compile.back.spirv import with_author_lines

    files = {".spv": with_author_lines(artifact.files[".spv"], staged)}
    return replace(artifact, key=cache.digest("sim", files), files=files)
