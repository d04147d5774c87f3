"""Every source reaches SPIR-V through a front end, and every target leaves from there."""

from collections.abc import Callable, Iterator

from shaderkit.compile.back import glsl, hlsl, msl, spirv, wgsl
from shaderkit.compile.context import LoweringContext
from shaderkit.compile.front import glsl as from_glsl
from shaderkit.compile.front import incomplete, workgroup_size
from shaderkit.compile.front import slang as from_slang
from shaderkit.compile.front import spirv as from_spirv
from shaderkit.compile.front import wgsl as from_wgsl
from shaderkit.compile.lower import manager
from shaderkit.compile.lower.pipelines import PIPELINES, PREPARATION
from shaderkit.compile.program import Program
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources
from shaderkit.errors import CompileError, ShaderkitError, ToolError
from shaderkit.files import shown
from shaderkit.model.artifact import Artifact, Target
from shaderkit.model.source import Language

FRONT_ENDS: dict[Language, workgroup_size.FrontEnd] = {
    "wgsl": from_wgsl.load,
    "glsl": from_glsl.load,
    "slang": from_slang.load,
    "hlsl": from_slang.load,
    "spirv": from_spirv.load,
}
BACK_ENDS: dict[Target, Callable[[LoweringContext], Artifact]] = {
    "sim": spirv.emit,
    "spirv": spirv.emit,
    "wgsl": wgsl.emit,
    "wgsl-naga": wgsl.emit,
    "glsl": glsl.emit,
    "msl": msl.emit,
    "hlsl": hlsl.emit,
}


def translate(staged: StagedSources, request: BuildRequest) -> Artifact:
    """Errors name staged files."""
    _check_contents(staged)
    try:
        context = LoweringContext(*_load(staged, request))
        manager.run(context, PREPARATION)
        return BACK_ENDS[request.target](context)
    except ShaderkitError:
        raise
    except Exception as error:
        # A module can hold anything; one that defeats a pass must not end the whole run.
        where = f"{shown(staged.paths[staged.main])} to {request.target}"
        raise ToolError(f"shaderkit failed to translate {where}: {error!r}") from error


def stages(staged: StagedSources, request: BuildRequest) -> Iterator[tuple[str, Artifact]]:
    """The module for `sim` before the target's passes, and after each one that changes it."""
    context = LoweringContext(*_load(staged, request))
    manager.run(context, PREPARATION)
    yield "", spirv.snapshot(context)
    for step in PIPELINES[request.target]:
        count = len(context.program.rewrites)
        manager.run(context, [step])
        if len(context.program.rewrites) > count:
            yield step.name, spirv.snapshot(context)


def _load(staged: StagedSources, request: BuildRequest) -> tuple[Program, BuildRequest]:
    try:
        return workgroup_size.load(FRONT_ENDS[staged.language], staged, request)
    except CompileError as error:
        raise incomplete.diagnosed(error, staged) from None


def _check_contents(staged: StagedSources) -> None:
    if not staged.files[staged.main].strip():
        raise CompileError("the file is empty")
    for name in staged.paths if staged.language != "spirv" else ():
        if b"\0" in staged.files[name]:
            raise CompileError("the file is not text: it holds zero bytes", name)
