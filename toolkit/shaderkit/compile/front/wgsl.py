"""WGSL, through the preprocessor and naga."""

import re
from collections.abc import Mapping
from dataclasses import replace

from shaderkit.compile.bundle import Bundle
from shaderkit.compile.front.common import compute_only, drop_source_text, not_compute
from shaderkit.compile.lower import naga_output
from shaderkit.compile.program import Program, chosen_value, rejected, unsupported
from shaderkit.compile.request import Request
from shaderkit.compile.text import dialects, scan
from shaderkit.compile.text.preprocessor import Expanded, preprocess
from shaderkit.compile.text.wgsl import Declaration, Wgsl
from shaderkit.compile.tools import naga
from shaderkit.errors import CompileError, SpecError
from shaderkit.model.artifact import Constant
from shaderkit.model.source import Number
from shaderkit.spirv import binary, graph
from shaderkit.spirv.constants import default
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Instruction, Location, Module

_PROBE = "sk_probe"
"""Names added entry points that use declarations: naga drops the unused when it fixes overrides."""
_PLACEHOLDER = 16
"""For an override with no value: fit for a size, and for dividing one."""


def load(bundle: Bundle, request: Request) -> Program:
    texts = {name: bundle.text(name) for name in bundle.files}
    expanded = preprocess(texts, [bundle.preamble, bundle.main], bundle.defines)
    written = Wgsl(expanded.text)
    _refuse_experiments(written, expanded)
    source = dialects.for_naga(written)
    if not source.entry_points:
        _compile(source.text, expanded, {}, output="")
        stages = {"vertex", "fragment"}.intersection(
            a for f in source.all("fn") for a in f.attributes
        )
        raise CompileError(not_compute(max(stages)) if stages else "it has no compute entry point")
    constants, values = _overrides(source, expanded, request)
    module = _compile(source.text + (_buffer_probes(source) if constants else ""), expanded, values)
    # From version 1.4 an entry point lists all that WGSL counts as used, not only its inputs.
    static_uses = {entry.args[2]: set(entry.args[3:]) for entry in module.entry_points}
    module.version = (1, 3)
    for inst in module.instructions():
        inst.location = inst.location and expanded.origin(inst.location.line)
    drop_source_text(module)
    editor = _without_probe(module)
    naga_output.strip_loop_bounds(editor)
    naga_output.strip_serial_zeroing(editor)
    naga_output.share_builtins(editor)
    naga_output.make_buffers_coherent(editor)
    graph.prune(editor, keep=[buffer.id for buffer in _buffers(editor)])
    places = {entry.name: place_of(source, expanded, entry.head) for entry in source.entry_points}
    return Program(bundle, compute_only(module), constants, expanded, static_uses, places)


def place_of(source: Wgsl, expanded: Expanded, position: int) -> Location | None:
    return expanded.origin(scan.line_at(source.text, position))


def _buffers(editor: Editor) -> list[Instruction]:
    return editor.variables("StorageBuffer", "Uniform", "PushConstant")


def _without_probe(module: Module) -> Editor:
    kernels = [e.args[2] for e in module.entry_points if e.args[0] == "GLCompute"]
    graph.keep_entry_points(module, [name for name in kernels if not name.startswith(_PROBE)])
    return Editor(module)


def _refuse_experiments(source: Wgsl, expanded: Expanded) -> None:
    for directive, names in dialects.extensions(source):
        for name in names:
            if name.startswith("chromium_"):
                place = place_of(source, expanded, directive.head)
                raise unsupported(f"`{name}` is an extension that only Dawn has", place)


def _probe(name: str, body: str) -> str:
    return f"@compute @workgroup_size(1) fn {name}() {{ {body} }}\n"


def _buffer_probes(source: Wgsl) -> str:
    """One each, since no entry point may use two variables of one binding."""
    buffers = [found for found in source.all("var") if found.space in ("storage", "uniform")]
    return "".join(
        _probe(f"{_PROBE}_{i}", f"_ = &{found.name};") for i, found in enumerate(buffers)
    )


