"""The directives that WGSL lacks: includes, imports, macros and conditionals."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby

from shaderkit.compile import limits
from shaderkit.compile.preprocess.conditions import holds
from shaderkit.compile.preprocess.definitions import BLANK, DirectiveError, PpToken, tokens_of
from shaderkit.compile.preprocess.includes import TOO_DEEP, TOO_MANY, file_identity, not_found
from shaderkit.compile.preprocess.lexer import NAME, TOKEN, LogicalLine, logical_lines
from shaderkit.compile.preprocess.macros import MacroExpander
from shaderkit.compile.wgsl.shader import WgslShader
from shaderkit.errors import CompileError
from shaderkit.spirv.module import Location

_IGNORED = ("", "pragma", "define_import_path", "line", "warning")
_TESTS = ("if", "ifdef", "ifndef")


@dataclass
class Conditional:
    line: int
    active: bool
    taken: bool
    """Whether a branch has been active, or none may be."""
    in_else: bool = False
    tested: tuple[str, ...] = ()
    """The names in the condition of its current branch; after `#else`, in all."""
    earlier: tuple[str, ...] = ()


def preprocess(
    files: Mapping[str, str], roots: Sequence[str], defines: Mapping[str, str]
) -> WgslShader:
    """Expands the roots one after the other. Includes are looked up in `files`.

    A define's name may have parameters.
    """
    return _preprocess(tuple(files.items()), tuple(roots), tuple(defines.items()))


@lru_cache(maxsize=4)  # most targets have the same defines
def _preprocess(
    files: tuple[tuple[str, str], ...], roots: tuple[str, ...], defines: tuple[tuple[str, str], ...]
) -> WgslShader:
    run = Preprocessor(dict(files), {name: text for name, text in defines if "\n" in text})
    tokens = []
    try:
        for name, value in defines:
            run.macros.define(f"{name} {value}")
        stretches = chain.from_iterable(map(run.stretches, roots))
        for stretch in stretches:
            tokens += run.macros.expand(stretch, stretches)
    except DirectiveError as error:
        place = error.place or run.place
        where = (place.file, place.line) if place else ()
        raise CompileError(f"preprocessor: {error}", *where) from None
    return _rendered(tokens)


def _rendered(tokens: list[PpToken]) -> WgslShader:
    """Each token goes on a line that maps to its own, also from a call of several lines."""
    pieces: list[str] = []
    origins: list[Location] = []
    last = "\n"
    for text, place, role in tokens:
        if last == "\n":
            origins.append(place)
        elif role is not BLANK and place is not origins[-1] and place != origins[-1]:
            pieces.append("\n")
            origins.append(place)
        elif _would_join(last, text):
            pieces.append(" ")
        pieces.append(text)
        last = " " if role is BLANK and text != "\n" else text
    return WgslShader("".join(pieces), tuple(origins))


@lru_cache(maxsize=4096)
def _would_join(left: str, right: str) -> bool:
    """`OP=` and `N.0` may, since apart they would never be WGSL."""
    if left == " " or right == "=" or (left.isdigit() and right[0] == "." and right[1:2].isdigit()):
        return False
    if left[-1] + right[0] in ("//", "/*"):
        return True
    first = TOKEN.match(left + right[:2])
    return first is not None and first.end() > len(left)


class Preprocessor:
    def __init__(
        self, files: Mapping[str, str], snippets: Mapping[str, str], *, wgsl: bool = True
    ) -> None:
        self.wgsl = wgsl
        self.macros = MacroExpander()
        self.place: Location | None = None
        """Of the latest directive."""
        self._files = files
        self._snippets = snippets
        self._lines: dict[str, list[LogicalLine]] = {}
        self._open: list[str] = []
        self._seen: set[str] = set()
        self._once: set[str] = set()
        self._includes = 0
        self._room = limits.SOURCE_BYTES

    def stretches(self, name: str) -> Iterator[list[PpToken]]:
        """The active text between directives, each of which runs when the next text is wanted."""
        if name not in self._lines:
            self._lines[name] = list(logical_lines(self._files[name], wgsl=self.wgsl))
        self._open.append(name)
        self._seen.add(file_identity(name))
        conditionals: list[Conditional] = []
        stretch: list[PpToken] = []
        for line in self._lines[name]:
            if line.unclosed_comment:
                place = Location(name, line.unclosed_comment)
                raise DirectiveError("this comment has no end", place)
            if conditionals and not conditionals[-1].active:
                self._skip(line, conditionals)
            if line.first == "#":
                if stretch:
                    yield stretch
                stretch, self.place = [], Location(name, line.number)
                if included := self._directive(*line.directive(), self.place, conditionals):
                    yield from self.stretches(included)
            elif not conditionals or conditionals[-1].active:
                stretch += self._tokens(name, line)
        if stretch:
            yield stretch
        if conditionals:
            raise DirectiveError("this #if has no #endif", Location(name, conditionals[-1].line))
        self._open.pop()

    def _skip(self, line: LogicalLine, conditionals: list[Conditional]) -> None:
        """Sees each line of inactive text."""

    def _tokens(self, name: str, line: LogicalLine) -> Iterator[PpToken]:
        place = Location(name, line.number)
        if snippet := self._snippet(line):
            for row in snippet.strip("\n").split("\n"):
                yield from (*tokens_of(row, place), PpToken("\n", place, BLANK))
            return
        for is_comment, group in groupby(line.parts, key=lambda part: part.is_comment):
            parts = list(group)
            text, place = "".join(part.text for part in parts), Location(name, parts[0].line)
            if not is_comment:
                yield from tokens_of(text, place)
                continue
            for offset, row in enumerate(text.split("\n")):
                if offset:
                    yield PpToken("\n", place, BLANK)
                    place = Location(name, place.line + 1)
                if row:
                    yield PpToken(row, place, BLANK)
        yield PpToken("\n", place, BLANK)

    def _snippet(self, line: LogicalLine) -> str | None:
        """A comment that only names a define of several lines is a slot for it, as with gpp."""
        if not self._snippets:
            return None
        text = "".join(part.text for part in line.parts)
        return self._snippets.get(text.strip().removeprefix("//").strip())

    def _directive(
        self, keyword: str, rest: str, place: Location, conditionals: list[Conditional]
    ) -> str | None:
        """Gives the file to include, if any."""
        active = not conditionals or conditionals[-1].active
        if keyword in _TESTS:
            names = tuple(NAME.findall(rest))
            current = Conditional(place.line, False, not active, tested=names, earlier=names)
            conditionals.append(current)
            current.active = active and self._test(keyword, rest, place)
            current.taken |= current.active
        elif keyword in ("elif", "elifdef", "elifndef", "else", "endif"):
            self._next_branch(keyword, rest, place, conditionals)
        elif active and keyword in ("include", "import"):
            return self._included(keyword, rest)
        elif active:
            self._command(keyword, rest)
        return None

    def _next_branch(
        self, keyword: str, rest: str, place: Location, conditionals: list[Conditional]
    ) -> None:
        if not conditionals:
            raise DirectiveError(f"#{keyword} has no #if")
        current = conditionals[-1]
        if keyword == "endif":
            conditionals.pop()
            return
        if current.in_else:
            raise DirectiveError(f"#{keyword} follows #else")
        if keyword == "else" and (chained := NAME.match(rest)) and chained[0] in _TESTS:
            keyword, rest = f"el{chained[0]}", rest[chained.end() :].strip()
        current.in_else = keyword == "else"
        current.tested = current.earlier if current.in_else else tuple(NAME.findall(rest))
        current.earlier += current.tested
        current.active = not current.taken and (
            current.in_else or self._test(keyword[2:], rest, place)
        )
        current.taken |= current.active

    def _test(self, keyword: str, rest: str, place: Location) -> bool:
        if keyword == "if":
            return holds(self.macros.expand_condition(tokens_of(rest, place)))
        return self.macros.is_defined(_macro_name(keyword, rest)) == (keyword == "ifdef")

    def _command(self, keyword: str, rest: str) -> None:
        if keyword == "define":
            self.macros.define(rest)
        elif keyword == "undef":
            self.macros.table.pop(_macro_name(keyword, rest), None)
        elif keyword == "pragma" and rest == "once":
            self._once.add(file_identity(self._open[-1]))
        elif keyword == "error":
            raise DirectiveError(f"#error {rest}")
        elif keyword not in _IGNORED:
            raise DirectiveError(f"unknown directive #{keyword[:40]}")

    def _included(self, keyword: str, rest: str) -> str | None:
        name = rest.split('"')[1] if rest.startswith('"') else rest
        if name not in self._files:
            raise DirectiveError(not_found(rest))
        if file_identity(name) in (self._seen if keyword == "import" else self._once):
            return None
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
        return name


def _macro_name(keyword: str, rest: str) -> str:
    if (name := NAME.match(rest)) is None:
        raise DirectiveError(f"#{keyword} needs the name of a macro")
    return name[0]
