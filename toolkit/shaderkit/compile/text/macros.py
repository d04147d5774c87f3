"""C's macros, for WGSL: with or without parameters, with `##`, and never recursive."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from shaderkit.compile import limits

TOKEN = re.compile(r"\s+|\d\w*(?:\.\w*)?|\w+|##|&&|\|\||<<|>>|[<>=!]=|.", re.DOTALL)
_DEFINITION = re.compile(r"([^\W\d]\w*)(?:\(([^)]*)\))?(.*)", re.DOTALL)

Token = tuple[str, frozenset[str]]
"""Its text, and the macros that produced it, which it may not call again."""


class DirectiveError(Exception):
    """A fault on the line being preprocessed."""


class UnclosedCallError(DirectiveError):
    """A macro's arguments go on past the text that was given."""


class LimitError(DirectiveError):
    """Macros expand too far."""


@dataclass(frozen=True)
class Macro:
    parameters: tuple[str, ...] | None
    body: tuple[str, ...]


class Macros:
    def __init__(self, table: dict[str, Macro] | None = None) -> None:
        self.table = table or {}
        self._tokens_left = limits.MACRO_TOKENS
        self._characters_left = limits.SOURCE_BYTES

    def define(self, definition: str) -> None:
        """Takes what follows `#define`."""
        match = _DEFINITION.fullmatch(definition.strip())
        if match is None or (match[2] is None and match[3].startswith("(")):
            raise DirectiveError("#define needs a name, and `)` after any parameters")
        parameters = None
        if match[2] is not None:
            parameters = tuple(name.strip() for name in match[2].split(",") if match[2].strip())
            if not all(name.isidentifier() for name in parameters):
                raise DirectiveError(f"the parameters of macro {match[1]} must be names")
        body = re.sub(r" ?## ?", "##", " ".join(match[3].split()))
        self.table[match[1]] = Macro(parameters, tuple(TOKEN.findall(body)))

    def expand(self, code: str, text: str | None = None) -> str:
        """`text` is the code with its comments, which stay where they are outside any call."""
        words = TOKEN.findall(code)
        if self.table.keys().isdisjoint(words):
            return code if text is None else text
        if text is not None:
            # A comment passes as one token, which starts with a space so that it calls nothing.
            words = [
                f" {text[m.start() : m.end()]}" if m[0].isspace() else m[0]
                for m in TOKEN.finditer(code)
            ]
        else:
            words = [f" {word}" if word.isspace() else word for word in words]
        tokens = self._expand([(word, frozenset()) for word in words], 0)
        return "".join(word[1:] if word[0] == " " and word[1:] else word for word, _ in tokens)

    def _expand(self, tokens: list[Token], depth: int) -> list[Token]:
        if depth > limits.NESTING:
            raise LimitError(f"macro calls are nested more than {limits.NESTING} deep")
        pending, done = tokens[::-1], []
        while pending:
            name, hidden = token = pending.pop()
            macro = None if name in hidden else self.table.get(name)
            if macro is None or (macro.parameters is not None and not _opens_call(pending)):
                done.append(token)
                continue
            arguments = {} if macro.parameters is None else _arguments(name, macro, pending)
            replacement = self._substituted(macro, arguments, depth)
            self._spend(name, replacement, len(hidden) + sum(map(len, arguments.values())))
            hidden |= {name}
            pending += [
                (word, hidden | more if more else hidden) for word, more in replacement[::-1]
            ]
        return done

    def _substituted(
        self, macro: Macro, arguments: dict[str, list[Token]], depth: int
    ) -> list[Token]:
        result: list[Token] = []
        expanded: dict[str, list[Token]] = {}
        left: list[Token] = []
        for index, word in enumerate(macro.body):
            if word == "##":
                continue
            joins_left = index > 0 and macro.body[index - 1] == "##"
            part = arguments.get(word, [(word, frozenset())])
            if (
                word in arguments
                and not joins_left
                and macro.body[index + 1 : index + 2] != ("##",)
            ):
                if word not in expanded:
                    expanded[word] = self._expand(part, depth + 1)
                part = expanded[word]
            if joins_left and left and part:
                part = [(result.pop()[0] + part[0][0], frozenset()), *part[1:]]
            result += part
            left = part or (left if joins_left else [])
            if len(result) > self._tokens_left:
                break  # the caller refuses it
        return result

    def _spend(self, name: str, replacement: list[Token], overhead: int) -> None:
        self._tokens_left -= len(replacement) + 1 + overhead // 8
        self._characters_left -= sum(len(word) for word, _ in replacement)
        if self._tokens_left < 0 or self._characters_left < 0:
            raise LimitError(
                f"macros expand past the limit of {limits.MACRO_TOKENS:,} tokens or "
                f"{limits.SOURCE_BYTES >> 20} MiB, in {name}"
            )


def _opens_call(pending: list[Token]) -> bool:
    return next((word for word, _ in reversed(pending) if word[0] != " "), "") == "("


def _arguments(name: str, macro: Macro, pending: list[Token]) -> dict[str, list[Token]]:
    while pending.pop()[0] != "(":
        pass
    arguments: list[list[Token]] = [[]]
    depth = 0
    while pending and (pending[-1][0] != ")" or depth):
        word, hidden = pending.pop()
        depth += (word == "(") - (word == ")")
        if word == "," and depth == 0:
            arguments.append([])
        else:
            arguments[-1].append((" " if word[0] == " " else word, hidden))
    if not pending:
        raise UnclosedCallError(f"the call of macro {name} has no closing parenthesis")
    pending.pop()
    arguments = [_trimmed(argument) for argument in arguments]
    parameters = macro.parameters or ()
    if len(arguments) != len(parameters) and (parameters or arguments != [[]]):
        raise DirectiveError(
            f"macro {name} takes {len(parameters)} arguments, not {len(arguments)}"
        )
    return dict(zip(parameters, arguments, strict=False))


def _trimmed(tokens: Iterable[Token]) -> list[Token]:
    listed = list(tokens)
    solid = [index for index, (word, _) in enumerate(listed) if word != " "]
    return listed[solid[0] : solid[-1] + 1] if solid else []
