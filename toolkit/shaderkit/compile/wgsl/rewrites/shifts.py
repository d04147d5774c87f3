"""A shift's count modulo the width: wgpu hands it to Vulkan, which leaves a wider one undefined."""

from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.shader import Rewriter


def wrap_counts(rewriter: Rewriter) -> None:
    for declaration in rewriter.tree.all("fn"):
        for node in declaration.nodes:
            match node:
                case tree.BinaryExpr(operator="<<" | ">>"):
                    _mask(rewriter, node.left, node.right)
                case tree.AssignStmt(operator="<<=" | ">>=") if node.value:
                    _mask(rewriter, node.target, node.value)


def _mask(rewriter: Rewriter, shifted: tree.SyntaxNode, count: tree.SyntaxNode) -> None:
    types = rewriter.shader.types
    if count not in types.constant and (type := types[shifted]):
        mask = f"{int(type.concrete.scalar[1:]) - 1}u"
        splat = f"vec{type.count}({mask})" if type.kind == "vector" else mask
        rewriter.wrap(count, "((", f") & {splat})")
