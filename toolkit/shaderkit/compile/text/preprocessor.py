"""The directives that WGSL lacks: includes, imports, macros and conditionals."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from shaderkit.compile import limits
from shaderkit.compile.text import scan
from shaderkit.compile.text.conditions import holds
from shaderkit.compile.text.macros import DirectiveError, Macros, UnclosedCallError
from shaderkit.errors import CompileError
from shaderkit.spirv.module import Location

TOO_DEEP = f"includes are nested more than {limits.INCLUDE_DEPTH} deep"
TOO_MANY = (
    f"includes exceed the limit of {limits.INCLUDES:,} directives "
    f"or {limits.SOURCE_BYTES >> 20} MiB"
)
_DIRECTIVE = re.compile(r"\s*#\s*(\w*)(.*)", re.DOTALL)
_CALL_LINES = 100
"""Over how many lines the arguments of a macro may run."""
_IGNORED = ("", "pragma", "define_import_path", "line", "warning")

_Line = tuple[int, str, str]
"""Its number, its code alone, and its text with comments."""


@dataclass(frozen=True)
class Expanded:
    text: str
    origins: tuple[Location, ...]
    """Where each line came from."""

    def origin(self, line: int) -> Location | None:
        """`None` for a line that was added afterwards."""
        return self.origins[line - 1] if 0 < line <= len(self.origins) else None


@dataclass
class _Conditional:
    line: int
    active: bool
    taken: bool
    """Whether a branch has been active, or none may be."""
    in_else: bool = False


def preprocess(
    files: Mapping[str, str], roots: Sequence[str], defines: Mapping[str, str]
) -> Expanded:
    """Expands the roots one after the other. Includes are looked up in `files`."""
    run = _Preprocessor(files, {name: text for name, text in defines.items() if "\n" in text})
    for name, value in defines.items():
        run.macros.define(f"{name} {value}")
    for root in roots:
        run.include(root)
    return Expanded("".join(f"{line}\n" for line in run.lines), tuple(run.origins))


def _split_lines(text: str) -> list[_Line]:
    code = scan.masked(text, nested=True)
    if "/*" in text:
        text = scan.edited(text, _comments_on_directives(text, code))
    rows = list(zip(code.split("\n"), text.split("\n"), strict=True))
    return [(n, *row) for n, row in enumerate(rows if rows[-1][1] else rows[:-1], start=1)]


def _comments_on_directives(text: str, code: str) -> Iterator[scan.Edit]:
    """A directive's line is dropped, so a comment that it shares with other lines must go whole."""
    for start, end in scan.comments(text, nested=True):
        if "\n" in text[start:end]:
            starts = (code.rfind("\n", 0, position) + 1 for position in (start, end))
            if any(re.compile(r"[^\S\n]*#").match(code, position) for position in starts):
                yield start, end, code[start:end]


