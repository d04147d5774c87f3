"""GLSL, for Vulkan or for OpenGL, through glslang."""

import re

from shaderkit.compile.edits import edited, keeping_lines
from shaderkit.compile.front import late_arguments, runaway
from shaderkit.compile.front.common import program_of, staged_name, use_staged_names
from shaderkit.compile.preprocess.includes import file_identity, not_found
from shaderkit.compile.program import Program, unsupported
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources, not_compute
from shaderkit.compile.tools import spirv_tools
from shaderkit.compile.tools.run import ToolOutput, run
from shaderkit.compile.tools.versions import version_of
from shaderkit.errors import CompileError, LocatedError, NoEntryPointError
from shaderkit.spirv import binary, graph
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Instruction, Location

_ERROR = re.compile(r"^ERROR: (?:(\S+):(\d+): )?(?:'(.*?)' : )?(.*(?:\n +.*)?)", re.MULTILINE)
_OPENGL_STYLE = re.compile(r"outside a block|require layout\(binding|atomic_uint|atomic counter")
_NEWER_SPIRV = re.compile(
    r"SPIR-V (version )?1\.[456]|not supported for current targeted SPIR-V"
    "|'id' : argument must be compile-time constant"  # of a broadcast, before SPIR-V 1.5
)
_ENVIRONMENTS = ("vulkan1.1", "vulkan1.2", "vulkan1.3")
_STAGE_VARIABLES = {"gl_Position": "vertex", "gl_Vertex": "vertex", "gl_Frag": "fragment"}


def load(staged: StagedSources, request: BuildRequest) -> Program:
    runaway.check(staged)
    inputs = with_root(staged)
    options: list[str] = []
    for environment in _ENVIRONMENTS:
        answer = _glslang(environment, options, inputs)
        if not answer.ok and _OPENGL_STYLE.search(answer.log):
            options = ["-R", "--auto-map-bindings"]
            answer = _glslang(environment, options, inputs)
        if not _needs_newer(answer, request):
            break
    if not answer.ok:
        raise _failure(answer.log)
    module = binary.read(answer.output)
    use_staged_names(module)
    program = program_of(staged, module, request)
    _declare_narrow_copies(program.editor)
    program.warnings += late_arguments.warnings(program.editor)
    if "ignoring initializer for uniform" in answer.log.lower():
        program.warnings.append("the initializers of loose uniforms are ignored")
    return program


def _declare_narrow_copies(editor: Editor) -> None:
    """Loading a whole array or struct of narrow types takes a capability that glslang forgets."""
    module = editor.module
    loaded = {inst.type for inst in graph.body(module) if inst.op == "Load"}
    needed = {
        f"{'Float' if scalar.kind == 'float' else 'Int'}{scalar.bits}"
        for type in loaded
        if editor[type].op in ("TypeArray", "TypeStruct")
        for scalar in editor.scalars_within(type)
        if scalar.bits < 32
    }
    missing = sorted(needed - {inst.args[0] for inst in module.capabilities})
    module.capabilities += [Instruction("Capability", [name]) for name in missing]


def preprocessed(staged: StagedSources) -> str:
    return run("glslang", ["-E", "-DVULKAN=100", "root.comp"], with_root(staged)).log


def _needs_newer(answer: ToolOutput, request: BuildRequest) -> bool:
    if answer.ok and request.target in ("spirv", "sim"):
        # glslang does not always notice that what it writes is too new.
        return bool(_NEWER_SPIRV.search(spirv_tools.objection(answer.output) or ""))
    return not answer.ok and bool(_NEWER_SPIRV.search(answer.log))


def _glslang(environment: str, options: list[str], inputs: dict[str, bytes]) -> ToolOutput:
    flags = ["-V", "-g", "--quiet", "--target-env", environment, *options]
    return run("glslang", [*flags, "root.comp", "-o", "out.spv"], inputs, "out.spv")


