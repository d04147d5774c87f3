"""Slang and HLSL, through the compiler library that slangpy ships."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from shaderkit.compile.edits import edited, keeping_lines
from shaderkit.compile.front import (
    hlsl,
    runaway,
    slang_atomics,
    slang_dialect,
    slang_repairs,
    slang_views,
    wave_size,
)
from shaderkit.compile.front.common import program_of, staged_name, use_staged_names
from shaderkit.compile.preprocess.includes import file_identity, module_names
from shaderkit.compile.preprocess.lexer import NAME, CodeTokens, without_comments
from shaderkit.compile.program import Program
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources, not_compute
from shaderkit.compile.tools.run import CompilerCrashError, PartialOutputError, ToolOutput, run
from shaderkit.errors import (
    CompileError,
    LocatedError,
    NoEntryPointError,
    ToolError,
    UnsupportedError,
)
from shaderkit.spirv import binary, graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Module

_OPTIONS = ("-target", "spirv", "-O0", "-g1", "-fvk-use-entrypoint-name")
_ERROR = re.compile(r"^(?:fatal |internal )?error(?:\[\w+\])?: (.*)((?:\n[ \d].*)*)", re.MULTILINE)
_USE = re.compile(r"note: see using of ('.*')\n *--> (\S+):(\d+):")
_CASTABLE = re.compile(r"\n-+'\nnote: explicit conversion")
_ENTRY_WORDS = {"numthreads", "shader", "local_size_x", "local_size_x_id"}
_ABORTED = "compilation aborted"
_LEAKING_LOOPS = "it uses a `for` loop's variable after the loop, which needs `-HV 2018` in DXC"
_OTHER_STAGES = {
    "mesh": r"(?i:\boutputtopology\s*\()|\bDispatchMesh\s*\(",
    "work graph": r"\bNodeLaunch\s*\(",
}
_UNUSED_REGISTERS = 128


@dataclass(frozen=True)
class _Options:
    profile: str
    matrices: str = "column-major"
    flags: tuple[str, ...] = ()
    narrowing_casts: bool = False
    leaking_loops: bool = False
    """Whether a `for` loop's variable outlives it, as before HLSL 2021."""


def load(staged: StagedSources, request: BuildRequest) -> Program:
    runaway.check(staged)
    # Below SPIR-V 1.4, Slang makes a buffer's atomic loads, stores and exchanges plain ones.
    options = _Options("spirv_1_4" if _mentions(staged, "Exchange|[Aa]tomic") else "spirv_1_3")
    if slang_dialect.is_emitted(staged):
        options = replace(options, flags=("-fvk-use-dx-layout",))
    module, log, options = _in_its_dialect(staged, options)
    wanted = options
    if slang_dialect.asks_for_row_major(staged, log):
        wanted = replace(wanted, matrices="row-major")
    has_matrices = any(inst.op == "TypeCooperativeMatrixKHR" for inst in module.globals)
    if has_matrices or any("LocalSizeId" in mode.args for mode in module.execution_modes):
        # Slang overlooks that these need more than Vulkan 1.1.
        wanted = replace(wanted, profile="spirv_1_6")
    if wanted != options:
        module, _ = _compiled(staged, wanted)
    module, options, warnings = _with_registers_apart(staged, wanted, module)
    use_staged_names(module)
    if options.narrowing_casts:
        hlsl.place_casts(module)
    if options.leaking_loops:
        warnings.append(_LEAKING_LOOPS)
    if request.target != "sim":
        warnings += wave_size.warnings(staged)
    signed = ["signed-atomics"] if _sign_atomics(staged, options, module) else []
    module, repairs = slang_repairs.repaired(module, staged)
    if _split_views(staged, options, module):
        repairs.append("byte-addresses")
    if options.profile == "spirv_1_4":
        module = slang_repairs.for_vulkan_1_1(module)
    program = program_of(staged, module, request)
    program.warnings += warnings + slang_dialect.warnings(staged, log)
    program.rewrites += signed + repairs
    return program


