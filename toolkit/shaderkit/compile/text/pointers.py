"""WGSL passes pointers into buffers and workgroup memory to functions; naga does not.

Such a function gets a version for each place that it is called with. It makes the pointer itself,
and takes only the indices on the way there. Lines stay put: further versions share its first line.
"""

import re
from collections.abc import Iterator

from shaderkit.compile.text import scan
from shaderkit.compile.text.wgsl import Declaration, Wgsl

_PARAMETER = re.compile(r"(\w+)\s*:((?:(?!,\s*\w+\s*:).)*)", re.DOTALL)
_SHARED_POINTER = re.compile(r"ptr\s*<\s*(workgroup|storage|uniform)\b")
_ROOT = re.compile(r"&\s*\(\s*\*\s*(\w+)\s*\)|&?\s*(\w+)")
_MEMBER = re.compile(r"\s*\.\s*\w+")

_MOST_VERSIONS = 1000

_Shapes = tuple[str, ...]
"""For each pointer parameter, its place with `[]` for every index, such as `tiles[].rows[]`."""


class _UnknownPlaceError(Exception):
    pass


def specialized(source: Wgsl) -> Wgsl:
    """Unchanged if some argument does not show which variable it points into."""
    if not _SHARED_POINTER.search(source.code):
        return source
    try:
        return Wgsl(_Specializer(source).text())
    except _UnknownPlaceError:
        return source


def _filled(shape: str, parameter: str) -> str:
    numbers = iter(range(shape.count("[]")))
    return re.sub(r"\[\]", lambda _: f"[sk_{parameter}[{next(numbers)}]]", shape)


class _Specializer:
    def __init__(self, source: Wgsl) -> None:
        self._source = source
        self._pointers = {f.name: found for f in source.all("fn") if (found := self._parameters(f))}
        self._versions: list[tuple[str, _Shapes]] = []

    def _parameters(self, function: Declaration) -> dict[int, re.Match[str]]:
        code = self._source.code
        opening = code.find("(", function.tail)
        listed = _PARAMETER.finditer(code, opening, scan.closing(code, opening) - 1)
        types = ((i, m, self._source.unaliased(m[2].strip(" ,\n"))) for i, m in enumerate(listed))
        return {i: found for i, found, type_name in types if _SHARED_POINTER.match(type_name)}

    def text(self) -> str:
        source = self._source
        plain = [f for f in source.all("fn") if f.name not in self._pointers]
        edits = [edit for function in plain for edit in self._calls(function, {})]
        written: dict[str, list[str]] = {name: [] for name in self._pointers}
        for number, (name, shapes) in enumerate(self._versions):  # grows as callers are written
            if number > _MOST_VERSIONS:
                raise _UnknownPlaceError  # as with recursion, which WGSL forbids
            written[name].append(self._version(source.named[name], number, shapes))
        for name, texts in written.items():
            start, end, lines = source.removal(source.named[name].start, source.named[name].end)
            others = "".join(" ".join(text.split()) + " " for text in texts[1:])
            edits.append((start, end, others + texts[0] if texts else lines))
        return scan.edited(source.text, edits)

    def _version(self, function: Declaration, number: int, shapes: _Shapes) -> str:
        source = self._source
        parameters = list(self._pointers[function.name].values())
        places = {m[1]: _filled(shape, m[1]) for m, shape in zip(parameters, shapes, strict=True)}
        edits = [(function.tail, function.tail, f"_sk{number}"), *self._calls(function, places)]
        for found, shape in zip(parameters, shapes, strict=True):
            start, end, lines = source.removal(*found.span())
            edits.append(
                (start, end, f"sk_{found[1]}: array<u32, {shape.count('[]') or 1}>{lines}")
            )
        # In two steps, since a parameter may have the name of another's variable.
        lets = [f" let sk_at_{name} = &{place};" for name, place in places.items()]
        lets += [f" let {name} = sk_at_{name};" for name in places]
        body = source.code.index("{", function.tail) + 1
        edits += [(body, body, "".join(lets)), (0, function.start, "")]
        return scan.edited(source.code[: function.end], edits)

    def _calls(self, caller: Declaration, places: dict[str, str]) -> Iterator[scan.Edit]:
        code = self._source.code
        for call in re.compile(r"(?<![.\w])(\w+)\s*\(").finditer(code, caller.tail, caller.end):
            if call[1] not in self._pointers:
                continue
            arguments = scan.split_arguments(
                code[call.end() : scan.closing(code, call.end() - 1) - 1]
            )
            position, shapes = call.end(), []
            for index, argument in enumerate(arguments):
                position = code.index(argument, position) + len(argument)
                if index in self._pointers[call[1]]:
                    shape, indices = self._place(caller, argument, places)
                    shapes.append(shape)
                    start, end, lines = self._source.removal(position - len(argument), position)
                    yield (
                        start,
                        end,
                        f"array({', '.join(f'u32({i})' for i in indices or ['0'])}){lines}",
                    )
            if len(shapes) < len(self._pointers[call[1]]):
                raise _UnknownPlaceError
            if (version := (call[1], tuple(shapes))) not in self._versions:
                self._versions.append(version)
            yield call.end(1), call.end(1), f"_sk{self._versions.index(version)}"

    def _place(
        self, caller: Declaration, argument: str, places: dict[str, str]
    ) -> tuple[str, list[str]]:
        """The shape of a pointer argument, and its indices."""
        root = _ROOT.match(argument)
        name = (root[1] or root[2]) if root else ""
        is_local = re.search(rf"\b(let|var)\s+{name}\b", self._source.after_name(caller))
        if root is None or is_local or (name not in places and name not in self._source.named):
            raise _UnknownPlaceError
        rest = places.get(name, name) + argument[root.end() :]
        position = len(re.split(r"\W", rest)[0])
        shape, indices = rest[:position], []
        while position < len(rest):
            if member := _MEMBER.match(rest, position):
                shape, position = shape + "".join(member[0].split()), member.end()
            elif rest[position] == "[":
                end = scan.closing(rest, position)
                indices.append(" ".join(rest[position + 1 : end - 1].split()))
                shape, position = shape + "[]", end
            else:
                raise _UnknownPlaceError
        return shape, indices
