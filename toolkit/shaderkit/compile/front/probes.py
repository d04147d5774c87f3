"""Runs naga on WGSL, with added entry points that make it reveal what it would drop."""

from collections.abc import Mapping

from shaderkit.compile.program import rejected
from shaderkit.compile.text import scan
from shaderkit.compile.text.preprocessor import Expanded
from shaderkit.compile.text.wgsl import Wgsl
from shaderkit.compile.tools import naga
from shaderkit.model.source import Number
from shaderkit.spirv import binary
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Location, Module

PROBE = "sk_probe"
"""Names added entry points that use declarations: naga drops the unused when it fixes overrides."""
_SEVERAL_DIMENSIONS = "Workgroup size is multi dimensional"
_SIZE_PROBE = f"{PROBE}_size_"


def place_of(source: Wgsl, expanded: Expanded, position: int) -> Location | None:
    return expanded.origin(scan.line_at(source.text, position))


def probe(name: str, body: str) -> str:
    return f"@compute @workgroup_size(1) fn {name}() {{ {body} }}\n"


def to_spirv(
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
        if _SEVERAL_DIMENSIONS in error.message and _SIZE_PROBE not in text:
            return _with_sizes_back(to_spirv(_as_rows(Wgsl(text)), expanded, values, *options))
        raise rejected(error.message, expanded.origin(error.line or 0)) from None
    return binary.read(data) if output else Module()


def _as_rows(source: Wgsl) -> str:
    """naga allows subgroup built-ins only in one dimension, so a probe holds each real size."""
    edits, probes = [], []
    for entry in source.entry_points:
        size = " ".join(entry.attributes.get("workgroup_size", "1").split())
        probes.append(f"@compute @workgroup_size({size}) fn {_SIZE_PROBE}{entry.name}() {{}}\n")
        start, end, lines = source.removal(entry.start, entry.head)
        edits.append((start, end, f"@compute @workgroup_size(1) {lines}"))
    return scan.edited(source.text, edits) + "".join(probes)


def _with_sizes_back(module: Module) -> Module:
    functions = {entry.args[2]: entry.args[1] for entry in module.entry_points}
    sizes = {mode.args[0]: mode for mode in module.execution_modes if mode.args[1] == "LocalSize"}
    for name, function in functions.items():
        if holder := functions.get(_SIZE_PROBE + name):
            sizes[function].args[2:] = sizes[holder].args[2:]
    return module


def with_types_alone(source: Wgsl, addition: str, place: Location | None) -> Editor:
    """Compiles the addition with the source's types and constants. Errors point at `place`."""
    keywords = ("enable", "const", "alias", "struct")
    kept = [found for found in source.declarations if found.keyword in keywords]
    text = "\n".join([*(source.code[found.start : found.end] for found in kept), addition])
    origins = (place,) * (text.count("\n") + 1) if place else ()
    return Editor(to_spirv(text, Expanded(text, origins), {}))