def _in_its_dialect(staged: StagedSources, options: _Options) -> tuple[Module, str, _Options]:
    """Only HLSL that fails for want of casts or of the old scope of loops is given them."""
    try:
        return *_compiled(staged, options), options
    except CompileError as error:
        if staged.language != "hlsl":
            raise
        if not options.narrowing_casts and hlsl.LACKS_CAST.search(error.message):
            return _in_its_dialect(staged, replace(options, narrowing_casts=True))
        if not options.leaking_loops and "undefined identifier" in error.message:
            with suppress(CompileError):
                return _in_its_dialect(staged, replace(options, leaking_loops=True))
        # These have `[numthreads]` too, so Slang takes them for compute shaders.
        main = without_comments(staged.text(staged.main))
        for stage in (name for name, mark in _OTHER_STAGES.items() if re.search(mark, main)):
            raise NoEntryPointError(not_compute(stage)) from None
        raise


def _mentions(staged: StagedSources, pattern: str) -> bool:
    texts = [*map(staged.text, staged.files), *staged.defines.values()]
    return any(re.search(pattern, without_comments(t)) for t in texts if re.search(pattern, t))


def _sign_atomics(staged: StagedSources, options: _Options, module: Module) -> bool:
    words = "RWByteAddressBuffer", r"\.\s*InterlockedM(in|ax)\b"
    if staged.language != "hlsl" or not all(_mentions(staged, word) for word in words):
        return False
    probe, _ = _compiled(slang_atomics.with_signed_overloads(staged), options)
    return slang_atomics.take_signs(module, probe, staged)


def _split_views(staged: StagedSources, options: _Options, module: Module) -> bool:
    editor = Editor(module)
    views = slang_views.padded(editor) if _mentions(staged, "ByteAddress") else []
    if views:
        reflected, _ = _compiled(staged, replace(options, flags=(*options.flags, "-fspv-reflect")))
        views = slang_views.byte_addressed(editor, views, Editor(reflected), staged)
    if views:
        slang_views.split(editor, views)
    return bool(views)


def _with_registers_apart(
    staged: StagedSources, options: _Options, module: Module
) -> tuple[Module, _Options, list[str]]:
    """HLSL counts each kind of register apart, but Slang gives `t0` and `u0` one binding."""
    has_registers = any(b"register" in data for data in staged.files.values())
    if not has_registers or not _overlaps(module):
        return module, options, []
    step = 1 + max(b.address[1] for b in reflect.buffers(Editor(module)) if b.address)
    try:
        shifted, _ = _compiled(staged, apart := _shifted(options, step))
    except CompileError:  # the register of a texture or sampler is in the way
        step += _UNUSED_REGISTERS
        shifted, _ = _compiled(staged, apart := _shifted(options, step))
    if _overlaps(shifted) >= _overlaps(module):
        return module, options, []  # its author aliased them
    warning = (
        f"its registers overlap in Vulkan, so t0 is at binding {step} and u0 at {2 * step}; "
        "`[[vk::binding(N)]]` sets them yourself"
    )
    return shifted, apart, [warning]


def _shifted(options: _Options, step: int) -> _Options:
    shifts = {kind: index * step for index, kind in enumerate("btus")}
    flags = [word for kind, by in shifts.items() for word in (f"-fvk-{kind}-shift", str(by), "all")]
    return replace(options, flags=(*options.flags, *flags))


def _overlaps(module: Module) -> int:
    """Entry points may each have their own use for a binding. An unused buffer counts for all."""
    addresses = {b.variable: b.address for b in reflect.buffers(Editor(module)) if b.address}
    uses = [graph.referenced(module, e.args[1]) & addresses.keys() for e in module.entry_points]
    unused = set(addresses).difference(*uses)
    groups = [used | unused for used in uses]
    return sum(len(group) - len({addresses[variable] for variable in group}) for group in groups)


def _compiled(staged: StagedSources, options: _Options) -> tuple[Module, str]:
    """With Slang's warnings."""
    flags = (f"-matrix-layout-{options.matrices}", "-profile", options.profile, *options.flags)
    if staged.language == "hlsl":
        staged = hlsl.for_slang(staged, casts=options.narrowing_casts)
        flags += ("-unscoped-enum",)
    scoped = staged.language == "hlsl" and not options.leaking_loops
    flags = ("-lang", "slang", staged.main, *flags) if scoped else (staged.main, *flags)
    # Keeping unused resources hides that there is no entry point, and makes Slang abort or crash on
    # some types. Then only the used are listed.
    answer = None
    if any(map(_may_have_entry, map(staged.text, staged.files))):
        with suppress(CompilerCrashError, PartialOutputError):
            answer = _slang(staged, *flags, "-preserve-params")
    if answer is None or (not answer.ok and _ABORTED in answer.log):
        answer = _slang(staged, *flags)
    if not answer.ok:
        raise _failure(answer.log, staged)
    return binary.read(answer.output), answer.log


