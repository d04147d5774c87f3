"""WGSL, through the preprocessor and naga."""

import contextlib
import re

from shaderkit.compile.front import overrides
from shaderkit.compile.front.common import compute_only
from shaderkit.compile.front.probes import PROBE, place_of, probe, to_spirv, with_types_alone
from shaderkit.compile.program import Program, Rewrites, rejected, unsupported
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.staging import StagedSources, not_compute
from shaderkit.compile.text import dialects
from shaderkit.compile.text.pointers import UntypedVariableError
from shaderkit.compile.text.preprocessor import Expanded, preprocess
from shaderkit.compile.text.wgsl import Wgsl
from shaderkit.compile.tools import dawn
from shaderkit.compile.tools.run import UnavailableError
from shaderkit.errors import CompileError, LocatedError, UnsupportedError
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.layout import layout_of
from shaderkit.spirv.module import Id, Module


def load(staged: StagedSources, request: BuildRequest) -> Program:
    texts = {name: staged.text(name) for name in staged.files}
    expanded = preprocess(texts, [staged.preamble, staged.main], staged.defines)
    written = Wgsl(expanded.text)
    _refuse_experiments(written, expanded)
    try:
        source = dialects.for_naga(written)
    except UntypedVariableError as error:
        message = f"to pass a pointer into `{error.variable.name}`, declare it with its type"
        raise unsupported(message, place_of(written, expanded, error.variable.span[0])) from None
    try:
        return _load(staged, request, source, expanded)
    except CompileError as error:
        raise _second_opinion(error, written, source, expanded) from None


def _second_opinion(
    error: CompileError, written: Wgsl, source: Wgsl, expanded: Expanded
) -> LocatedError:
    """naga rejects some valid WGSL, and sees edited text. Dawn judges what the author wrote."""
    with contextlib.suppress(CompileError):
        to_spirv(source.text, expanded, {}, output="")
        return error  # not about the text, but the values of its overrides or its stages
    try:
        objection = dawn.objection(dialects.for_browsers(written, subgroups=True).text)
    except UnavailableError:
        return error
    if objection is None:
        message = f"this is valid WGSL that cannot be translated yet: {error.message}"
        return UnsupportedError(message, error.file, error.line)
    if re.search(r"\bsk_", source.code) or "can't be passed into functions" in error.message:
        return rejected(objection[0], expanded.origin(objection[1] or 0))
    return error


def _load(
    staged: StagedSources, request: BuildRequest, source: Wgsl, expanded: Expanded
) -> Program:
    if not source.entry_points:
        to_spirv(source.text, expanded, {}, output="")
        stages = {"vertex", "fragment"}.intersection(
            a for f in source.all("fn") for a in f.attributes
        )
        raise CompileError(not_compute(max(stages)) if stages else "it has no compute entry point")
    constants, values = overrides.resolve(source, expanded, request)
    try:
        module = to_spirv(
            source.text + (_buffer_probes(source) if constants else ""), expanded, values
        )
    except CompileError as error:
        if error.line or not constants:
            raise
        chosen = ", ".join(f"{c.name} = {c.value}" for c in constants if c.value is not None)
        remedy = "give others in `constants`, or with --constant"
        raise CompileError(f"{error.message}, with the overrides {chosen}; {remedy}") from None
    # From version 1.4 an entry point lists all that WGSL counts as used, not only its inputs.
    static_uses = {entry.args[2]: set(entry.args[3:]) for entry in module.entry_points}
    module.version = (1, 3)
    for inst in module.instructions():
        inst.location = inst.location and expanded.origin(inst.location.line)
    graph.drop_source_text(module)
    editor = _without_probe(module)
    graph.merge_equal_types(editor, arrays=True)  # naga makes a new type of each `alias`
    graph.prune(editor, keep=[buffer.variable for buffer in reflect.buffers(editor)])
    places = {entry.name: place_of(source, expanded, entry.head) for entry in source.entry_points}
    return Program(
        staged,
        compute_only(module),
        constants,
        expanded,
        static_uses,
        places,
        _padded_sizes(source, editor),
        rewrites=Rewrites(["naga-to-spirv"]),
    )


def _without_probe(module: Module) -> Editor:
    kernels = [e.args[2] for e in module.entry_points if e.args[0] == "GLCompute"]
    graph.keep_entry_points(module, [name for name in kernels if not name.startswith(PROBE)])
    return Editor(module)


def _refuse_experiments(source: Wgsl, expanded: Expanded) -> None:
    for directive, names in dialects.extensions(source):
        for name in names:
            if name.startswith("chromium_"):
                place = place_of(source, expanded, directive.head)
                raise unsupported(f"`{name}` is an extension that only Dawn has", place)


def _buffer_probes(source: Wgsl) -> str:
    """One each, since no entry point may use two variables of one binding."""
    buffers = [found for found in source.all("var") if found.space in ("storage", "uniform")]
    return "".join(probe(f"{PROBE}_{i}", f"_ = &{found.name};") for i, found in enumerate(buffers))


def _padded_sizes(source: Wgsl, editor: Editor) -> dict[Id, int]:
    """`@size` and `@align` pad a struct's end, which shows only in the stride of an array of it."""
    if not re.search(r"@\s*(size|align)\b", source.code):
        return {}
    # naga wraps every type but a struct that ends in a runtime-sized array.
    wrapped = [b.variable for b in reflect.buffers(editor) if not editor.name(b.block)]
    types = {variable: source.type_of(source.named[editor.name(variable)]) for variable in wrapped}
    sized = {variable: name for variable, name in types.items() if name in source.named}
    arrays = "".join(
        f"@group(0) @binding({i}) var<storage, read_write> sk_{i}: array<{type_name}>;"
        for i, type_name in enumerate(sized.values())
    )
    twins = with_types_alone(source, arrays + probe(PROBE, ""), None)
    strides = [layout_of(twins, b.block).members[0].layout.stride for b in reflect.buffers(twins)]
    return dict(zip(sized, strides, strict=True))
