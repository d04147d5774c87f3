"""Skims WGSL for its module-scope declarations. naga does the parsing and judges the text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from shaderkit.compile.text import scan

_ATTRIBUTE = re.compile(r"\s*@\s*(\w+)\s*")
_HEAD = re.compile(r"\s*(\w+)\s*(?:<([^>]*)>)?\s*(\w*)")
_END = re.compile(r"[;{]")
_NAME = re.compile(r"(?<![\w.@])[^\W\d]\w*(?!\w|\s*:)")
_LOCAL = re.compile(r"\b(?:let|const|var)\b\s*(?:<[^>]*>)?\s*(\w+)|(\w+)\s*:")


@dataclass(frozen=True)
class Declaration:
    keyword: str
    name: str
    template: str
    """What stands between the angle brackets of `var`."""
    attributes: dict[str, str]
    start: int
    """Of its first attribute."""
    head: int
    """Of its keyword."""
    tail: int
    """Just after its name."""
    end: int

    @property
    def space(self) -> str:
        return self.template.partition(",")[0].strip()


class Wgsl:
    def __init__(self, text: str) -> None:
        self.text = text
        self.code = scan.masked(text, nested=True)

    @cached_property
    def declarations(self) -> list[Declaration]:
        return list(self._skim())

    def _skim(self) -> Iterator[Declaration]:
        code, position = self.code, 0
        while True:
            start, attributes = position, {}
            while attribute := _ATTRIBUTE.match(code, position):
                position = opening = attribute.end()
                if code.startswith("(", opening):
                    position = scan.closing(code, opening)
                attributes[attribute[1]] = code[opening + 1 : position - 1]
            if (stop := _END.search(code, position)) is None:
                return
            end = stop.end() if stop[0] == ";" else scan.closing(code, stop.start())
            if head := _HEAD.match(code, position, end):
                start = end - len(code[start:end].lstrip())
                places = (start, head.start(1), head.end(3), end)
                yield Declaration(head[1], head[3], head[2] or "", attributes, *places)
            position = end

    def all(self, keyword: str) -> list[Declaration]:
        return [found for found in self.declarations if found.keyword == keyword]

    @cached_property
    def named(self) -> dict[str, Declaration]:
        directives = ("enable", "requires", "diagnostic", "const_assert")
        return {found.name: found for found in self.declarations if found.keyword not in directives}

    @property
    def entry_points(self) -> list[Declaration]:
        return [function for function in self.all("fn") if "compute" in function.attributes]

    def after_name(self, declaration: Declaration) -> str:
        return self.code[declaration.tail : declaration.end].rstrip(";")

    def type_of(self, variable: Declaration) -> str:
        """The type of a variable with no initializer, through any aliases."""
        return self.unaliased(self.after_name(variable).strip().removeprefix(":").strip())

    def unaliased(self, text: str) -> str:
        for _ in self.declarations:
            if (alias := self.named.get(text)) is None or alias.keyword != "alias":
                break
            text = self.after_name(alias).strip().removeprefix("=").strip()
        return text

    def reached_from(self, name: str) -> set[str]:
        """The declarations that one mentions, directly or not. A shadowed name does not count."""
        found = [name]
        for current in found:
            declaration = self.named[current]
            code = self.code[declaration.start : declaration.end]
            mentioned = set(_NAME.findall(code))
            if declaration.keyword == "fn":
                mentioned -= {a or b for a, b in _LOCAL.findall(code)}
            found += [other for other in mentioned if other in self.named and other not in found]
        return set(found)

    def removal(self, start: int, end: int) -> scan.Edit:
        """An edit that drops text and keeps its lines."""
        return start, end, "\n" * self.text.count("\n", start, end)
