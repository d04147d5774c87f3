"""naga splits a uniform matrix of two rows into columns, and loses track in a nested struct."""

from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.shader import Rewriter, WgslShader
from shaderkit.compile.wgsl.tree import Declaration, SyntaxNode, TranslationUnit
from shaderkit.compile.wgsl.types import WgslType


def are_nested(shader: WgslShader) -> bool:
    """Whether a uniform has one in an inner struct. wgpu's own naga may then abort or misread."""
    pending = [(shader.types[variable], False) for variable in _uniforms_at_risk(shader.tree)]
    seen = set()
    while pending:
        type, is_inner = visit = pending.pop()
        if type is None or visit in seen:
            continue
        seen.add(visit)
        if is_inner and any(map(_has_two_rows, type.members.values())):
            return True
        pending += [(part, True) for part in (type.element, *type.members.values())]
    return False


def _uniforms_at_risk(unit: TranslationUnit) -> list[Declaration]:
    if not any(word[:3] == "mat" and word[4:6] == "x2" for word in unit.words):
        return []
    return [variable for variable in unit.all("var") if variable.space == "uniform"]


def load_structs_whole(rewriter: Rewriter) -> None:
    """Takes such a matrix from a copy of its struct, which naga does put together rightly."""
    places: set[SyntaxNode | None] = {*_uniforms_at_risk(rewriter.tree)}
    for function in rewriter.tree.all("fn") if places else ():
        types, addressed = rewriter.shader.types, _addressed(function)
        for node in function.nodes:
            is_copy = isinstance(node, Declaration) and not _is_pointer(types[node])
            if is_copy or _source(node) not in places:
                continue
            places.add(node)
            if isinstance(node, tree.MemberExpr) and _has_two_rows(types[node]):
                struct = types[node.base]
                if struct is None or node in addressed or _is_variable(node.base):
                    continue
                star, struct = ("*", struct.element) if _is_pointer(struct) else ("", struct)
                assert struct is not None
                rewriter.wrap(node.base, f"{rewriter.identity(struct)}({star}")
                places.remove(node)


def _source(node: SyntaxNode) -> SyntaxNode | None:
    """What a node is a part of, or another name for."""
    match node:
        case tree.NameExpr():
            return node.declaration
        case tree.MemberExpr() | tree.IndexExpr():
            return node.base
        case tree.ParenExpr():
            return node.inner
        case tree.UnaryExpr(operator="&" | "*"):
            return node.operand
        case Declaration():
            return node.value
    return None


def _addressed(function: Declaration) -> set[SyntaxNode | None]:
    """The expressions under `&`, which a copy cannot stand for."""
    found: set[SyntaxNode | None] = set()
    for node in reversed(function.nodes):
        if node in found or (isinstance(node, tree.UnaryExpr) and node.operator == "&"):
            found.add(None if isinstance(node, tree.NameExpr) else _source(node))
    return found


def _is_pointer(type: WgslType | None) -> bool:
    return type is not None and type.kind == "pointer"


def _is_variable(node: SyntaxNode) -> bool:
    return isinstance(node, tree.NameExpr) and bool(node.declaration and node.declaration.space)


def _has_two_rows(type: WgslType | None) -> bool:
    while type and type.kind == "array":
        type = type.element
    return bool(type and type.kind == "matrix" and type.element and type.element.count == 2)
