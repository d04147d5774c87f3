"""What a name means inside a WGSL function, and its type where the text spells that out."""

import re
from dataclasses import dataclass

from shaderkit.compile.text import scan
from shaderkit.compile.text.wgsl import Declaration, Wgsl

Span = tuple[int, int]

_PARAMETER = re.compile(r"(\w+)\s*:((?:(?!,\s*(?:\w+\s*:|@)).)*)", re.DOTALL)
_STATEMENT = re.compile(r"\b(let|var|const)\b\s*(?:<[^>]*>)?\s*(\w+)\s*(?::([^=;]+))?=?([^;]*);")
_START = re.compile(r"[\s&*(-]*([^\W\d]\w*)")
_STEP = re.compile(r"[\s)]*(?:\.\s*(\w+)|(\[))")
_CALL = re.compile(r"\s*(<[^;()]*>)?\s*\(")
_BUILT_IN_TYPE = re.compile(r"[fiu]\d\d|(vec\d|mat\dx\d)[fhiu]|(array|vec\d|mat\dx\d)<.*")


@dataclass(frozen=True)
class Local:
    keyword: str
    """Empty for a parameter."""
    name: str
    type: str
    """Empty unless it is written."""
    span: Span
    value: Span


@dataclass(frozen=True)
class Path:
    """A name and the steps into it, such as `&(*tile).rows[i]`."""

    name: str
    steps: tuple[str | Span, ...]
    """Members, and where each index stands."""
    end: int


def path_at(code: str, start: int, end: int) -> Path | None:
    """The one that an expression starts with."""
    if (first := _START.match(code, start, end)) is None:
        return None
    steps: list[str | Span] = []
    position = first.end()
    while step := _STEP.match(code, position, end):
        position = scan.closing(code, step.start(2)) if step[2] else step.end()
        steps.append(step[1] or (step.end(), position - 1))
    return Path(first[1], tuple(steps), position)


def result_type(source: Wgsl, function: Declaration) -> str:
    return _tidy(source.after_name(function).partition("{")[0].partition("->")[2])


class Scope:
    def __init__(self, source: Wgsl, function: Declaration) -> None:
        self._source = source
        code = source.code
        opening = code.find("(", function.tail)
        closing = scan.closing(code, opening)
        self.body = code.find("{", closing) + 1
        self.parameters = [
            Local("", found[1], _tidy(found[2]), found.span(), (0, 0))
            for found in _PARAMETER.finditer(code, opening, closing - 1)
        ]
        self._locals = [
            Local(found[1], found[2], _tidy(found[3] or ""), found.span(), found.span(4))
            for found in _STATEMENT.finditer(code, self.body, function.end)
        ]

    def find(self, name: str, position: int) -> Local | None:
        """`None` for a name of the module."""
        for local in reversed(self._locals):
            if local.name == name and local.span[1] <= position < self._end_of(local):
                return local
        return next((local for local in self.parameters if local.name == name), None)

    def _end_of(self, local: Local) -> int:
        code = self._source.code
        end = scan.closing(code, local.span[1], depth=1)
        return scan.closing(code, end) if code[end - 1] == ")" else end  # a `for` has a body too

    def type_of(self, local: Local) -> str:
        return self._source.unaliased(local.type) or self.leading_type(*local.value)

    def leading_type(self, start: int, end: int) -> str:
        """Of an expression's first operand, behind any pointer. Empty where the text is silent.

        A part of a vector or matrix has the type of the whole.
        """
        source = self._source
        if (path := path_at(source.code, start, end)) is None:
            return ""
        declared = source.named.get(path.name)
        if not path.steps and (call := _CALL.match(source.code, path.end, end)):
            if re.match(r"\s*[.\[]", source.code[scan.closing(source.code, call.end() - 1) : end]):
                return ""
            if declared and declared.keyword == "fn":
                return source.unaliased(result_type(source, declared))
            if path.name == "bitcast":
                return source.unaliased(_tidy((call[1] or "")[1:-1]))
            made = path.name + _tidy(call[1] or "")
            return source.unaliased(made) if declared or _BUILT_IN_TYPE.fullmatch(made) else ""
        if local := self.find(path.name, start):
            type = self.type_of(local)
        else:
            type = _tidy(source.after_name(declared).partition("=")[0]) if declared else ""
        type = source.unaliased(type.removeprefix(":").strip())
        if type.startswith("ptr"):
            type = source.unaliased(_template_argument(type, 1))
        for step in path.steps:
            type = source.unaliased(self._part(type, step))
        return type

    def _part(self, type: str, step: str | Span) -> str:
        if struct := self._source.named.get(type):
            members = _PARAMETER.findall(self._source.after_name(struct).rstrip("}"))
            return next((_tidy(text) for name, text in members if name == step), "")
        return _template_argument(type, 0) if type.startswith("array") else type


def _tidy(type: str) -> str:
    return " ".join(type.split()).strip(", ")


def _template_argument(type: str, index: int) -> str:
    inner = type[type.find("<") + 1 : -1]
    spans = scan.argument_spans(inner.translate(str.maketrans("<>", "()")), 0, len(inner))
    return inner[slice(*spans[index])] if index < len(spans) else ""