class _Preprocessor:
    def __init__(self, files: Mapping[str, str], snippets: Mapping[str, str]) -> None:
        self.macros = Macros()
        self.lines: list[str] = []
        self.origins: list[Location] = []
        self._files = files
        self._snippets = snippets
        self._split: dict[str, list[_Line]] = {}
        self._open: list[str] = []
        self._once: set[str] = set()
        self._includes = 0
        self._room = limits.SOURCE_BYTES

    def include(self, name: str) -> None:
        if name not in self._split:
            self._split[name] = _split_lines(self._files[name])
        self._open.append(name)
        conditionals: list[_Conditional] = []
        lines = iter(self._split[name])
        for number, code, text in lines:
            try:
                if code.lstrip().startswith("#"):
                    self._directive(_continued(code, lines), number, conditionals)
                elif not conditionals or conditionals[-1].active:
                    rows = self._expanded(code, text, lines).split("\n")
                    self.lines += rows
                    self.origins += [Location(name, number)] * len(rows)
            except DirectiveError as error:
                raise CompileError(f"preprocessor: {error}", name, number) from None
        if conditionals:
            raise CompileError("preprocessor: this #if has no #endif", name, conditionals[-1].line)
        self._open.pop()

    def _expanded(self, code: str, text: str, following: Iterator[_Line]) -> str:
        # A comment that only names a define of several lines is a slot for it, as with gpp.
        if self._snippets and (
            snippet := self._snippets.get(text.strip().removeprefix("//").strip())
        ):
            return self.macros.expand(snippet.strip("\n"))
        for _ in range(_CALL_LINES):
            try:
                return self.macros.expand(code, text)
            except UnclosedCallError:
                if (line := next(following, None)) is None:
                    raise
                # The call becomes one line, where a comment could swallow code or be left open.
                text = code = f"{code} {line[1]}"
        return self.macros.expand(code)

    def _directive(self, code: str, number: int, conditionals: list[_Conditional]) -> None:
        match = _DIRECTIVE.fullmatch(code)
        assert match is not None
        keyword, rest = match[1], match[2].strip()
        active = not conditionals or conditionals[-1].active
        if keyword in ("if", "ifdef", "ifndef"):
            chosen = active and self._test(keyword, rest)
            conditionals.append(_Conditional(number, chosen, chosen or not active))
        elif keyword in ("elif", "elifdef", "elifndef", "else", "endif"):
            self._next_branch(keyword, rest, conditionals)
        elif active:
            self._command(keyword, rest)

    def _next_branch(self, keyword: str, rest: str, conditionals: list[_Conditional]) -> None:
        if not conditionals:
            raise DirectiveError(f"#{keyword} has no #if")
        current = conditionals[-1]
        if keyword == "endif":
            conditionals.pop()
            return
        if current.in_else:
            raise DirectiveError(f"#{keyword} follows #else")
        if keyword == "else" and (chained := re.match(r"(if|ifdef|ifndef)\b(.*)", rest)):
            keyword, rest = f"el{chained[1]}", chained[2].strip()
        current.in_else = keyword == "else"
        current.active = not current.taken and (current.in_else or self._test(keyword[2:], rest))
        current.taken |= current.active

    def _test(self, keyword: str, rest: str) -> bool:
        if keyword == "if":
            return holds(rest, self.macros)
        return (_macro_name(keyword, rest) in self.macros.table) == (keyword == "ifdef")

    def _command(self, keyword: str, rest: str) -> None:
        if keyword == "define":
            self.macros.define(rest)
        elif keyword == "undef":
            self.macros.table.pop(_macro_name(keyword, rest), None)
        elif keyword in ("include", "import"):
            self._follow(keyword, rest)
        elif keyword == "pragma" and rest == "once":
            self._once.add(self._open[-1])
        elif keyword == "error":
            raise DirectiveError(f"#error {rest}")
        elif keyword not in _IGNORED:
            raise DirectiveError(f"unknown directive #{keyword}")

    def _follow(self, keyword: str, rest: str) -> None:
        name = rest.split('"')[1] if rest.startswith('"') else rest
        if name not in self._files:
            raise DirectiveError(not_found(rest))
        if name in self._once or (keyword == "import" and name in self._split):
            return
        # A guarded file may come round to itself once; the guard stops it the second time.
        if self._open.count(name) > 1:
            cycle = self._open[len(self._open) - self._open[::-1].index(name) - 1 :]
            raise DirectiveError(f"include cycle: {' -> '.join([*cycle, name])}")
        if len(self._open) > limits.INCLUDE_DEPTH:
            raise DirectiveError(TOO_DEEP)
        self._includes += 1
        self._room -= len(self._files[name])
        if self._includes > limits.INCLUDES or self._room < 0:
            raise DirectiveError(TOO_MANY)
        self.include(name)


def not_found(reference: str) -> str:
    return f"cannot find {reference or 'a file with no name'}; add its folder with `include` or -I"


def _continued(code: str, following: Iterator[_Line]) -> str:
    parts = [code.rstrip()]
    while parts[-1].endswith("\\"):
        parts[-1] = parts[-1][:-1]
        parts.append(next(following, (0, "", ""))[1].rstrip())
    return " ".join(parts)


def _macro_name(keyword: str, rest: str) -> str:
    if (name := re.match(r"[^\W\d]\w*", rest)) is None:
        raise DirectiveError(f"#{keyword} needs the name of a macro")
    return name[0]
