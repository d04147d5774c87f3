"""The syntax tree. Each node knows its span of the text, and is equal only to itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar


@dataclass(eq=False, repr=False, slots=True)
class SyntaxNode:
    start: int
    end: int


_N = TypeVar("_N", bound=SyntaxNode)


@dataclass(eq=False, repr=False, slots=True)
class LiteralExpr(SyntaxNode):
    text: str


@dataclass(eq=False, repr=False, slots=True)
class StringExpr(SyntaxNode):
    text: str
    """With its quotes."""


@dataclass(eq=False, repr=False, slots=True)
class NameExpr(SyntaxNode):
    """A value, a type, a function or an enumerant."""

    name: str
    template: Sequence[SyntaxNode]
    declaration: "Declaration | None"
    """`None` for a name that is predeclared, or undefined."""

    @property
    def predeclared(self) -> str:
        """The name, unless the author's own declaration is meant."""
        return "" if self.declaration else self.name


@dataclass(eq=False, repr=False, slots=True)
class CallExpr(SyntaxNode):
    callee: NameExpr
    arguments: Sequence[SyntaxNode]


@dataclass(eq=False, repr=False, slots=True)
class ParenExpr(SyntaxNode):
    inner: SyntaxNode


@dataclass(eq=False, repr=False, slots=True)
class UnaryExpr(SyntaxNode):
    operator: str
    operand: SyntaxNode


@dataclass(eq=False, repr=False, slots=True)
class BinaryExpr(SyntaxNode):
    operator: str
    operator_start: int
    left: SyntaxNode
    right: SyntaxNode


@dataclass(eq=False, repr=False, slots=True)
class IndexExpr(SyntaxNode):
    base: SyntaxNode
    index: SyntaxNode


@dataclass(eq=False, repr=False, slots=True)
class MemberExpr(SyntaxNode):
    base: SyntaxNode
    member: str


@dataclass(eq=False, repr=False, slots=True)
class AttributeNode(SyntaxNode):
    name: str
    arguments: Sequence[SyntaxNode]
    """Empty where they are words of the attribute's own, as in `@builtin`."""
    words: Sequence[str]


@dataclass(eq=False, repr=False, slots=True)
class DirectiveNode(SyntaxNode):
    keyword: str
    words: Sequence[str]


@dataclass(eq=False, repr=False, slots=True)
class CompoundStmt(SyntaxNode):
    statements: Sequence[SyntaxNode]


@dataclass(eq=False, repr=False, slots=True)
class IfStmt(SyntaxNode):
    conditions: Sequence[SyntaxNode]
    """One for `if`, and one for each `else if`."""
    branches: Sequence[CompoundStmt]
    """One more than the conditions if there is an `else`."""


@dataclass(eq=False, repr=False, slots=True)
class CaseClause(SyntaxNode):
    selectors: Sequence[SyntaxNode | None]
    """`None` is `default`."""
    body: CompoundStmt


@dataclass(eq=False, repr=False, slots=True)
class SwitchStmt(SyntaxNode):
    selector: SyntaxNode
    clauses: Sequence[CaseClause]


@dataclass(eq=False, repr=False, slots=True)
class LoopStmt(SyntaxNode):
    """`loop`, `for` or `while`. A `continuing` block is the body's last statement."""

    initializer: SyntaxNode | None
    condition: SyntaxNode | None
    update: SyntaxNode | None
    body: CompoundStmt


@dataclass(eq=False, repr=False, slots=True)
class KeywordStmt(SyntaxNode):
    keyword: str
    """`return`, `break`, `break if`, `continue`, `discard` or `const_assert`."""
    value: SyntaxNode | None


@dataclass(eq=False, repr=False, slots=True)
class AssignStmt(SyntaxNode):
    operator: str
    """Also `++` and `--`, which have no value."""
    operator_start: int
    target: SyntaxNode
    value: SyntaxNode | None


@dataclass(eq=False, repr=False, slots=True)
class Declaration(SyntaxNode):
    """Starts at its first attribute. Only at module scope does it include its semicolon."""

    keyword: str
    """Also `parameter` and `member`. A `const_assert` at module scope is one with no name."""
    keyword_start: int
    name: str
    name_start: int
    attributes: Sequence[AttributeNode] = ()
    template: Sequence[SyntaxNode] = ()
    """A variable's address space and access mode."""
    type: NameExpr | None = None
    """As written: also an alias's type, and a function's result."""
    value: SyntaxNode | None = None
    members: Sequence["Declaration"] = ()
    """Of a struct, or a function's parameters."""
    members_start: int = 0
    """Just after the bracket that opens them."""
    body: CompoundStmt | None = None
    is_local: bool = False
    nodes: Sequence[SyntaxNode] = ()
    """At module scope, all that it holds, each node after its children.

    Passes loop over this, so that no chain of operators is too long for them.
    """

    @property
    def name_end(self) -> int:
        return self.name_start + len(self.name)

    @property
    def space(self) -> str:
        first = self.template[0] if self.template else None
        return first.name if isinstance(first, NameExpr) else ""

    def attribute(self, name: str) -> AttributeNode | None:
        return next((found for found in self.attributes if found.name == name), None)

    def uses(self) -> list["Declaration"]:
        """The declarations at module scope that it names."""
        named = (node.declaration for node in self.nodes if isinstance(node, NameExpr))
        return list(dict.fromkeys(found for found in named if found and not found.is_local))


@dataclass(eq=False, repr=False)
class TranslationUnit:
    text: str
    words: frozenset[str]
    """Every token, which tells quickly whether something occurs at all."""
    directives: list[DirectiveNode] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)

    @cached_property
    def named(self) -> dict[str, Declaration]:
        return {found.name: found for found in self.declarations if found.name}

    def all(self, keyword: str) -> list[Declaration]:
        return [found for found in self.declarations if found.keyword == keyword]

    @property
    def entry_points(self) -> list[Declaration]:
        return [function for function in self.all("fn") if function.attribute("compute")]

    def find(self, kind: type[_N]) -> list[_N]:
        return [n for found in self.declarations for n in found.nodes if isinstance(n, kind)]

    def calls(self, *predeclared: str) -> list[CallExpr]:
        if self.words.isdisjoint(predeclared):
            return []
        return [call for call in self.find(CallExpr) if call.callee.predeclared in predeclared]

    def in_dependency_order(self, roots: Sequence[Declaration]) -> list[Declaration]:
        """The roots and all that they use, each after what it uses, but for cycles."""
        ordered, seen = [], set()
        pending = [(root, False) for root in reversed(roots)]
        while pending:
            declaration, is_ready = pending.pop()
            if is_ready:
                ordered.append(declaration)
            elif declaration not in seen:
                seen.add(declaration)
                pending += [(declaration, True), *((used, False) for used in declaration.uses())]
        return ordered
