"""Parses WGSL, in the dialect of browsers or that of naga. They judge all but its syntax."""

from collections.abc import Sequence
from functools import lru_cache

from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.expressions import ExpressionParser
from shaderkit.compile.wgsl.scopes import resolve_module_scope
from shaderkit.compile.wgsl.tokens import END, TEMPLATE_END, TEMPLATE_START, tokenize, word_set
from shaderkit.compile.wgsl.tree import AttributeNode, Declaration, SyntaxNode, TranslationUnit

_ASSIGNMENTS = word_set("= += -= *= /= %= &= |= ^= <<= >>= ++ --")
_LOCAL_DECLARATIONS = ("let", "var", "const")
_KEYWORD_STATEMENTS = ("return", "break", "continue", "discard", "const_assert")


@lru_cache(maxsize=16)  # each target starts from the same few texts
def parse(text: str) -> TranslationUnit:
    """Raises `WgslSyntaxError`."""
    tokens = tokenize(text)
    unit = TranslationUnit(text, frozenset(tokens.words))
    _Parser(tokens).read_into(unit)
    resolve_module_scope(unit)
    return unit


class _Parser(ExpressionParser):
    def read_into(self, unit: TranslationUnit) -> None:
        while (keyword := self.word) != END:
            start = self.start
            if self.accept(";"):
                continue
            if keyword in ("enable", "requires", "diagnostic"):
                self.at += 1
                words = self.words_until(")") if self.accept("(") else []
                words += self.words_until(";")
                unit.directives.append(tree.DirectiveNode(start, self.end, keyword, words))
            else:
                self.nodes = []
                declaration = self._global()
                declaration.start, declaration.end = start, self.end
                declaration.nodes = self.nodes
                unit.declarations.append(declaration)

    def _global(self) -> Declaration:
        attributes = self.attributes()
        if self.word == "fn":
            return self._function(attributes)
        if self.word == "struct":
            struct = self._head(attributes)
            self._members(struct, "member", "{", "}")
            return struct
        if self.word == "const_assert":
            declaration = Declaration(self.start, self.start, self.word, self.start, "", self.start)
            self.at += 1
            declaration.value = self.expression()
        elif self.word == "alias":
            declaration = self._head(attributes)
            self.expect("=")
            declaration.type = self.type()
        elif self.word in ("var", "const", "override"):
            declaration = self._variable(attributes)
        else:
            raise self.unexpected("a declaration")
        self.expect(";")
        return self.made(declaration)

    def _head(self, attributes: Sequence[AttributeNode]) -> Declaration:
        keyword, start = self.word, self.start
        self.at += 1
        has_template = keyword == "var" and self.word == TEMPLATE_START
        template = self.listed(TEMPLATE_START, TEMPLATE_END) if has_template else ()
        name_start, name = self.start, self.identifier()
        return Declaration(start, self.end, keyword, start, name, name_start, attributes, template)

    def _variable(self, attributes: Sequence[AttributeNode]) -> Declaration:
        declaration = self._head(attributes)
        if self.accept(":"):
            declaration.type = self.type()
        if self.word == "=" or declaration.keyword in ("let", "const"):
            self.expect("=")
            declaration.value = self.expression()
        declaration.end = self.end
        return declaration

    def _members(self, owner: Declaration, keyword: str, opener: str, closer: str) -> None:
        self.enter(opener)
        owner.members_start, members = self.end, []
        while self.word != closer:
            start, attributes = self.start, self.attributes()
            at, name = self.start, self.identifier()
            self.expect(":")
            type = self.type()
            member = Declaration(start, type.end, keyword, at, name, at, attributes, type=type)
            members.append(self.made(member))
            if not self.accept(","):
                break
        if self.word != closer:
            raise self.unexpected(f"`,` or `{closer}`", self.end - 1)
        self.leave(closer)
        owner.members = members
        if keyword == "member":
            self.made(owner)

    def _function(self, attributes: Sequence[AttributeNode]) -> Declaration:
        function = self._head(attributes)
        self._members(function, "parameter", "(", ")")
        if self.accept("->"):
            self.attributes()
            function.type = self.type()
        function.body = self._compound(function.members)
        return self.made(function)

    def _compound(self, parameters: Sequence[Declaration] = ()) -> tree.CompoundStmt:
        self.attributes()
        start, statements = self.start, []
        self.enter("{")
        self.scopes.open()
        for parameter in parameters:
            self.scopes.declare(parameter)
        while self.words[self.at] not in ("}", END):
            if not self.accept(";"):
                statements.append(self._statement())
        self.scopes.close()
        self.leave("}")
        return self.made(tree.CompoundStmt(start, self.end, statements))

    def _statement(self) -> SyntaxNode:
        self.attributes()
        word = self.words[self.at]
        if word == "{" or self.accept("continuing"):
            return self._compound()
        if word == "if":
            return self._if()
        if word == "switch":
            return self._switch()
        if word in ("loop", "for", "while"):
            return self._loop()
        statement = self._keyword_statement() if word in _KEYWORD_STATEMENTS else self._simple()
        self.expect(";")
        return statement

    def _keyword_statement(self) -> tree.KeywordStmt:
        start, keyword = self.start, self.word
        self.at += 1
        if keyword == "break" and self.accept("if"):
            keyword = "break if"
        has_value = keyword in ("break if", "const_assert") or (
            keyword == "return" and self.word not in (";", "}")
        )
        value = self.expression() if has_value else None
        return self.made(tree.KeywordStmt(start, self.end, keyword, value))

    def _simple(self) -> SyntaxNode:
        """What may also stand in the head of a `for`."""
        if self.words[self.at] in _LOCAL_DECLARATIONS:
            declaration = self._variable(())
            self.scopes.declare(declaration)
            return self.made(declaration)
        target = self.operand()
        operator, at = self.words[self.at], self.starts[self.at]
        if operator not in _ASSIGNMENTS:
            if isinstance(target, tree.CallExpr):
                return target
            raise self.unexpected("an assignment or a call")
        self.at += 1
        value = None if operator in ("++", "--") else self.expression()
        return self.made(tree.AssignStmt(target.start, self.end, operator, at, target, value))

    def _if(self) -> tree.IfStmt:
        start, conditions, branches = self.start, [], []
        while True:
            if is_conditional := self.accept("if"):
                conditions.append(self.expression())
            branches.append(self._compound())
            if not (is_conditional and self.accept("else")):
                return self.made(tree.IfStmt(start, self.end, conditions, branches))

    def _switch(self) -> tree.SwitchStmt:
        start, clauses = self.start, []
        self.at += 1
        selector = self.expression()
        self.attributes()
        self.enter("{")
        while self.word != "}":
            clause_start, selectors = self.start, self._selectors()
            body = self._compound()
            clauses.append(self.made(tree.CaseClause(clause_start, self.end, selectors, body)))
        self.leave("}")
        return self.made(tree.SwitchStmt(start, self.end, selector, clauses))

    def _selectors(self) -> list[SyntaxNode | None]:
        selectors: list[SyntaxNode | None] = []
        if self.accept("default"):
            selectors.append(None)
        elif self.accept("case"):
            while not selectors or (self.accept(",") and self.word not in (":", "{", "@")):
                selectors.append(None if self.accept("default") else self.expression())
        else:
            raise self.unexpected("`case` or `default`")
        self.accept(":")
        return selectors

    def _loop(self) -> tree.LoopStmt:
        start, keyword = self.start, self.word
        self.at += 1
        self.scopes.open()
        initializer = condition = update = None
        if keyword == "while":
            condition = self.expression()
        elif keyword == "for":
            self.enter("(")
            initializer = None if self.word == ";" else self._simple()
            self.expect(";")
            condition = None if self.word == ";" else self.expression()
            self.expect(";")
            update = None if self.word == ")" else self._simple()
            self.leave(")")
        body = self._compound()
        self.scopes.close()
        return self.made(tree.LoopStmt(start, self.end, initializer, condition, update, body))
