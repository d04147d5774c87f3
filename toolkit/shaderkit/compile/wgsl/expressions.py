"""The part of the parser that reads tokens, expressions and attributes."""

from typing import TypeVar

from shaderkit.compile import limits
from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.scopes import LocalScopes
from shaderkit.compile.wgsl.tokens import (
    END,
    PRINTF,
    TEMPLATE_END,
    TEMPLATE_START,
    TOO_DEEP,
    TokenList,
    WgslSyntaxError,
    is_name,
    word_set,
)
from shaderkit.compile.wgsl.tree import SyntaxNode

_N = TypeVar("_N", bound=SyntaxNode)
_KEYWORDS = word_set(
    "alias break case const const_assert continue continuing default diagnostic discard else "
    "enable false fn for if let loop override requires return struct switch true var while"
)
# WGSL wants parentheses between some of these. naga does not, and goes by C's precedence.
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {sign: rank for rank, signs in enumerate(_LEVELS, 1) for sign in signs.split()}
_PREFIXES = frozenset("-!~*&")
_WORD_ATTRIBUTES = ("builtin", "diagnostic", "interpolate")


class ExpressionParser:
    """Recurses only into brackets, at three calls a level, so Python's stack is never too small."""

    def __init__(self, tokens: TokenList) -> None:
        self.words, self.starts = tokens.words, tokens.starts
        self.at = 0
        self.nodes: list[SyntaxNode] = []
        self.scopes = LocalScopes()
        self._depth = 0

    @property
    def word(self) -> str:
        return self.words[self.at]

    @property
    def start(self) -> int:
        return self.starts[self.at]

    @property
    def end(self) -> int:
        """Of the token before."""
        return self.starts[self.at - 1] + len(self.words[self.at - 1].rstrip(" "))

    def made(self, node: _N) -> _N:
        self.nodes.append(node)
        return node

    def accept(self, word: str) -> bool:
        found = self.words[self.at] == word
        self.at += found
        return found

    def expect(self, word: str) -> None:
        if not self.accept(word):
            # What is missing belongs right after the token before, which may be lines earlier.
            raise self.unexpected(f"`{word.strip()}`", self.end - 1)

    def unexpected(self, wanted: str, position: int | None = None) -> WgslSyntaxError:
        if self.word == END:
            return WgslSyntaxError(f"expected {wanted}, but the text ends", max(self.end - 1, 0))
        found = repr(self.word.strip(" ")[:40])[1:-1]
        message = f"expected {wanted}, found `{found}`"
        return WgslSyntaxError(message, self.start if position is None else position)

    def enter(self, bracket: str) -> None:
        self.expect(bracket)
        self._depth += 1
        if self._depth > limits.SYNTAX_DEPTH:
            raise WgslSyntaxError(TOO_DEEP, self.end - 1)

    def leave(self, bracket: str) -> None:
        self.expect(bracket)
        self._depth -= 1

    def identifier(self, wanted: str = "a name") -> str:
        word = self.words[self.at]
        if word in _KEYWORDS or not is_name(word):
            raise self.unexpected(wanted)
        self.at += 1
        return word

    def words_until(self, closer: str) -> list[str]:
        """Names that refer to no declaration, with the commas and dots between them dropped."""
        words = []
        while is_name(self.word) or self.word in (",", "."):
            words += [self.word] if is_name(self.word) else []
            self.at += 1
        self.expect(closer)
        return words

    def attributes(self) -> list[tree.AttributeNode]:
        found = []
        while self.words[self.at] == "@":
            start = self.start
            self.at += 1
            if not is_name(name := self.word):
                raise self.unexpected("the name of an attribute")
            self.at += 1
            words = self.words_until(")") if name in _WORD_ATTRIBUTES and self.accept("(") else []
            arguments = self.listed("(", ")") if not words and self.word == "(" else []
            found.append(self.made(tree.AttributeNode(start, self.end, name, arguments, words)))
        return found

    def listed(self, opener: str, closer: str) -> list[SyntaxNode]:
        self.enter(opener)
        items = []
        while self.words[self.at] != closer:
            items.append(self.expression())
            if not self.accept(","):
                break
        self.leave(closer)
        return items

    def type(self) -> tree.NameExpr:
        start, name = self.start, self.identifier("a type")
        template = self.listed(TEMPLATE_START, TEMPLATE_END) if self.word == TEMPLATE_START else ()
        return self.made(
            tree.NameExpr(start, self.end, name, template, self.scopes.visible.get(name))
        )

    def expression(self) -> SyntaxNode:
        right = self.operand()
        waiting: list[tuple[int, str, int, SyntaxNode]] = []
        while True:
            sign, at = self.words[self.at], self.starts[self.at]
            rank = PRECEDENCE.get("-" if sign == "--" else sign, 0)
            while waiting and waiting[-1][0] >= rank:
                _, operator, operator_start, left = waiting.pop()
                right = tree.BinaryExpr(
                    left.start, right.end, operator, operator_start, left, right
                )
                self.nodes.append(right)
            if not rank:
                return right
            if sign == "--":  # after an operand it is two tokens, as in `a--1`
                sign = self.words[self.at] = "-"
                self.starts[self.at] += 1
            else:
                self.at += 1
            waiting.append((rank, sign, at, right))
            right = self.operand()

    def operand(self) -> SyntaxNode:
        words, starts, first = self.words, self.starts, self.at
        while words[self.at] in _PREFIXES:
            self.at += 1
        primary = self.at
        word, start = words[primary], starts[primary]
        node: SyntaxNode
        if word == "(":
            self.enter("(")
            inner = self.expression()
            self.leave(")")
            node = tree.ParenExpr(start, self.end, inner)
        elif "0" <= word[:1] <= "9" or (word[:1] == "." != word) or word in ("true", "false"):
            self.at += 1
            node = tree.LiteralExpr(start, start + len(word), word)
        elif word[:1] == '"' != word and words[primary - 2 : primary] == [PRINTF, "("]:
            self.at += 1
            node = tree.StringExpr(start, start + len(word), word)
        else:
            self.identifier("an expression")
            declaration = self.scopes.visible.get(word)
            node = name = tree.NameExpr(start, start + len(word), word, (), declaration)
            if words[self.at] == TEMPLATE_START:
                name.template = self.listed(TEMPLATE_START, TEMPLATE_END)
                name.end = self.end
            if words[self.at] == "(":
                self.nodes.append(name)
                arguments = self.listed("(", ")")
                node = tree.CallExpr(start, self.end, name, arguments)
        self.nodes.append(node)
        while words[self.at] in (".", "["):
            if self.accept("."):
                member = self.identifier("the name of a member")
                node = tree.MemberExpr(start, self.end, node, member)
            else:
                self.enter("[")
                index = self.expression()
                self.leave("]")
                node = tree.IndexExpr(start, self.end, node, index)
            self.nodes.append(node)
        for prefix in range(primary - 1, first - 1, -1):
            node = self.made(tree.UnaryExpr(starts[prefix], node.end, words[prefix], node))
        return node
