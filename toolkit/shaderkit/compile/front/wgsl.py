"""WGSL, through the preprocessor and naga."""

import contextlib

from shaderkit.compile.front import overrides, wgsl_lines, wgsl_printf
from shaderkit.compile.front.common import compute_only
from shaderkit.compile.front.probes import add_probe, keep_only, to_spirv
from shaderkit.compile.preprocess.preprocessor import preprocess
from shaderkit.compile.program import Program, Rewrites, rejected, unsupported
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources, not_compute
from shaderkit.compile.tools import dawn
from shaderkit.compile.tools.run import UnavailableError
from shaderkit.compile.wgsl.rewrites import debugging, dialects
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tokens import NOT_ALLOWED, TOO_DEEP
from shaderkit.compile.wgsl.tree import Declaration
from shaderkit.errors import (
    CompileError,
    LocatedError,
    NoEntryPointError,
    ToolError,
    UnsupportedError,
)
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import layout_of
from shaderkit.spirv.module import Id


def load(staged: StagedSources, request: BuildRequest) -> Program:
    texts = {name: staged.text(name) for name in staged.files}
    written = preprocess(texts, [staged.preamble, staged.main], staged.defines)
    _check_syntax(written)
    _refuse_experiments(written)
    written, formats = debugging.without_printf(written)
    named = written.rewritten("stored-locals", debugging.store_locals) if request.named else written
    shader = dialects.for_naga(named)
    try:
        program = _load(staged, request, written, shader)
    except CompileError as error:
        raise _second_opinion(error, written, shader) from None
    if request.named:
        wgsl_printf.restore(program.editor, formats)
    return program


def _check_syntax(written: WgslShader) -> None:
    """Where naga stops at the same line, its words are used, as for all other faults."""
    try:
        _ = written.tree
    except CompileError as ours:
        try:
            if not ours.message.endswith((TOO_DEEP, NOT_ALLOWED)):
                to_spirv(written, {}, output="")
        except (CompileError, ToolError) as nagas:
            if isinstance(nagas, CompileError) and nagas.args[1:] == ours.args[1:]:
                raise nagas from None
        raise ours


def _second_opinion(error: CompileError, written: WgslShader, shader: WgslShader) -> LocatedError:
    """naga rejects some valid WGSL, and sees edited text. Dawn judges what the author wrote."""
    with contextlib.suppress(CompileError):
        to_spirv(shader, {}, output="")
        return error  # not about the text, but the values of its overrides or its stages
    try:
        objection = dawn.objection(dialects.for_browsers(written, subgroups=True).text)
    except UnavailableError:
        return error
    if objection is None:
        message = f"this is valid WGSL that cannot be translated yet: {error.message}"
        return UnsupportedError(message, error.file, error.line)
    has_new_names = any(word.startswith("sk_") for word in shader.tree.words - written.tree.words)
    if has_new_names or "can't be passed into functions" in error.message:
        return rejected(objection[0], written.origin(objection[1] or 0))
    return error


def _load(
    staged: StagedSources, request: BuildRequest, written: WgslShader, shader: WgslShader
) -> Program:
    places = {entry.name: shader.place(entry.keyword_start) for entry in shader.tree.entry_points}
    if not places:
        to_spirv(shader, {}, output="")
        attributes = {found.name for fn in shader.tree.all("fn") for found in fn.attributes}
        stages = attributes & {"vertex", "fragment"}
        raise NoEntryPointError(
            not_compute(max(stages)) if stages else "it has no compute entry point"
        )
    constants, values = overrides.resolve(shader, request)

    def instrument(rewriter: Rewriter) -> None:
        if constants:
            _use_buffers(rewriter)
        if request.target == "sim":
            wgsl_lines.add_markers(rewriter)

    rewriter = shader.rewriter(instrument)
    instrumented = rewriter.result("probes")
    try:
        module = to_spirv(instrumented, values)
    except CompileError as error:
        if error.line or not constants:
            raise
        chosen = ", ".join(f"{c.name} = {c.value}" for c in constants if c.value is not None)
        remedy = "give others in `constants`, or with --constant"
        raise CompileError(f"{error.message}, with the overrides {chosen}; {remedy}") from None
    wgsl_lines.remove_markers(module, rewriter.names)
    # From version 1.4 an entry point lists all that WGSL counts as used, not only its inputs.
    static_uses = {entry.args[2]: set(entry.args[3:]) for entry in module.entry_points}
    module.version = (1, 3)
    wgsl_lines.assign(module, instrumented)
    graph.drop_source_text(module)
    graph.keep_entry_points(module, list(places))
    editor = Editor(module)
    graph.merge_equal_types(editor, arrays=True)  # naga makes a new type of each `alias`
    graph.prune(editor, keep=[buffer.variable for buffer in reflect.buffers(editor)])
    return Program(
        staged,
        compute_only(module, staged),
        constants,
        written,
        static_uses,
        places,
        _padded_sizes(shader, editor),
        rewrites=Rewrites([*shader.rewrites, "naga-to-spirv"]),
    )


def _refuse_experiments(shader: WgslShader) -> None:
    for name, directive in dialects.extensions(shader.tree).items():
        if name.startswith("chromium_"):
            message = f"`{name}` is an extension that only Dawn has"
            raise unsupported(message, shader.place(directive.start))


def _use_buffers(rewriter: Rewriter) -> None:
    """naga drops the unused when it fixes overrides. No entry point may use two of one binding."""
    for variable in rewriter.tree.all("var"):
        if variable.space in ("storage", "uniform"):
            add_probe(rewriter, f"use of {variable.name}", f"_ = &{variable.name};")


def _padded_sizes(shader: WgslShader, editor: Editor) -> dict[Id, int]:
    """`@size` and `@align` pad a struct's end, which shows only in the stride of an array of it.

    A runtime-sized array counts as one element, as in WebGPU's minimum binding size.
    """
    members = (member for struct in shader.tree.all("struct") for member in struct.members)
    if not any(member.attribute("size") or member.attribute("align") for member in members):
        return {}
    variables = [buffer.variable for buffer in reflect.buffers(editor)]

    def structs(shader: WgslShader) -> dict[Id, Declaration]:
        types = {v: shader.types[shader.declaration(editor.name(v))] for v in variables}
        return {v: shader.tree.named[t.text] for v, t in types.items() if t and t.kind == "struct"}

    def arrays_alone(rewriter: Rewriter) -> None:
        wanted = list(structs(rewriter.shader).values())
        keep_only(rewriter, wanted)
        for last in {struct.members[-1] for struct in wanted}:
            array = rewriter.shader.types[last]
            if last.type and array and array.element and array.is_runtime_sized:
                rewriter.replace(last.type.start, last.type.end, f"array<{array.element.text}, 1>")
        for number, struct in enumerate(wanted):
            variable = f"var<storage, read_write> {rewriter.fresh('array')}: array<{struct.name}>;"
            rewriter.declare(f"@group(0) @binding({number}) {variable}")
        add_probe(rewriter, "probe")

    twins = Editor(to_spirv(shader.rewritten("probes", arrays_alone), {}))
    strides = [layout_of(twins, b.block).members[0].layout.stride for b in reflect.buffers(twins)]
    return dict(zip(structs(shader), strides, strict=True))
