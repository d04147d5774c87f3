"""WGSL passes any pointer to a function; naga only one to a whole function or private variable.

So a function gets a version for each other place that it is called with. The version makes the
pointer itself, and takes the indices on the way there.
"""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace

from shaderkit.compile.edits import Edit, edited, keeping_lines
from shaderkit.compile.wgsl import tree
from shaderkit.compile.wgsl.shader import Rewriter
from shaderkit.compile.wgsl.tree import Declaration, SyntaxNode
from shaderkit.errors import UnsupportedError

_OWN_SPACES = ("function", "private")
_MOST_VERSIONS = 1000


class _UnknownPlaceError(Exception):
    """Most likely a fault in the source, which naga or Dawn will name."""


@dataclass(frozen=True)
class _PlaceShape:
    """A place with its indices left open."""

    root: str
    """A variable of the module, or else the type of a pointer to the variable."""
    is_passed: bool
    """Whether it is the second, so that the pointer is an argument."""
    steps: tuple[str | None, ...] = ()
    """Members, and `None` for each index."""

    @property
    def depth(self) -> int:
        return self.steps.count(None)

    def filled(self, root: str, indices: str) -> str:
        numbers = iter(range(self.depth))
        steps = (f".{step}" if step else f"[{indices}[{next(numbers)}]]" for step in self.steps)
        return f"&{f'(*{root})' if self.is_passed else self.root}{''.join(steps)}"

    def held_in(self, root: str, indices: str) -> "_PointerPlace":
        return _PointerPlace(self, root, tuple(f"{indices}[{n}]" for n in range(self.depth)))


@dataclass(frozen=True)
class _PointerPlace:
    shape: _PlaceShape
    root: str = ""
    """The pointer to the variable, if it is passed."""
    held: tuple[str, ...] = ()
    """The first indices, which were worked out when a pointer was made."""
    written: tuple[SyntaxNode, ...] = ()
    """The others, which the expression has."""


_PointerShapes = tuple[_PlaceShape | None, ...]
"""For each parameter; `None` for one that stays as it is."""


def specialize(rewriter: Rewriter) -> None:
    if "ptr" not in rewriter.tree.words:
        return
    try:
        edits, copies = _Versions(rewriter).written()
    except _UnknownPlaceError:
        return
    rewriter.edits.extend(edits)
    for function, text in copies:
        rewriter.declare(text, copy_of=function)


class _Versions:
    def __init__(self, rewriter: Rewriter) -> None:
        self.rewriter = rewriter
        self.types = rewriter.shader.types
        self._names: dict[tuple[Declaration, _PointerShapes], str] = {}
        self._wanted: list[tuple[Declaration, _PointerShapes]] = []

    def space(self, parameter: Declaration) -> str:
        type = self.types[parameter]
        return type.space if type else ""

    def name(self, function: Declaration, shapes: _PointerShapes) -> str:
        if (function, shapes) not in self._names:
            if len(self._wanted) == _MOST_VERSIONS:
                raise _UnknownPlaceError  # as with recursion, which WGSL forbids
            self._names[function, shapes] = self.rewriter.fresh(function.name)
            self._wanted.append((function, shapes))
        return self._names[function, shapes]

    def written(self) -> tuple[list[Edit], list[tuple[Declaration, str]]]:
        """The edits, and the versions that do not take their original's place."""
        text, edits, copies = self.rewriter.tree.text, [], []
        unusable = set()
        for function in self.rewriter.tree.all("fn"):
            if set(map(self.space, function.members)) <= {"", *_OWN_SPACES}:
                edits += _CallSites(self, function, {}).edits()
            else:
                unusable.add(function)
        for function, shapes in self._wanted:  # grows as callers are written
            version = self._version(function, shapes)
            if function in unusable:
                unusable.remove(function)
                edits += version
            else:
                copies.append((function, edited(text, version, function.start, function.end)))
        return edits + [keeping_lines(text, f.start, f.end) for f in unusable], copies

    def _version(self, function: Declaration, shapes: _PointerShapes) -> list[Edit]:
        rewriter, places, pointers = self.rewriter, {}, ""
        edits = [Edit(function.name_start, function.name_end, self.name(function, shapes))]
        for parameter, shape in zip(function.members, shapes, strict=True):
            if shape:
                root, indices = _holders(rewriter, parameter)
                places[parameter] = shape.held_in(root, indices)
                declared = f"{root}: {shape.root}, " if shape.is_passed else ""
                declared += f"{indices}: array<u32, {shape.depth or 1}>"
                edits.append(
                    keeping_lines(rewriter.tree.text, parameter.start, parameter.end, declared)
                )
                pointers += f" let {rewriter.spelled(parameter)} = {shape.filled(root, indices)};"
        assert function.body is not None
        edits.append(Edit(function.body.start + 1, function.body.start + 1, pointers))
        return edits + _CallSites(self, function, places).edits()


def _holders(rewriter: Rewriter, pointer: Declaration) -> tuple[str, str]:
    """Names for its variable and its indices."""
    of, at = (f"{role}_{pointer.name}" for role in ("of", "at"))
    return rewriter.fresh(of, f"{of} {pointer.start}"), rewriter.fresh(at, f"{at} {pointer.start}")


