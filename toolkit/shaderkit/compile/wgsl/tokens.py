"""WGSL's tokens, with template lists told from comparisons (sections 3.2 to 3.9 of its spec)."""

import re
import unicodedata
from dataclasses import dataclass

from shaderkit.compile import limits

LINE_BREAKS = "\n\v\f\r\x85\u2028\u2029"
BLANKSPACE = f" \t\u200e\u200f{LINE_BREAKS}"
TEMPLATE_START, TEMPLATE_END = "< ", "> "
"""The brackets of a template list. The space tells them from the operators."""
END = ""
PRINTF = "debugPrintf"
"""wgpu's, whose format is the only string there is."""
NOT_ALLOWED = "is not allowed here"
TOO_DEEP = f"brackets are nested more than {limits.SYNTAX_DEPTH} deep"

_TOKEN = re.compile(
    rf"(?:[{BLANKSPACE}]++|//[^{LINE_BREAKS}]*+)*+("
    rf"[^\0-@\[-^`{{-\x7f{BLANKSPACE}][^\0-/:-@\[-^`{{-\x7f{BLANKSPACE}]*+"
    r"|0[xX][0-9a-fA-F.]++(?:[pP][+-]?[0-9]++)?[a-z]*+"
    r"|(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?[a-z]*+"
    r'|"(?:[^"\\\n]|\\[^\n])*+"'
    r"|/\*|<<=?|>>=?|[-+*/%&|^<>=!]=|&&|\|\||\+\+|--|->|.|\Z)",
    re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ENDS_EXPRESSION = word_set("; { : = += -= *= /= %= &= |= ^= <<= >>=")
_STRUCTURAL = _ENDS_EXPRESSION | word_set("( [ ) ] } < > >> >= && ||")


class WgslSyntaxError(Exception):
    def __init__(self, message: str, position: int) -> None:
        super().__init__(message, position)
        self.message = message
        self.position = position


@dataclass(frozen=True)
class TokenList:
    words: list[str]
    """The last is `END`."""
    starts: list[int]


def is_name(word: str) -> bool:
    """Of a token: an identifier or a keyword."""
    return word[:1].isalpha() or word[:1] == "_" or not word[:1].isascii()


def block_comment_end(text: str, start: int) -> int | None:
    """Block comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return None


def tokenize(text: str) -> TokenList:
    tokens = TokenList([], [])
    words, starts = tokens.words, tokens.starts
    templates = _TemplateDiscovery(tokens)
    position: int | None = 0
    while position is not None:
        for match in _TOKEN.finditer(text, position):
            word, start = match[1], match.start(1)
            if word == "/*":
                if (position := block_comment_end(text, start)) is None:
                    raise WgslSyntaxError("this comment has no end", start)
                break
            words.append(word)
            starts.append(start)
            if word in _STRUCTURAL:
                templates.notice(word)
            elif word == END:
                position = None
                break
            elif word == '"':
                raise WgslSyntaxError("this string has no end", start)
            elif not word.isascii() and word[0] != '"':
                _check_identifier(word, start)
    return tokens


def on_one_line(text: str) -> str:
    """Whole tokens, with one space for any blankspace and comments between them."""
    tokens, pieces, end = tokenize(text), [], 0
    for word, start in zip(tokens.words[:-1], tokens.starts, strict=False):
        pieces += [" " * (start > end > 0), word.rstrip(" ")]
        end = start + len(pieces[-1])
    return "".join(pieces)


def _check_identifier(word: str, start: int) -> None:
    """Python's identifiers are XID too. What is newer than its Unicode is left to naga."""
    for index, letter in enumerate(word):
        allowed = (f"a{letter}" if index else letter).isidentifier()
        if not allowed and unicodedata.category(letter) != "Cn":
            name = f"U+{ord(letter):04X} {unicodedata.name(letter, '')}".strip()
            raise WgslSyntaxError(f"the character {name} {NOT_ALLOWED}", start + index)


class _TemplateDiscovery:
    """A `<` after a name starts a template list if a `>` follows within the same expression."""

    def __init__(self, tokens: TokenList) -> None:
        self._words, self._starts = tokens.words, tokens.starts
        self._candidates: list[tuple[int, int]] = []
        """The index and bracket depth of each `<` that is still open."""
        self._depth = 0

    def notice(self, word: str) -> None:
        """Takes the latest token."""
        candidates = self._candidates
        if word in ("(", "[", "{"):
            self._depth += 1
            if self._depth > limits.SYNTAX_DEPTH:
                raise WgslSyntaxError(TOO_DEEP, self._starts[-1])
        elif word in (")", "]", "}", "&&", "||"):
            while candidates and candidates[-1][1] >= self._depth:
                candidates.pop()
            self._depth -= len(word) == 1
        elif word == "<":
            if len(self._words) > 1 and is_name(self._words[-2]):
                candidates.append((len(self._words) - 1, self._depth))
        elif word[0] == ">":
            word = self._close(word)
        if word in _ENDS_EXPRESSION:
            candidates.clear()

    def _close(self, word: str) -> str:
        """Splits each closing bracket off `>`, `>>`, `>=` or `>>=`, and gives the rest."""
        words, starts, candidates = self._words, self._starts, self._candidates
        while word[:1] == ">" and candidates and candidates[-1][1] == self._depth:
            words[candidates.pop()[0]], words[-1] = TEMPLATE_START, TEMPLATE_END
            if word := word[1:]:
                words.append(word)
                starts.append(starts[-1] + 1)
        return word
