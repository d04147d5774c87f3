"""The overrides of a WGSL source: their types, defaults and values, as naga works them out."""

from collections.abc import Callable, Mapping

from shaderkit.compile.front.probes import add_probe, keep_only, to_spirv
from shaderkit.compile.program import chosen_value
from shaderkit.compile.request import BuildRequest
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tree import Declaration, LiteralExpr, SyntaxNode
from shaderkit.errors import SpecError
from shaderkit.model.artifact import Constant
from shaderkit.model.source import Number
from shaderkit.spirv import graph
from shaderkit.spirv.constants import default
from shaderkit.spirv.editor import Editor, ScalarType

_PROBE = "the probe"
_PLACEHOLDER = 16
"""For an override with no value: fit for a size, and for dividing one."""


def resolve(shader: WgslShader, request: BuildRequest) -> tuple[list[Constant], dict[str, Number]]:
    """The declared overrides, and the values to compile with by naga's keys."""
    declared = shader.tree.all("override")
    if not declared:
        return [], {}
    ids = _ids(shader, declared)
    keys = {found.name: str(ids.get(found.name, found.name)) for found in declared}
    required = [found.name for found in declared if found.value is None]
    values: dict[str, Number] = {keys[name]: _PLACEHOLDER for name in required}
    defaults = _evaluated(shader, _copy_overrides, values)
    given = {}
    for name, (scalar, _) in defaults.items():
        if (value := chosen_value(request.constants, name, ids.get(name), scalar)) is not None:
            given[name] = values[keys[name]] = value
    missing = [name for name in required if name not in given]
    _check_missing(shader, missing, request)
    settled = _evaluated(shader, _copy_overrides, values) if given else defaults
    constants = [
        Constant(
            name,
            ids.get(name),
            scalar.dtype,
            default=None if name in required else value,
            key=None,
            value=None if name in missing else settled[name][1],
        )
        for name, (scalar, value) in defaults.items()
    ]
    return constants, values


def _id_expressions(declared: list[Declaration]) -> dict[str, SyntaxNode]:
    attributes = {found.name: found.attribute("id") for found in declared}
    return {name: id.arguments[0] for name, id in attributes.items() if id and id.arguments}


def _ids(shader: WgslShader, declared: list[Declaration]) -> dict[str, int]:
    expressions = _id_expressions(declared)
    digits = {n: e.text.rstrip("iu") for n, e in expressions.items() if isinstance(e, LiteralExpr)}
    if len(digits) == len(expressions) and all(map(str.isdigit, digits.values())):
        return {name: int(text[:20]) for name, text in digits.items()}
    to_spirv(shader, {}, output="")  # so that a fault in one is reported at its line
    return {name: int(id) for name, (_, id) in _evaluated(shader, _copy_ids, {}).items()}


def _copy_ids(rewriter: Rewriter) -> None:
    """With the constants alone, since an override's value is given by its id."""
    keep_only(
        rewriter,
        [
            used
            for found in rewriter.tree.all("override")
            for used in found.uses()
            if used.keyword != "override"
        ],
    )
    expressions = _id_expressions(rewriter.tree.all("override"))
    _copy(rewriter, {name: rewriter.spelled(node) for name, node in expressions.items()})


def _copy_overrides(rewriter: Rewriter) -> None:
    _copy(rewriter, {found.name: found.name for found in rewriter.tree.all("override")})


def _copy(rewriter: Rewriter, expressions: Mapping[str, str]) -> None:
    copies = (f"var {rewriter.fresh('copy', key)} = {text};" for key, text in expressions.items())
    add_probe(rewriter, _PROBE, " ".join(copies))


def _evaluated(
    shader: WgslShader, copy: Callable[[Rewriter], None], values: Mapping[str, Number]
) -> dict[str, tuple[ScalarType, Number]]:
    """By override, from a module with nothing but one initialized variable for each."""
    rewriter = shader.rewriter(copy)
    options = ("--compact", "--entry-point", rewriter.names.pop(_PROBE))
    editor = Editor(to_spirv(rewriter.result("probes"), values, *options))
    variables = {editor.name(inst.id): inst for inst in graph.body(editor.module) if inst.id}
    found = {}
    for name, variable in rewriter.names.items():
        initializer = editor[variables[variable].args[1]]
        scalar = editor.scalar(initializer.type)
        assert scalar is not None
        found[name] = scalar, default(editor, initializer)
    return found


def _check_missing(shader: WgslShader, missing: list[str], request: BuildRequest) -> None:
    if request.entries is None and request.target in ("wgsl", "wgsl-naga"):
        return  # the host sets them
    for entry in shader.tree.entry_points:
        if request.entries is None or entry.name in request.entries:
            used = {found.name for found in shader.tree.in_dependency_order([entry])}
            for name in sorted(used.intersection(missing)):
                raise SpecError(
                    f"override {name} has no default, and entry point {entry.name} uses it; "
                    f"give it in `constants`, or with --constant {name}=VALUE"
                )