def _path(node: SyntaxNode | None) -> tuple[Declaration, list[str | SyntaxNode]]:
    """The name in an expression such as `&(*tile).rows[i]`, and its members and indices."""
    steps: list[str | SyntaxNode] = []
    while True:
        match node:
            case tree.NameExpr(declaration=Declaration() as declaration):
                return declaration, steps[::-1]
            case tree.ParenExpr(inner=inner) | tree.UnaryExpr(operator="&" | "*", operand=inner):
                node = inner
            case tree.MemberExpr() | tree.IndexExpr():
                steps.append(node.member if isinstance(node, tree.MemberExpr) else node.index)
                node = node.base
            case _:
                raise _UnknownPlaceError


class _CallSites:
    """The edits to the calls in one version of a function."""

    def __init__(
        self, versions: _Versions, function: Declaration, places: dict[Declaration, _PointerPlace]
    ) -> None:
        self._versions = versions
        self._rewriter = versions.rewriter
        self._function = function
        self._places = places
        self._parts = set(places)
        """The pointers that naga cannot pass, whatever their address space."""
        self._loops = {n.initializer: n for n in function.nodes if isinstance(n, tree.LoopStmt)}
        self._edits: list[Edit] = []

    def edits(self) -> list[Edit]:
        for node in self._function.nodes:
            if isinstance(node, Declaration) and node.keyword == "let":
                if self._is_pointer(node.value) and self._is_part(node.value):
                    self._parts.add(node)
            elif isinstance(node, tree.CallExpr):
                callee = node.callee.declaration
                if callee and any(map(self._versions.space, callee.members)):
                    self._call(node, callee)
        return self._edits

    def _is_pointer(self, node: SyntaxNode | None) -> bool:
        type = self._versions.types[node]
        return type is not None and type.kind == "pointer"

    def _is_part(self, pointer: SyntaxNode | None) -> bool:
        root, steps = _path(pointer)
        return bool(steps) or root in self._parts

    def _call(self, call: tree.CallExpr, callee: Declaration) -> None:
        if len(call.arguments) != len(callee.members):
            raise _UnknownPlaceError
        shapes = tuple(map(self._argument, callee.members, call.arguments))
        if any(shapes):
            self._replace(call.callee.start, call.callee.end, self._versions.name(callee, shapes))

    def _argument(self, parameter: Declaration, argument: SyntaxNode) -> _PlaceShape | None:
        if not (space := self._versions.space(parameter)):
            return None
        if not self._is_pointer(argument):
            raise _UnknownPlaceError
        if space in _OWN_SPACES and not self._is_part(argument):
            return None
        uncaptured, root = [], _path(argument)[0]
        while root.keyword == "let" and root not in self._places:
            uncaptured.append(root)
            root = _path(root.value)[0]
        for pointer in reversed(uncaptured):
            self._places[pointer] = self._captured(pointer)
        place = self._place(argument)
        self._list_indices(argument, place, f"{place.root}, " if place.shape.is_passed else "", "")
        return place.shape

    def _place(self, pointer: SyntaxNode | None) -> _PointerPlace:
        root, steps = _path(pointer)
        base = self._places.get(root) or self._whole(root)
        added = tuple(step if isinstance(step, str) else None for step in steps)
        return replace(
            base,
            shape=replace(base.shape, steps=base.shape.steps + added),
            written=tuple(step for step in steps if not isinstance(step, str)),
        )

    def _whole(self, root: Declaration) -> _PointerPlace:
        if not root.is_local:
            return _PointerPlace(_PlaceShape(root.name, is_passed=False))
        if root.keyword == "parameter" and root.type:
            return _PointerPlace(_PlaceShape(self._rewriter.spelled(root.type), True), root.name)
        type = self._versions.types[root]
        if type is None:
            raise _UnknownPlaceError
        if not type.text:
            message = f"naga cannot pass a pointer into `{root.name}`, whose type has no name"
            place = self._rewriter.shader.place(root.start)
            raise UnsupportedError(message, *astuple(place) if place else ())
        return _PointerPlace(_PlaceShape(f"ptr<function, {type.text}>", True), f"&{root.name}")

    def _captured(self, pointer: Declaration) -> _PointerPlace:
        """Has a `let` keep its variable and its indices, whose names may later mean others."""
        place = self._place(pointer.value)
        root, indices = _holders(self._rewriter, pointer)
        before = f"let {root} = {place.root}; " if place.shape.is_passed else ""
        type = f": {self._rewriter.spelled(pointer.type)}" if pointer.type else ""
        after = f"; let {pointer.name}{type} = {place.shape.filled(root, indices)}"
        if loop := self._loops.get(pointer):  # the head of a `for` has room for one statement
            self._replace(loop.start, pointer.start, "{ ")
            self._replace(loop.end, loop.end, " }")
            after += "; for ("
        self._list_indices(pointer, place, f"{before}let {indices} = ", after)
        return place.shape.held_in(root, indices)

    def _list_indices(
        self, node: SyntaxNode, place: _PointerPlace, before: str, after: str
    ) -> None:
        """Replaces the node with an array of the indices, around those that it has."""
        items = [*place.held, *["u32(\0)"] * len(place.written)] or ["0u"]
        pieces = f"{before}array({', '.join(items)}){after}".split("\0")
        edges = [node.start, *_edges(place.written), node.end]
        for start, end, piece in zip(edges[::2], edges[1::2], pieces, strict=True):
            self._replace(start, end, piece)

    def _replace(self, start: int, end: int, text: str) -> None:
        self._edits.append(keeping_lines(self._rewriter.tree.text, start, end, text))


def _edges(nodes: Iterable[SyntaxNode]) -> list[int]:
    return [edge for node in nodes for edge in (node.start, node.end)]
