"""Signed `%` as a division: wgpu hands it to Vulkan, which leaves negative operands undefined."""

from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tree import SyntaxNode
from shaderkit.compile.wgsl.types import WgslType


def can_restate(shader: WgslShader) -> bool:
    """Not where a type is unknown, or where the left of a `%=` may not be evaluated twice."""
    if shader.tree.words.isdisjoint(("%", "%=")):
        return True
    types = shader.types
    for declaration in shader.tree.declarations:
        effects: list[SyntaxNode] = []
        for node in declaration.nodes:
            if isinstance(node, tree.CallExpr) and _may_have_effects(node.callee):
                effects.append(node)
            elif isinstance(node, tree.BinaryExpr) and node.operator == "%" and not types[node]:
                return False
            elif isinstance(node, tree.AssignStmt) and node.operator == "%=":
                while effects and effects[-1].start >= node.target.end:
                    effects.pop()
                has_effects = bool(effects) and effects[-1].start >= node.start
                type = types[node.target]
                if type is None or (has_effects and _is_signed(type)):
                    return False
    return True


def _may_have_effects(callee: tree.NameExpr) -> bool:
    return callee.declaration.keyword == "fn" if callee.declaration else "atomic" in callee.name


def restated(shader: WgslShader) -> WgslShader:
    name = "signed-remainder"
    return shader.rewritten(name, _expand_assignments).rewritten(name, _call_helpers)


def _is_signed(type: WgslType | None) -> bool:
    return type is not None and type.scalar in ("i16", "i32", "i64")


def _expand_assignments(rewriter: Rewriter) -> None:
    for node in rewriter.tree.find(tree.AssignStmt) if "%=" in rewriter.tree.words else ():
        if node.operator == "%=" and node.value and _is_signed(rewriter.shader.types[node.target]):
            at = node.operator_start
            rewriter.replace(at, at + 2, f"= {rewriter.spelled(node.target)} %")
            rewriter.wrap(node.value, "(")


def _call_helpers(rewriter: Rewriter) -> None:
    for node in rewriter.tree.find(tree.BinaryExpr) if "%" in rewriter.tree.words else ():
        if node.operator != "%":
            continue
        types = rewriter.shader.types
        if (type := types[node]) and _is_signed(type) and node not in types.constant:
            for operand in (node.left, node.right):
                if (own := types[operand]) and own.kind != type.kind:
                    rewriter.wrap(operand, f"{type.text}(")
            name = type.text
            result = f"(a - b * (a / b)) * {name}(b != {name}())"  # WGSL's `a % 0` is 0
            definition = f"(a: {name}, b: {name}) -> {name} {{ return {result}; }}"
            rewriter.replace(node.operator_start, node.operator_start + 1, ",")
            rewriter.wrap(node, rewriter.helper("remainder", definition) + "(")
