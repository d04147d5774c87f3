"""Every source reaches SPIR-V through a front end, and every target leaves from there."""

from collections.abc import Callable

from shaderkit.compile.back import glsl, native, spirv, wgsl
from shaderkit.compile.bundle import Bundle, Language
from shaderkit.compile.front import glsl as from_glsl
from shaderkit.compile.front import slang as from_slang
from shaderkit.compile.front import spirv as from_spirv
from shaderkit.compile.front import wgsl as from_wgsl
from shaderkit.compile.interface import Interface
from shaderkit.compile.lower import bfloat
from shaderkit.compile.program import Program
from shaderkit.compile.request import Request
from shaderkit.compile.text import scan
from shaderkit.errors import CompileError, ShaderkitError, ToolError
from shaderkit.files import shown
from shaderkit.model.artifact import Artifact, Target

FRONT_ENDS: dict[Language, Callable[[Bundle, Request], Program]] = {
    "wgsl": from_wgsl.load,
    "glsl": from_glsl.load,
    "slang": from_slang.load,
    "spirv": from_spirv.load,
}
BACK_ENDS: dict[Target, Callable[[Interface], Artifact]] = {
    "sim": spirv.emit_for_simulator,
    "spirv": spirv.emit,
    "wgsl": wgsl.emit,
    "wgsl-naga": wgsl.emit,
    "glsl": glsl.emit,
    "msl": native.emit_msl,
    "hlsl": native.emit_hlsl,
}


def translate(bundle: Bundle, request: Request) -> Artifact:
    """Errors name staged files."""
    _check_contents(bundle)
    try:
        program = FRONT_ENDS[bundle.language](bundle, request)
        if request.target != "spirv" or request.device is not None:
            bfloat.lower(program.editor)
        return BACK_ENDS[request.target](Interface(program, request))
    except ShaderkitError:
        raise
    except Exception as error:
        # A module can hold anything; one that defeats a pass must not end the whole run.
        where = f"{shown(bundle.paths[bundle.main])} to {request.target}"
        raise ToolError(f"shaderkit failed to translate {where}: {error!r}") from error


def _check_contents(bundle: Bundle) -> None:
    if not bundle.files[bundle.main].strip():
        raise CompileError("the file is empty")
    for name in bundle.paths if bundle.language != "spirv" else ():
        if "\0" in scan.masked(bundle.text(name), nested=bundle.language == "wgsl"):
            raise CompileError("the file is not text: it holds zero bytes", name)
