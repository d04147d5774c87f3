"""Edits the WGSL that naga writes, so that it means what the module did and browsers take it."""

from collections.abc import Callable

from shaderkit.compile.edits import Edit
from shaderkit.compile.lower import uniformity
from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.parser import parse
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tree import Declaration

_UNIFORM_BUILTINS = ("workgroup_id", "num_workgroups", "subgroup_size", "num_subgroups")
_LARGEST_FLOAT = ("34028235" + "0" * 31 + "f", "3.4028235e38f")


def _applied(text: str, *repairs: Callable[[Rewriter], None]) -> str:
    shader = WgslShader(text)
    for repair in repairs:
        shader = shader.rewritten("repairs", repair)
    return shader.text


def entry_point_names(text: str) -> list[str]:
    return [function.name for function in parse(text).entry_points]


def repaired(text: str) -> str:
    return _applied(text, _standard_spellings, _strong_exchanges, _uniform_loads)


def _standard_spellings(rewriter: Rewriter) -> None:
    for ballot in rewriter.tree.calls("subgroupBallot"):
        if not ballot.arguments:
            rewriter.insert(ballot.end - 1, "true")
    # naga's shortest decimal for the largest float is above it, which Chrome rejects.
    if rewriter.tree.words.intersection(_LARGEST_FLOAT):
        for literal in rewriter.tree.find(tree.LiteralExpr):
            if literal.text in _LARGEST_FLOAT:
                rewriter.replace(literal.start, literal.end, "0x1.fffffep+127f")


def _strong_exchanges(rewriter: Rewriter) -> None:
    """SPIR-V's compare-exchange never fails spuriously, as WGSL's may."""
    exchanges = set(rewriter.tree.calls("atomicCompareExchangeWeak"))
    for result in rewriter.tree.find(Declaration) if exchanges else ():
        if isinstance(call := result.value, tree.CallExpr) and call in exchanges:
            name, text = result.name, rewriter.tree.text
            expected = rewriter.spelled(call.arguments[1])
            spurious = f"!{name}.exchanged && {name}.old_value == {expected}"
            indent = text[text.rfind("\n", 0, result.start) : result.start]
            retry = f"while {spurious} {{ {name} = {rewriter.spelled(call)}; }}"
            rewriter.replace(result.start, result.name_start, "var ")
            rewriter.insert(result.end + 1, indent + retry)


def _uniform_loads(rewriter: Rewriter) -> None:
    agreed = rewriter.tree.named.get(uniformity.AGREED)
    for load in rewriter.tree.find(Declaration) if agreed else ():
        if isinstance(load.value, tree.NameExpr) and load.value.declaration is agreed:
            rewriter.wrap(load.value, "workgroupUniformLoad(&")


def with_subgroups(text: str) -> str:
    """GLSL and Slang define subgroup operations in divergent code, and so do the drivers."""
    end = max((directive.end + 1 for directive in parse(text).directives), default=0)
    return f"{text[:end]}enable subgroups;\ndiagnostic(off, subgroup_uniformity);\n{text[end:]}"


def with_builtins_passed(text: str) -> str:
    """naga copies built-ins to private variables, which a browser never takes for uniform."""
    return _applied(text, _pass_builtins)


def _pass_builtins(rewriter: Rewriter) -> None:
    unit = rewriter.tree
    copies = {
        statement: variable
        for entry in unit.entry_points
        for statement in entry.nodes
        if (variable := _copy_of_builtin(statement))
    }
    variables = list(dict.fromkeys(copies.values()))
    for statement in copies:
        rewriter.insert(statement.start, "let ")
    for variable in variables:
        rewriter.edits.append(Edit(variable.start, variable.end + 1, ""))
    taken: dict[Declaration | None, list[Declaration]] = {v: [v] for v in variables}
    for function in unit.all("fn") if variables else ():  # naga writes each after those it calls
        for call in function.nodes:
            if isinstance(call, tree.CallExpr) and (passed := taken.get(call.callee.declaration)):
                names = ", ".join(variable.name for variable in passed)
                rewriter.insert(call.callee.end + 1, names + ", " * bool(call.arguments))
        wanted = {variable for used in function.uses() for variable in taken.get(used, ())}
        if wanted and not function.attribute("compute"):
            taken[function] = [variable for variable in variables if variable in wanted]
            listed = ", ".join(unit.text[v.name_start : v.end - 1] for v in taken[function])
            rewriter.insert(function.members_start, listed + ", " * bool(function.members))


def _copy_of_builtin(statement: tree.SyntaxNode) -> Declaration | None:
    """The variable, if the statement stores a uniform built-in in a private one."""
    if not (isinstance(statement, tree.AssignStmt) and isinstance(statement.target, tree.NameExpr)):
        return None
    variable, value = statement.target.declaration, statement.value
    if isinstance(value, tree.CallExpr) and value.arguments:
        value = value.arguments[0]
    parameter = value.declaration if isinstance(value, tree.NameExpr) else None
    builtin = parameter.attribute("builtin") if parameter else None
    is_uniform = builtin is not None and builtin.words[0] in _UNIFORM_BUILTINS
    return variable if is_uniform and variable and variable.space == "private" else None
