"""Preprocessing tokens, and what `#define` makes of them."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from shaderkit.compile.preprocess.lexer import NAME, TOKEN, is_blank
from shaderkit.spirv.module import Location


class TokenRole(Enum):
    CODE = auto()
    BLANK = auto()
    """Blankspace or a comment."""
    PAINTED = auto()
    """A macro's name that was met within its own expansion."""
    END = auto()
    """No token: here the expansion of the macro with this name ends."""


CODE, BLANK, PAINTED, END = TokenRole


class PpToken(NamedTuple):
    text: str
    place: Location
    role: TokenRole = CODE


class DirectiveError(Exception):
    """A fault in a directive or a macro's call. Without a place, on the line at hand."""

    def __init__(self, message: str, place: Location | None = None) -> None:
        super().__init__(message)
        self.place = place


class ExpansionLimitError(DirectiveError):
    """Macros expand too far."""


@dataclass(frozen=True)
class Macro:
    parameters: tuple[str, ...] | None
    body: tuple[str, ...]
    """With one space for any blank, and none beside `##` or after `#`."""
    is_variadic: bool = False


def tokens_of(code: str, place: Location) -> list[PpToken]:
    return [PpToken(word, place, BLANK if is_blank(word) else CODE) for word in TOKEN.findall(code)]


def read_definition(definition: str) -> tuple[str, Macro]:
    """Takes what follows `#define`, without comments."""
    found = NAME.match(definition)
    if found is None or found[0] == "defined":
        raise DirectiveError("#define needs the name of a macro")
    name, rest = found[0], definition[found.end() :]
    if not rest.startswith("("):
        return name, Macro(None, _body(name, rest, ("##",)))
    listed, closer, rest = rest[1:].partition(")")
    if not closer:
        raise DirectiveError(f"the parameters of macro {name} need a `)`")
    parameters = [word.strip() for word in listed.split(",")] if listed.strip() else []
    if is_variadic := listed.rstrip().endswith("..."):
        parameters[-1] = parameters[-1][:-3].strip() or "__VA_ARGS__"
    if not all(map(NAME.fullmatch, parameters)) or len(set(parameters)) < len(parameters):
        raise DirectiveError(f"the parameters of macro {name} must be different names")
    body = _body(name, rest, ("##", "#"))
    if any(word == "#" and after not in parameters for word, after in pairwise((*body, ""))):
        raise DirectiveError(f"`#` must be followed by a parameter, in macro {name}")
    return name, Macro(tuple(parameters), body, is_variadic)


def _body(name: str, text: str, operators: tuple[str, ...]) -> tuple[str, ...]:
    words = ["", *TOKEN.findall(text), ""]
    body = tuple(
        " " if is_blank(word) else word
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
        if not (is_blank(word) and (before in ("", *operators) or after in ("", "##")))
    )
    if "##" in body[:1] + body[-1:]:
        raise DirectiveError(f"`##` needs a token on each side, in macro {name}")
    return body
