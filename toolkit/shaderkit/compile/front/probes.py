"""Runs naga on WGSL, with added entry points that make it reveal what it would drop."""

from collections.abc import Mapping, Sequence

from shaderkit.compile.program import rejected
from shaderkit.compile.tools import naga
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tree import Declaration
from shaderkit.errors import CompileError
from shaderkit.model.source import Number
from shaderkit.spirv import binary
from shaderkit.spirv.module import Module

FIRST_LINE = 2
"""Where the text starts for naga, which gives line 1 to code that has no place in it."""
_SEVERAL_DIMENSIONS = "Workgroup size is multi dimensional"


def add_probe(rewriter: Rewriter, key: str, body: str = "", size: str = "1") -> None:
    """An entry point, whose name is kept under the key."""
    name = rewriter.fresh("probe", key)
    rewriter.declare(f"@compute @workgroup_size({size}) fn {name}() {{ {body} }}")


def keep_only(rewriter: Rewriter, wanted: Sequence[Declaration]) -> None:
    """Removes each declaration that they do not need."""
    kept = set(rewriter.tree.in_dependency_order(wanted))
    for declaration in rewriter.tree.declarations:
        if declaration not in kept:
            rewriter.replace(declaration.start, declaration.end)


def to_spirv(
    shader: WgslShader, values: Mapping[str, Number], *options: str, output: str = "out.spv"
) -> Module:
    """With the author's names. With no `output` it only validates."""
    settings = [word for key, value in values.items() for word in ("--override", f"{key}={+value}")]
    arguments = ["-g", "--spirv-version", "1.4", *settings, *options]

    def translated(shader: WgslShader) -> Module:
        text = "\n" * (FIRST_LINE - 1) + shader.text
        try:
            data = naga.translate(text.encode(), ".wgsl", output, arguments)
        except naga.RejectionError as error:
            place = shader.origin((error.line or 0) - FIRST_LINE + 1)
            raise rejected(error.message, place) from None
        module = binary.read(data) if output else Module()
        for name in module.names:
            name.args[-1] = shader.renamed.get(name.args[-1], name.args[-1])
        return module

    try:
        return translated(shader)
    except CompileError as error:
        if _SEVERAL_DIMENSIONS not in error.message:
            raise
    rows = shader.rewriter(_as_rows)
    return _with_sizes_back(translated(rows.result("probes")), rows.names)


def _as_rows(rewriter: Rewriter) -> None:
    """naga allows subgroup built-ins only in one dimension, so a probe holds each real size."""
    for entry in rewriter.tree.entry_points:
        if size := entry.attribute("workgroup_size"):
            add_probe(rewriter, entry.name, size=", ".join(map(rewriter.spelled, size.arguments)))
            rewriter.replace(size.start, size.end, "@workgroup_size(1)")


def _with_sizes_back(module: Module, holders: Mapping[str, str]) -> Module:
    functions = {entry.args[2]: entry.args[1] for entry in module.entry_points}
    sizes = {mode.args[0]: mode for mode in module.execution_modes if mode.args[1] == "LocalSize"}
    for name, function in functions.items():
        if holder := functions.get(holders.get(name)):
            sizes[function].args[2:] = sizes[holder].args[2:]
    return module
