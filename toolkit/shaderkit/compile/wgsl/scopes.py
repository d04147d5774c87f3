"""Which declaration a name means."""

from shaderkit.compile.wgsl.tree import Declaration, NameExpr, TranslationUnit


class LocalScopes:
    """Follows the parser through a function. A name is in scope from the end of its declaration."""

    def __init__(self) -> None:
        self.visible: dict[str, Declaration | None] = {}
        self._hidden: list[tuple[str, Declaration | None]] = []
        self._marks: list[int] = []

    def open(self) -> None:
        self._marks.append(len(self._hidden))

    def close(self) -> None:
        mark = self._marks.pop()
        self.visible.update(reversed(self._hidden[mark:]))
        del self._hidden[mark:]

    def declare(self, declaration: Declaration) -> None:
        declaration.is_local = True
        self._hidden.append((declaration.name, self.visible.get(declaration.name)))
        self.visible[declaration.name] = declaration


def resolve_module_scope(unit: TranslationUnit) -> None:
    """Its names are in scope everywhere, also before their declarations."""
    for name in unit.find(NameExpr):
        name.declaration = name.declaration or unit.named.get(name.name)
