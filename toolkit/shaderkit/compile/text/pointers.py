"""WGSL passes any pointer to a function; naga only one to a whole function or private variable.

So a function gets a version for each other place that it is called with. It makes the pointer
itself, and takes the indices on the way there. Lines stay put: versions share its first line.
"""

import re
from dataclasses import dataclass, replace

from shaderkit.compile.text import scan
from shaderkit.compile.text.scopes import Local, Path, Scope, Span, path_at
from shaderkit.compile.text.wgsl import Declaration, Wgsl

_POINTER = re.compile(r"\bptr\s*<\s*(\w+)")
_CALL = re.compile(r"(?<![.\w])(\w+)\s*\(")
_OWN_SPACES = ("function", "private")
_MOST_VERSIONS = 1000


class UntypedVariableError(Exception):
    """Part of a local variable is passed on, and a version would need the variable's type."""

    def __init__(self, variable: Local) -> None:
        self.variable = variable


class _UnknownPlaceError(Exception):
    """Most likely a fault in the source, which naga will name."""


@dataclass(frozen=True)
class _Shape:
    """A place with its indices left open."""

    root: str
    """A variable of the module, or else the type of a pointer to the variable."""
    is_passed: bool
    """Whether it is the second, so that the pointer is an argument."""
    steps: str = ""
    """Such as `[].rows[]`."""

    @property
    def depth(self) -> int:
        return self.steps.count("[]")

    def filled(self, root: str, indices: str) -> str:
        numbers = iter(range(self.depth))
        steps = re.sub(r"\[\]", lambda _: f"[{indices}[{next(numbers)}]]", self.steps)
        return f"&{f'(*{root})' if self.is_passed else self.root}{steps}"


@dataclass(frozen=True)
class _Place:
    shape: _Shape
    root: str = ""
    """The pointer to the variable, if it is passed."""
    held: tuple[str, ...] = ()
    """The first indices, which were worked out when a pointer was made."""
    written: tuple[Span, ...] = ()
    """Where the expression has the others."""


_Shapes = tuple[_Shape | None, ...]
"""For each parameter; `None` for one that stays as it is."""


def specialized(source: Wgsl) -> Wgsl:
    if not _POINTER.search(source.code):
        return source
    try:
        return Wgsl(_Versions(source).text())
    except _UnknownPlaceError:
        return source


class _Versions:
    def __init__(self, source: Wgsl) -> None:
        self.source = source
        self.scopes = {function.name: Scope(source, function) for function in source.all("fn")}
        self._wanted: list[tuple[str, _Shapes]] = []

    def space(self, parameter: Local) -> str | None:
        pointer = _POINTER.match(self.source.unaliased(parameter.type))
        return pointer[1] if pointer else None

    def suffix(self, name: str, shapes: _Shapes) -> str:
        if not any(shapes):
            return ""
        if (name, shapes) not in self._wanted:
            self._wanted.append((name, shapes))
        if len(self._wanted) > _MOST_VERSIONS:
            raise _UnknownPlaceError  # as with recursion, which WGSL forbids
        return f"_sk{self._wanted.index((name, shapes))}"

    def text(self) -> str:
        source = self.source
        edits: list[scan.Edit] = []
        replaced = []
        for function in source.all("fn"):
            spaces = set(map(self.space, self.scopes[function.name].parameters))
            if spaces <= {None, *_OWN_SPACES}:
                edits += _Body(self, function, {}).edits()
            else:
                replaced.append(function.name)
        written: dict[str, list[str]] = {name: [] for name in self.scopes}
        for name, shapes in self._wanted:  # grows as callers are written
            written[name].append(self._version(source.named[name], shapes))
        for name, texts in written.items():
            start, end, lines = source.removal(source.named[name].start, source.named[name].end)
            if name in replaced:
                edits.append((start, end, texts.pop(0) if texts else lines))
            edits += [(start, start, " ".join(text.split()) + " ") for text in texts]
        return scan.edited(source.text, edits)

    def _version(self, function: Declaration, shapes: _Shapes) -> str:
        source, scope = self.source, self.scopes[function.name]
        bound = {p: shape for p, shape in zip(scope.parameters, shapes, strict=True) if shape}
        edits = [(function.tail, function.tail, self.suffix(function.name, shapes))]
        pointers, names = [], []
        for parameter in scope.parameters:
            start, end, lines = source.removal(*parameter.span)
            name = parameter.name
            # A parameter may have the name of a variable, so none has its own name at first.
            if shape := bound.get(parameter):
                root = f"sk_of_{name}: {shape.root}, " if shape.is_passed else ""
                indices = f"sk_at_{name}: array<u32, {shape.depth or 1}>"
                edits.append((start, end, root + indices + lines))
                pointers.append(
                    f" let sk_{name} = {shape.filled(f'sk_of_{name}', f'sk_at_{name}')};"
                )
            else:
                edits.append((start, start, "sk_"))
            names.append(f" let {name}: {parameter.type} = sk_{name};")
        edits += [(scope.body, scope.body, "".join(pointers + names)), (0, function.start, "")]
        return scan.edited(
            source.code[: function.end], edits + _Body(self, function, bound).edits()
        )


