"""Which macros a source that does not compile expects from its host. Compilers name only one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from shaderkit.compile.preprocess.definitions import BLANK, DirectiveError, PpToken, tokens_of
from shaderkit.compile.preprocess.lexer import NAME, LogicalLine
from shaderkit.compile.preprocess.preprocessor import Conditional, Preprocessor
from shaderkit.spirv.module import Location

_MACRO_LIKE = re.compile(r"(?!GL_|SV_|__)_?[A-Z][A-Z0-9_]*")
_PREDEFINED = re.compile(r"defined$|VULKAN$|GL_|SK_|__")
_WGSL_DECLARERS = ("alias", "const", "fn", "let", "override", "struct", "var")
_NO_TYPES = ("return", "else", "case", "do", "const", "shared", "in", "out", "inout")
_MOST_SWITCHES = 4


@dataclass(frozen=True)
class MissingName:
    name: str
    places: frozenset[Location]
    """Where a compiler may stop for want of it."""
    switches: tuple[str, ...]
    """The undefined macros under which the source itself would define it."""


class _LenientPreprocessor(Preprocessor):
    """Goes on past `#error` and faulty directives, and notes what inactive text would declare."""

    def __init__(self, files: Mapping[str, str], wgsl: bool) -> None:
        super().__init__(files, {}, wgsl=wgsl)
        self._skipped: dict[tuple[str, ...], list[str]] = {}
        self.demands: list[MissingName] = []

    def _unset(self, conditionals: Sequence[Conditional]) -> dict[str, None]:
        tested = (name for each in conditionals for name in each.tested)
        return {n: None for n in tested if not (self.macros.is_defined(n) or _PREDEFINED.match(n))}

    def _skip(self, line: LogicalLine, conditionals: list[Conditional]) -> None:
        closed = next(each for each in conditionals if not each.active)
        words = self._skipped.setdefault(tuple(self._unset([closed])), [])
        if line.first != "#":
            words += (t.text for t in tokens_of(line.code, Location("", 0)) if t.role is not BLANK)
        elif (directive := line.directive())[0] == "define":
            words += ["let", *NAME.findall(directive[1])[:1], ";"]

    def switches(self) -> dict[str, dict[str, None]]:
        """For each name that inactive text declares, the macros that could make it active."""
        found: dict[str, dict[str, None]] = {}
        for macros, words in self._skipped.items():
            for name in _declared(words, self.wgsl, outermost=True):
                found.setdefault(name, {}).update(dict.fromkeys(macros))
        return found

    def _directive(
        self, keyword: str, rest: str, place: Location, conditionals: list[Conditional]
    ) -> str | None:
        if keyword == "error" and conditionals and conditionals[-1].active:
            here = frozenset([place])
            self.demands += [MissingName(n, here, ()) for n in self._unset(conditionals[-1:])]
        with suppress(DirectiveError):
            return super()._directive(keyword, rest, place, conditionals)
        return None


def missing_names(
    files: Mapping[str, str], roots: Sequence[str], defines: Mapping[str, str], *, wgsl: bool
) -> list[MissingName]:
    """The names in capitals that nothing declares, and any that only inactive text does."""
    run = _LenientPreprocessor(files, wgsl)
    tokens: list[PpToken] = []
    with suppress(DirectiveError):
        for name, value in defines.items():
            run.macros.define(f"{name} {value}")
        stretches = chain.from_iterable(map(run.stretches, roots))
        for stretch in stretches:
            tokens += (t for t in run.macros.expand(stretch, stretches) if t.role is not BLANK)
    words = [token.text for token in tokens]
    declared, switches = set(_declared(words, wgsl)), run.switches()
    places: dict[str, set[Location]] = {}
    for index, word in enumerate(words):
        is_free = word not in declared and words[index - 1] not in (".", "#")  # 1.#INF
        if is_free and (_MACRO_LIKE.fullmatch(word) or switches.get(word)):
            # A macro that stands for a statement trips the parser only at the next token.
            places.setdefault(word, set()).update(t.place for t in tokens[index : index + 2])
    return run.demands + [
        MissingName(name, frozenset(at), tuple(switches.get(name, ())))
        for name, at in places.items()
    ]


def _declared(words: list[str], wgsl: bool, *, outermost: bool = False) -> Iterator[str]:
    """Goes by the neighbouring tokens, since text that lacks its macros may not parse."""
    padded = ["", "", *words, ""]
    brackets: list[str] = []
    listing: int | None = None  # the depth at which a comma leads to another declarator
    for earlier, before, word, after in zip(padded, padded[1:], words, padded[3:], strict=False):
        if word in ("(", "[", "{"):
            brackets.append(word)
            listing = len(brackets) if "enum" in (earlier, before) else listing
        elif word in (")", "]", "}", ";"):
            del brackets[len(brackets) - (word != ";") :]
            listing = None if word == ";" or len(brackets) < (listing or 0) else listing
        elif not NAME.fullmatch(word) or (outermost and brackets):
            continue
        elif wgsl:
            is_variable = before == ">" and after in (":", "=")
            if before in _WGSL_DECLARERS or is_variable or (after == ":" and before != "case"):
                yield word
        elif before in (",", "{") and listing == len(brackets):
            yield word
        elif _follows_type(before, after, brackets):
            listing = listing if brackets[-1:] == ["("] else len(brackets)
            yield word
        elif before in ("<", ",") and after == ":":  # a generic's parameter
            yield word


def _follows_type(before: str, after: str, brackets: list[str]) -> bool:
    if NAME.fullmatch(before):
        return before not in _NO_TYPES and not NAME.fullmatch(after)
    return before in ("]", "}", ">") and not brackets and after in (";", "[", "=", ":")


def described(missing: Sequence[MissingName]) -> str:
    """Such as `A, B; C (defined under D or E)`."""
    plain = dict.fromkeys(each.name for each in missing if not each.switches)
    parts = [", ".join(plain)] if plain else []
    grouped: dict[tuple[str, ...], list[str]] = {}
    for each in missing:
        if each.switches:
            grouped.setdefault(each.switches, []).append(each.name)
    for switches, names in grouped.items():
        more = len(switches) - _MOST_SWITCHES
        listed = " or ".join(switches[:_MOST_SWITCHES]) + f" or {more} more" * (more > 0)
        parts.append(f"{', '.join(names)} (defined under {listed})")
    return "; ".join(parts)