def with_root(staged: StagedSources) -> dict[str, bytes]:
    """The files under a root that holds the version, the defines and the two first includes."""
    found = runaway.directives_of(staged)
    versions = (rest for each in found.values() for _, key, rest in each if key == "version")
    root = [
        f"#version {next(versions, 450)}",
        "#extension GL_GOOGLE_include_directive : enable",
        *(f"#define {name} {' '.join(value.split())}" for name, value in staged.defines.items()),
        f'#include "{staged.preamble}"',
        f'#include "{staged.main}"',
    ]
    texts = {"root.comp": "\n".join(root)}
    # `#line` would hide the lines that messages should name, so it stays only if the code can tell.
    can_tell = any(b"__LINE__" in data for data in staged.files.values())
    unwanted = ("version",) if can_tell else ("version", "line")
    for name in staged.files:
        text, once = staged.text(name), f"#define {_once_mark(name)}"
        dropped = (
            keeping_lines(text, line.start, line.end, once * (keyword == "pragma"))
            for line, keyword, rest in found[name]
            if keyword in unwanted or runaway.is_once(keyword, rest)
        )
        # The empty line ends a comment that a backslash would continue.
        texts[name] = _guarded(name, edited(text, dropped) + "\n", found)
    return {name: f"{text}\n".encode() for name, text in texts.items()}


def _once_mark(name: str) -> str:
    return f"SK_ONCE_{file_identity(name)}"


def _guarded(name: str, text: str, found: runaway.Directives) -> str:
    """glslang knows no `#pragma once`, and follows an include cycle until memory runs out."""
    if _in_cycle(found, name):
        text = _with_cycle_refused(name, text, found)
    if any(runaway.is_once(keyword, rest) for _, keyword, rest in found[name]):
        text = f"#ifndef {_once_mark(name)}\n#line 1\n{text}\n#endif"
    return text


def _with_cycle_refused(name: str, text: str, found: runaway.Directives) -> str:
    mark = f"SK_IN_{file_identity(name)}"
    # A guarded file may come round to itself once; its guard stops it the second time.
    enter = f"#ifdef {mark}\n#define {mark}_AGAIN\n#endif\n#define {mark}"
    leave = f"#ifndef {mark}_AGAIN\n#undef {mark}\n#endif\n#undef {mark}_AGAIN"
    line = runaway.included(found, name)[0][0].number
    refuse = f"#line {line}\n#error include cycle through this file"
    return f"#ifdef {mark}_AGAIN\n{refuse}\n#else\n{enter}\n#line 1\n{text}\n{leave}\n#endif"


def _in_cycle(found: runaway.Directives, name: str) -> bool:
    reached, pending = set[str](), [name]
    for current in pending:
        new = {other for _, other in runaway.included(found, current)} - reached
        reached |= new
        pending += new
    return name in reached


def _failure(log: str) -> LocatedError:
    found = _ERROR.search(log)
    if found is None:
        return CompileError(f"glslang: {log.strip()}")
    file, line = staged_name(found[1] or ""), int(found[2] or 0)
    token, text = found[3], " ".join(found[4].split())
    for start, stage in _STAGE_VARIABLES.items():
        if f"'{start}" in log:
            return NoEntryPointError(not_compute(stage), file, line)
    if "in a compute shader" in text:
        return NoEntryPointError(not_compute("vertex or fragment"), file, line)
    if missing := re.search(r"for header name: (.*)", text):
        return CompileError(f"glslang: {not_found(missing[1])}", file, line)
    if extension := re.search(r"extension not supported: (GL_(?:KHR|EXT|NV)_\w+)", text):
        message = f"glslang {version_of('glslang')} lacks {extension[1]}; see `shaderkit doctor`"
        return unsupported(message, Location(file, line))
    if "Missing entry point" in text:
        return NoEntryPointError("glslang: it has no `main`, so it is no compute shader")
    return CompileError(f"glslang: '{token}': {text}" if token else f"glslang: {text}", file, line)
