"""Rewrites that follow a function's statements."""

from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.shader import Rewriter
from shaderkit.compile.wgsl.tree import Declaration, SyntaxNode

_NEXT = frozenset({"next"})
JUMPS = ("return", "break", "continue")


def final_returns(rewriter: Rewriter) -> None:
    """naga wants a value returned after a loop that only `return` leaves, and after dead code."""
    for function in rewriter.tree.all("fn"):
        body = function.body
        if not (function.type and body and body.statements):
            continue
        last = body.statements[-1]
        if isinstance(last, tree.KeywordStmt) and last.keyword == "return":
            continue
        ends = _behaviors(function)
        has_loop = any(isinstance(node, tree.LoopStmt) for node in function.nodes)
        blocks = (node for node in function.nodes if isinstance(node, tree.CompoundStmt))
        followed = (statement for block in blocks for statement in block.statements[:-1])
        has_dead_code = any("next" not in ends.get(each, _NEXT) for each in followed)
        if (has_loop or has_dead_code) and "next" not in ends[body]:
            rewriter.insert(body.end - 1, f"return {rewriter.spelled(function.type)}(); ")


def _behaviors(function: Declaration) -> dict[SyntaxNode, frozenset[str]]:
    """The ways in which each statement can end, by the spec's behavior analysis."""
    found: dict[SyntaxNode, frozenset[str]] = {}
    for node in function.nodes:
        match node:
            case tree.KeywordStmt() if node.keyword in JUMPS:
                found[node] = frozenset({node.keyword})
            case tree.KeywordStmt(keyword="break if"):
                found[node] = _NEXT | {"break"}
            case tree.CompoundStmt():
                ends = _NEXT
                for statement in node.statements:
                    if "next" in ends:
                        ends = ends - _NEXT | found.get(statement, _NEXT)
                found[node] = ends
            case tree.IfStmt():
                skipped = _NEXT if len(node.branches) == len(node.conditions) else frozenset()
                found[node] = skipped.union(*(found[branch] for branch in node.branches))
            case tree.SwitchStmt():
                ends = frozenset().union(*(found[clause.body] for clause in node.clauses))
                found[node] = ends - {"break"} | _NEXT if "break" in ends else ends
            case tree.LoopStmt():
                ends = found[node.body]
                if "continue" in ends and node.body.statements:
                    ends |= found.get(node.body.statements[-1], _NEXT)  # a `continuing` block
                left = _NEXT if node.condition or "break" in ends else frozenset()
                found[node] = ends & {"return"} | left
    return found


def loop_initializers(rewriter: Rewriter) -> None:
    """Spells out the zero of each `var` in a loop: some runtimes zero it only once."""
    for function in rewriter.tree.all("fn"):
        repeated = range(0)
        for node in reversed(function.nodes):  # so each comes before its children
            if isinstance(node, tree.LoopStmt) and node.start not in repeated:
                repeated = range(node.body.start, node.end)
            elif (
                isinstance(node, Declaration)
                and node.start in repeated
                and node.type
                and not node.value
            ):
                rewriter.insert(node.end, f" = {rewriter.spelled(node.type)}()")


def redefined_in_continuing(unit: tree.TranslationUnit) -> list[tree.Declaration]:
    """Those that shadow one of the loop's body, which naga takes for the same scope."""
    found = []
    for loop in unit.find(tree.LoopStmt) if "continuing" in unit.words else ():
        match loop.body.statements:
            case [*body, tree.CompoundStmt(statements=last)]:
                taken = {each.name for each in body if isinstance(each, tree.Declaration)}
                found += [x for x in last if isinstance(x, tree.Declaration) and x.name in taken]
    return found