def _compile(
    text: str,
    expanded: Expanded,
    values: Mapping[str, Number],
    *options: str,
    output: str = "out.spv",
) -> Module:
    settings = [word for key, value in values.items() for word in ("--override", f"{key}={+value}")]
    arguments = ["-g", "--spirv-version", "1.4", *settings, *options]
    try:
        data = naga.translate(text.encode(), ".wgsl", output, arguments)
    except naga.RejectionError as error:
        raise rejected(error.message, expanded.origin(error.line or 0)) from None
    return binary.read(data) if output else Module()


def _overrides(
    source: Wgsl, expanded: Expanded, request: Request
) -> tuple[list[Constant], dict[str, Number]]:
    """The declared overrides, and the values to compile with by naga's keys."""
    declared = source.all("override")
    if not declared:
        return [], {}
    ids = _ids(source, expanded)
    keys = {found.name: str(ids.get(found.name, found.name)) for found in declared}
    required = [found.name for found in declared if "=" not in source.after_name(found)]
    values: dict[str, Number] = {keys[name]: _PLACEHOLDER for name in required}
    defaults = _evaluated(source, expanded, values)
    given = {}
    for index, found in enumerate(declared):
        scalar = defaults.scalar(defaults.pointee(_local(defaults, index).id))
        assert scalar is not None
        value = chosen_value(request.constants, found.name, ids.get(found.name), scalar)
        if value is not None:
            given[found.name] = values[keys[found.name]] = value
    missing = [name for name in required if name not in given]
    _check_missing(source, missing, request)
    settled = _evaluated(source, expanded, values) if given else defaults
    constants = []
    for index, found in enumerate(declared):
        constant = _constant(defaults, index, found.name, ids.get(found.name))
        value = _constant(settled, index, found.name, None).default
        declared_default = None if found.name in required else constant.default
        constants.append(
            replace(
                constant, default=declared_default, value=None if found.name in missing else value
            )
        )
    return constants, values


def _ids(source: Wgsl, expanded: Expanded) -> dict[str, int]:
    numbered = [found for found in source.all("override") if "id" in found.attributes]
    return {found.name: _id(source, expanded, found) for found in numbered}


def _id(source: Wgsl, expanded: Expanded, override: Declaration) -> int:
    expression = override.attributes["id"].strip(" ,\n")
    if literal := re.fullmatch(r"(\d+)[iu]?", expression):
        return int(literal[1])
    # A constant expression: have naga work it out, with the constants alone.
    kept = [found for found in source.declarations if found.keyword in ("const", "alias", "struct")]
    text = "\n".join(source.code[found.start : found.end] for found in kept)
    text += _probe(_PROBE, f"var sk_0 = u32({expression});")
    place = place_of(source, expanded, override.head) or Location("", 0)
    editor = Editor(_compile(text, Expanded(text, (place,) * (text.count("\n") + 1)), {}))
    return int(_constant(editor, 0, "", None).default or 0)


def _evaluated(source: Wgsl, expanded: Expanded, values: Mapping[str, Number]) -> Editor:
    """A module with nothing but one variable per override, initialized with its value."""
    copies = (f"var sk_{i} = {found.name};" for i, found in enumerate(source.all("override")))
    text = source.text + _probe(_PROBE, " ".join(copies))
    return Editor(_compile(text, expanded, values, "--compact", "--entry-point", _PROBE))


def _local(editor: Editor, index: int) -> Instruction:
    return next(inst for inst in graph.body(editor.module) if editor.name(inst.id) == f"sk_{index}")


def _constant(editor: Editor, index: int, name: str, number: int | None) -> Constant:
    initializer = editor[_local(editor, index).args[1]]
    scalar = editor.scalar(initializer.type)
    assert scalar is not None
    return Constant(name, number, scalar.dtype, default(editor, initializer), None)


def _check_missing(source: Wgsl, missing: list[str], request: Request) -> None:
    if request.entries is None and request.target in ("wgsl", "wgsl-naga"):
        return  # the host sets them
    for entry in source.entry_points:
        if request.entries is None or entry.name in request.entries:
            for name in sorted(source.reached_from(entry.name).intersection(missing)):
                raise SpecError(
                    f"override {name} has no default, and entry point {entry.name} uses it; "
                    f"give it in `constants`, or with --constant {name}=VALUE"
                )
