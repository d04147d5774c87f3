"""A WGSL text that knows where its lines came from, and the means to rewrite it.

A rewrite edits the spans of nodes, so all else stays as its author wrote it. Lines stay put, and
new declarations go at the end.
"""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from shaderkit.compile.edits import Edit, edited, keeping_lines
from shaderkit.compile.wgsl.inference import InferredTypes, infer
from shaderkit.compile.wgsl.parser import parse
from shaderkit.compile.wgsl.predeclared import PREDECLARED
from shaderkit.compile.wgsl.tokens import WgslSyntaxError, on_one_line, tokenize
from shaderkit.compile.wgsl.tree import Declaration, NameExpr, SyntaxNode, TranslationUnit
from shaderkit.compile.wgsl.types import WgslType
from shaderkit.errors import CompileError
from shaderkit.spirv.module import Location


@dataclass(frozen=True)
class WgslShader:
    text: str
    origins: tuple[Location | None, ...] = ()
    """Where each line came from."""
    rewrites: tuple[str, ...] = ()
    """The names of those that changed it."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The author's name for each declaration that had to make way for another."""

    @cached_property
    def tree(self) -> TranslationUnit:
        try:
            return parse(self.text)
        except WgslSyntaxError as error:
            place = self.place(error.position)
            where = (place.file, place.line) if place else ()
            raise CompileError(f"parser: {error.message}", *where) from None

    @property
    def types(self) -> InferredTypes:
        return infer(self.tree)

    def origin(self, line: int) -> Location | None:
        """`None` for a line that is not the author's."""
        return self.origins[line - 1] if 0 < line <= len(self.origins) else None

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def line_at(self, position: int) -> int:
        return bisect_right(self._line_starts, position)

    def place(self, position: int) -> Location | None:
        return self.origin(self.line_at(position))

    def declaration(self, name: str) -> Declaration:
        """At module scope, by its author's name for it."""
        named = self.tree.named
        new = (new for new, old in self.renamed.items() if old == name and new in named)
        return named[next(new, name)]

    def rewritten(self, name: str, rewrite: Callable[["Rewriter"], None]) -> "WgslShader":
        return self.rewriter(rewrite).result(name)

    def rewriter(self, rewrite: Callable[["Rewriter"], None]) -> "Rewriter":
        """Runs the rewrite, after renaming the declarations that would capture its names."""
        rewriter = Rewriter(self)
        rewrite(rewriter)
        if shadowing := rewriter.shadowing():
            rewriter = Rewriter(self.with_fresh_names(shadowing))
            rewrite(rewriter)
        return rewriter

    def with_fresh_names(self, declarations: list[Declaration]) -> "WgslShader":
        rewriter = Rewriter(self)
        fresh = {found: rewriter.fresh(found.name) for found in declarations}
        spots = [(found.name_start, found) for found in fresh]
        uses = self.tree.find(NameExpr)
        spots += [(n.start, n.declaration) for n in uses if n.declaration in fresh]
        for start, found in spots:
            rewriter.replace(start, start + len(found.name), fresh[found])
        renamed = {**self.renamed, **{new: found.name for found, new in fresh.items()}}
        return replace(rewriter.result("shadowed-names"), renamed=renamed)


class Rewriter:
    """Collects the edits of one rewrite."""

    def __init__(self, shader: WgslShader) -> None:
        self.shader = shader
        self.tree = shader.tree
        self.edits: deque[Edit] = deque()
        self.names: dict[str, str] = {}
        """The fresh name for each key that was asked for."""
        self._taken: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._added: list[tuple[str, int | None]] = []

    def fresh(self, stem: str, key: str | None = None) -> str:
        """A name that occurs nowhere. With a `key`, the same one each time."""
        if key in self.names:
            return self.names[key]
        name = f"sk_{stem}"
        while name in self.tree.words or name in self._taken:
            self._counts[stem] += 1
            name = f"sk_{stem}_{self._counts[stem]}"
        self._taken.add(name)
        if key is not None:
            self.names[key] = name
        return name

    def spelled(self, node: SyntaxNode) -> str:
        return on_one_line(self.tree.text[node.start : node.end])

    def insert(self, position: int, text: str) -> None:
        self.edits.append(Edit(position, position, text))

    def replace(self, start: int, end: int, text: str = "") -> None:
        self.edits.append(keeping_lines(self.tree.text, start, end, text))

    def wrap(self, node: SyntaxNode, before: str, after: str = ")") -> None:
        """Around any earlier wrapping, so nodes are wrapped after their children."""
        self.edits.appendleft(Edit(node.start, node.start, before))
        self.insert(node.end, after)

    def declare(self, text: str, copy_of: SyntaxNode | None = None) -> None:
        """At module scope. A copy keeps the lines of its original, for messages."""
        self._added.append((text, self.shader.line_at(copy_of.start) if copy_of else None))

    def helper(self, stem: str, definition: str) -> str:
        """The name of a function, which is declared once. `definition` is what follows the name."""
        if definition not in self.names:
            self.declare(f"fn {self.fresh(stem, definition)}{definition}")
        return self.names[definition]

    def identity(self, type: WgslType) -> str:
        """The name of a function that gives its argument, in which naga sees only a value."""
        return self.helper("same", f"(v: {type.text}) -> {type.text} {{ return v; }}")

    def shadowing(self) -> list[Declaration]:
        """The author's declarations that hide something that the new text names.

        Entry points and overrides keep their names, which hosts use. Neither can be called or be a
        type, so hiding a built-in behind one is an error, never another meaning.
        """
        texts = {edit.text for edit in self.edits} | {text for text, _ in self._added}
        words = {word for text in texts for word in tokenize(text).words}
        words = {word for word in words if word in PREDECLARED or word in self.tree.named}
        if not words:
            return []
        return [
            found
            for found in self.tree.find(Declaration)
            if found.name in words
            and found.keyword not in ("member", "override")
            and (found.is_local or (found.name in PREDECLARED and not found.attribute("compute")))
        ]

    def result(self, name: str) -> WgslShader:
        shader = self.shader
        if not (self.edits or self._added):
            return shader
        pieces = [edited(shader.text, self.edits).removesuffix("\n")]
        origins = [shader.origin(row + 1) for row in range(pieces[0].count("\n") + 1)]
        for text, line in self._added:
            pieces.append(text)
            rows = range(text.count("\n") + 1)
            origins += [shader.origin(line + row) if line else None for row in rows]
        text = "\n".join([*pieces, ""])
        return WgslShader(text, tuple(origins), (*shader.rewrites, name), shader.renamed)
