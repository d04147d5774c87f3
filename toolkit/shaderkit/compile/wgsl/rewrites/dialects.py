"""Between the dialect of browsers and that of naga."""

from functools import partial

from shaderkit.compile.wgsl import predeclared, tree
from shaderkit.compile.wgsl.rewrites import (
    alignment,
    control_flow,
    naga_gaps,
    pointers,
    uniform_matrices,
)
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tokens import tokenize
from shaderkit.compile.wgsl.tree import TranslationUnit

_BINDING_ARRAYS = "wgpu_binding_array"
"""Sources for older versions of wgpu do not enable it."""
_HALF_TYPES = {"f16", *(name for name, (_, of) in predeclared.ALIASES.items() if of == "f16")}


def extensions(unit: TranslationUnit) -> dict[str, tree.DirectiveNode]:
    enables = (directive for directive in unit.directives if directive.keyword == "enable")
    return {name: directive for directive in enables for name in directive.words}


def uses_f16(unit: TranslationUnit) -> bool:
    if any(word[0] in "0123456789." and word[-1] == "h" for word in unit.words if word):
        return True
    return _names_any(unit, _HALF_TYPES)


def _names_any(unit: TranslationUnit, names: set[str]) -> bool:
    return not unit.words.isdisjoint(names) and any(
        name.predeclared in names for name in unit.find(tree.NameExpr)
    )


def for_naga(shader: WgslShader) -> WgslShader:
    """Without what only informs a browser, and with what naga lacks."""
    if redefined := control_flow.redefined_in_continuing(shader.tree):
        shader = shader.with_fresh_names(redefined)
    for name, rewrite in (
        ("naga-dialect", _naga_dialect),
        ("pointer-arguments", pointers.specialize),
        ("uniform-matrices", uniform_matrices.load_structs_whole),
        ("struct-alignment", alignment.align_nested_structs),
        ("hexadecimal-floats", naga_gaps.hexadecimal_floats),
        ("constant-bitcasts", naga_gaps.constant_bitcasts),
        ("half-bitcasts", naga_gaps.half_bitcasts),
        ("half-frexp", naga_gaps.half_frexp),
        ("run-time-operands", naga_gaps.run_time_operands),
        ("subgroup-calls", naga_gaps.subgroup_calls),
        ("final-returns", control_flow.final_returns),
    ):
        shader = shader.rewritten(name, rewrite)
    return shader


def for_browsers(shader: WgslShader, *, subgroups: bool) -> WgslShader:
    """Enables what the code uses and no more, since a device may lack the rest."""
    return shader.rewritten("extensions", partial(_enable_used, subgroups=subgroups))


def _enable_used(rewriter: Rewriter, *, subgroups: bool) -> None:
    enabled = extensions(rewriter.tree)
    if subgroups and "subgroups" not in enabled:
        rewriter.insert(0, "enable subgroups; ")
    unused = set() if subgroups else {"subgroups"}
    if "f16" in enabled and not uses_f16(rewriter.tree):
        unused.add("f16")
    disable(rewriter, unused)


def disable(rewriter: Rewriter, unused: set[str]) -> None:
    for directive in rewriter.tree.directives:
        if directive.keyword == "enable" and unused.intersection(directive.words):
            kept = ", ".join(name for name in directive.words if name not in unused)
            rewriter.replace(directive.start, directive.end, kept and f"enable {kept};")


def _naga_dialect(rewriter: Rewriter) -> None:
    unit = rewriter.tree
    _enable_used(rewriter, subgroups=False)
    if _BINDING_ARRAYS not in extensions(unit) and _names_any(unit, {"binding_array"}):
        rewriter.insert(0, f"enable {_BINDING_ARRAYS}; ")
    for directive in unit.directives:
        if directive.keyword != "enable":
            rewriter.replace(directive.start, directive.end)
    for attribute in unit.find(tree.AttributeNode) if "diagnostic" in unit.words else ():
        if attribute.name == "diagnostic":
            rewriter.replace(attribute.start, attribute.end, " ")
    for variable in unit.find(tree.Declaration):
        if variable.space == "push_constant":
            rewriter.replace(variable.template[0].start, variable.template[0].end, "immediate")
        if variable.template:
            last = variable.template[-1]
            if "," in tokenize(unit.text[last.end : variable.name_start]).words:
                rewriter.replace(last.end, variable.name_start, "> ")  # naga takes no such comma
    for difference in unit.find(tree.BinaryExpr) if "--" in unit.words else ():
        if unit.text.startswith("--", difference.operator_start):
            rewriter.replace(difference.operator_start, difference.operator_start + 2, "- - ")