def _may_have_entry(text: str) -> bool:
    return not _ENTRY_WORDS.isdisjoint(NAME.findall(without_comments(text).lower()))


def _slang(staged: StagedSources, *options: str) -> ToolOutput:
    inputs = {name: _as_module(name, staged.text(name)).encode() for name in staged.files}
    if inputs[staged.preamble]:
        opening = f'#include "{staged.preamble}"\n#line 1\n'
        inputs[staged.main] = opening.encode() + inputs[staged.main]
    values = {name: " ".join(value.split()) for name, value in staged.defines.items()}
    defines = [f"-D{name}={value}" for name, value in values.items() if "(" not in name]
    # Slang's -D takes no parameters, and an imported module sees no other file's macros.
    if functions := [f"#define {name} {value}" for name, value in values.items() if "(" in name]:
        lines = ["#ifndef SK_DEFINES", "#define SK_DEFINES", *functions, "#endif", "#line 1", ""]
        inputs = {name: "\n".join(lines).encode() + data for name, data in inputs.items()}
    return run("slang", [*options, *_OPTIONS, *defines, "-o", "out.spv"], inputs, "out.spv")


def _as_module(name: str, text: str) -> str:
    """`implementing` names a module by its file, so the module must bear the staged name too."""
    if "module" not in text:
        return text
    code = CodeTokens(text)
    names = module_names(code, "module")
    return edited(text, (keeping_lines(text, *code.span(*n), file_identity(name)) for n in names))


def _failure(log: str, staged: StagedSources) -> LocatedError | ToolError:
    error = _ERROR.search(log)
    if error is None or _ABORTED in error[1]:
        cause = error[1] if error else log.strip().partition("\n")[0]
        return ToolError(f"slang crashed: {staged.unstaged(cause)}")
    message = error[1]
    if "no exported symbols" in message:
        return NoEntryPointError('it has no compute entry point: mark one with [shader("compute")]')
    if "unavailable features" in message and (use := _USE.search(log, error.end())):
        if use[1].endswith("crementCounter'"):
            reason = f"{use[1]} needs a buffer's hidden counter: use `InterlockedAdd` on your own"
            return UnsupportedError(reason, staged_name(use[2]), int(use[3]))
        return CompileError(f"slang: {message}: {use[1]}", staged_name(use[2]), int(use[3]))
    if label := re.search(r"\| +\^[\^~-]* (\S.*)", error[2]):
        message = label[1] if message.rstrip(".") in label[1] else f"{message}: {label[1]}"
    if log.startswith("\n--'\nnote[E30049]", error.end()):
        message += " A method that changes a member needs `[mutating]`."
    if staged.language == "hlsl" and _CASTABLE.match(log, error.end()):
        message += ". Slang needs a cast here."
    place = re.search(r"--> (\S+):(\d+):\d+", error[2])
    if place is None:
        quoted = re.search(r"--> command line\n.*\n1 \| (.*)", error[2])
        return _at_first_use(f"slang: {message}", quoted[1] if quoted else None, staged)
    return CompileError(f"slang: {message}", staged_name(place[1]), int(place[2]))


def _at_first_use(message: str, value: str | None, staged: StagedSources) -> CompileError:
    """Slang gives no line for an error in the value of a define."""
    names = {name for name, own in staged.defines.items() if own.split() == (value or "").split()}
    for file in dict.fromkeys([staged.main, *staged.files]) if value else ():
        code = CodeTokens(staged.text(file))
        for word, start in zip(code.words, code.starts, strict=True):
            if word in names:
                line = code.text.count("\n", 0, start) + 1
                return CompileError(f"{message}, where {word} is defined as {value}", file, line)
    return CompileError(message)