class _Body:
    """The edits to the calls in one version of a function."""

    def __init__(self, versions: _Versions, function: Declaration, bound: dict[Local, _Shape]):
        self._versions = versions
        self._source = versions.source
        self._function = function
        self._scope = versions.scopes[function.name]
        self._places = {
            parameter: _held(shape, f"sk_of_{parameter.name}", f"sk_at_{parameter.name}")
            for parameter, shape in bound.items()
        }
        self._edits: list[scan.Edit] = []

    def edits(self) -> list[scan.Edit]:
        code = self._source.code
        for call in _CALL.finditer(code, self._scope.body, self._function.end):
            callee = self._versions.scopes.get(call[1])
            if callee and any(map(self._versions.space, callee.parameters)):
                spans = scan.argument_spans(
                    code, call.end(), scan.closing(code, call.end() - 1) - 1
                )
                if len(spans) != len(callee.parameters):
                    raise _UnknownPlaceError
                shapes = tuple(map(self._argument, callee.parameters, spans))
                suffix = self._versions.suffix(call[1], shapes)
                self._edits.append((call.end(1), call.end(1), suffix))
        return self._edits

    def _argument(self, parameter: Local, span: Span) -> _Shape | None:
        space = self._versions.space(parameter)
        if space is None or (space in _OWN_SPACES and self._is_whole(span)):
            return None
        place = self._place(span)
        self._list_indices(span, place, f"{place.root}, " if place.shape.is_passed else "", "")
        return place.shape

    def _path(self, span: Span) -> tuple[Path, Local | None]:
        code = self._source.code
        path = path_at(code, *span)
        if path is None or code[path.end : span[1]].replace(")", "").strip():
            raise _UnknownPlaceError
        local = self._scope.find(path.name, span[0])
        is_reference = path.steps or local is None or local.keyword == "var"
        if is_reference and not re.match(r"[\s(]*&", code[slice(*span)]):
            raise _UnknownPlaceError
        return path, local

    def _is_whole(self, span: Span) -> bool:
        path, local = self._path(span)
        if path.steps:
            return False
        if local and local.keyword == "let":
            return self._is_whole(local.value)
        return local not in self._places

    def _place(self, span: Span) -> _Place:
        path, local = self._path(span)
        base = self._of_local(local) if local else _Place(_Shape(path.name, is_passed=False))
        steps = "".join(f".{step}" if isinstance(step, str) else "[]" for step in path.steps)
        return replace(
            base,
            shape=replace(base.shape, steps=base.shape.steps + steps),
            written=tuple(step for step in path.steps if not isinstance(step, str)),
        )

    def _of_local(self, local: Local) -> _Place:
        if local.keyword == "let" and local not in self._places:
            self._places[local] = self._captured(local)
        if local in self._places:
            return self._places[local]
        if local.keyword != "var":
            return _Place(_Shape(local.type, is_passed=True), local.name)
        if not (type := self._scope.type_of(local)):
            raise UntypedVariableError(local)
        return _Place(_Shape(f"ptr<function, {type}>", is_passed=True), f"&{local.name}")

    def _captured(self, local: Local) -> _Place:
        """Has a `let` keep its variable and its indices, whose names may later mean others."""
        if self._source.code[: local.span[0]].rstrip().endswith("("):
            raise _UnknownPlaceError  # a `for` has room for one statement
        place, start = self._place(local.value), local.span[0]
        root, indices = f"sk_of_{start}", f"sk_at_{start}"
        before = f"let {root} = {place.root}; " if place.shape.is_passed else ""
        after = f"; let {local.name} = {place.shape.filled(root, indices)};"
        self._list_indices(local.span, place, f"{before}let {indices} = ", after)
        return _held(place.shape, root, indices)

    def _list_indices(self, span: Span, place: _Place, before: str, after: str) -> None:
        """Replaces the text with an array of the indices, around those that it has."""
        items = [*place.held, *["u32(\0)"] * len(place.written)] or ["0u"]
        pieces = f"{before}array({', '.join(items)}){after}".split("\0")
        edges = [span[0], *(edge for index in place.written for edge in index), span[1]]
        for start, end, piece in zip(edges[::2], edges[1::2], pieces, strict=True):
            self._edits.append((start, end, piece + self._source.removal(start, end)[2]))


def _held(shape: _Shape, root: str, indices: str) -> _Place:
    return _Place(shape, root, tuple(f"{indices}[{level}]" for level in range(shape.depth)))
