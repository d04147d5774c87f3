"""C's macros: rescanning, `#`, `##`, variable arguments, and names that never expand again."""

from collections.abc import Iterator

from shaderkit.compile import limits
from shaderkit.compile.preprocess.definitions import (
    BLANK,
    CODE,
    END,
    PAINTED,
    DirectiveError,
    ExpansionLimitError,
    Macro,
    PpToken,
    read_definition,
    tokens_of,
)
from shaderkit.compile.preprocess.lexer import NAME
from shaderkit.spirv.module import Location

_OPTIONAL = "__VA_OPT__"


class MacroExpander:
    def __init__(self, table: dict[str, Macro] | None = None) -> None:
        self.table = {} if table is None else table
        self._expanding: set[str] = set()
        self._in_condition = False
        self._tokens_left = limits.MACRO_TOKENS
        self._characters_left = limits.SOURCE_BYTES

    def define(self, definition: str) -> None:
        name, macro = read_definition(definition)
        self.table[name] = macro

    def is_defined(self, name: str) -> bool:
        return name in self.table or name == "__LINE__"

    def expand(
        self, tokens: list[PpToken], following: Iterator[list[PpToken]] | None = None
    ) -> list[PpToken]:
        """A call that is still open takes more tokens from `following`."""
        return self._expand(tokens, 0, following or iter(()))

    def expand_condition(self, tokens: list[PpToken]) -> list[PpToken]:
        """Also works out `defined`, and takes an empty macro that is named directly for 1."""
        self._in_condition = True
        try:
            return self.expand(tokens)
        finally:
            self._in_condition = False

    def _expand(
        self, tokens: list[PpToken], depth: int, following: Iterator[list[PpToken]]
    ) -> list[PpToken]:
        if depth > limits.NESTING:
            message = f"macro calls are nested more than {limits.NESTING} deep"
            raise ExpansionLimitError(message, tokens[0].place if tokens else None)
        pending, done = tokens[::-1], []
        while pending:
            name, place, role = token = pending.pop()
            macro = self.table.get(name) if role is CODE else None
            if role is END:
                self._expanding.remove(name)
            elif macro is None:
                if name == "__LINE__":
                    token = PpToken(str(place.line), place)
                elif name == "defined" and self._in_condition:
                    token = PpToken(str(int(self._defined(pending))), place)
                done.append(token)
            elif name in self._expanding:
                done.append(PpToken(name, place, PAINTED))
            elif macro.parameters is None:
                if self._in_condition and not (macro.body or self._expanding):
                    done.append(PpToken("1", place))
                else:
                    self._replace(token, macro, [], pending, depth)
            else:
                blanks = self._skip_blanks(pending)
                if pending and pending[-1].text == "(":
                    arguments = self._arguments(token, macro, pending, following)
                    self._replace(token, macro, arguments, pending, depth)
                else:
                    done += [token, *blanks]
        return done

    def _skip_blanks(self, pending: list[PpToken]) -> list[PpToken]:
        blanks = []
        while pending and pending[-1].role in (BLANK, END):
            if (token := pending.pop()).role is END:
                self._expanding.remove(token.text)
            else:
                blanks.append(token)
        return blanks

    def _defined(self, pending: list[PpToken]) -> bool:
        def take() -> str:
            self._skip_blanks(pending)
            return pending.pop().text if pending else ""

        first = take()
        name = take() if first == "(" else first
        if not NAME.fullmatch(name) or (first == "(" and take() != ")"):
            raise DirectiveError("`defined` needs the name of a macro")
        return self.is_defined(name)

    def _arguments(
        self,
        call: PpToken,
        macro: Macro,
        pending: list[PpToken],
        following: Iterator[list[PpToken]],
    ) -> list[list[PpToken]]:
        """Without blanks at their ends. Variable arguments that are left out are not listed."""
        wanted = len(macro.parameters or ())
        arguments: list[list[PpToken]] = [[]]
        pending.pop()
        depth = 0
        while True:
            if not pending:
                pending += next(following, [])[::-1]
            if not pending:
                message = f"the call of macro {call.text} has no closing parenthesis"
                raise DirectiveError(message, call.place)
            text, place, role = token = pending.pop()
            current = arguments[-1]
            if role is END:
                self._expanding.remove(text)
            elif role is BLANK:
                if current and current[-1].role is not BLANK:
                    current.append(PpToken(" ", place, BLANK))
            elif depth == 0 and (
                text == ")"
                or (text == "," and not (macro.is_variadic and len(arguments) == wanted))
            ):
                if current and current[-1].role is BLANK:
                    current.pop()
                if text == ")":
                    break
                arguments.append([])
            else:
                depth += (text == "(") - (text == ")")
                current.append(PpToken(text, place, PAINTED) if text in self._expanding else token)
        if arguments == [[]] and wanted == macro.is_variadic:
            return []
        if not wanted - macro.is_variadic <= len(arguments) <= wanted:
            count = f"at least {wanted - 1}" if macro.is_variadic else wanted
            message = f"macro {call.text} takes {count} arguments, not {len(arguments)}"
            raise DirectiveError(message, call.place)
        return arguments

    def _replace(
        self,
        call: PpToken,
        macro: Macro,
        arguments: list[list[PpToken]],
        pending: list[PpToken],
        depth: int,
    ) -> None:
        replacement = self._substituted(macro, arguments, call.place, depth)
        self._tokens_left -= len(replacement) + 1 + sum(map(len, arguments)) // 8
        self._characters_left -= sum(len(token.text) for token in replacement)
        self._check_limits(call.place, f", in {call.text}")
        self._expanding.add(call.text)
        pending += [PpToken(call.text, call.place, END), *reversed(replacement)]

    def _check_limits(self, place: Location, where: str = "") -> None:
        if self._tokens_left < 0 or self._characters_left < 0:
            limit = f"{limits.MACRO_TOKENS:,} tokens or {limits.SOURCE_BYTES >> 20} MiB"
            raise ExpansionLimitError(f"macros expand past the limit of {limit}{where}", place)

    def _substituted(
        self, macro: Macro, arguments: list[list[PpToken]], place: Location, depth: int
    ) -> list[PpToken]:
        parameters = macro.parameters or ()
        raw = dict(zip(parameters, [*arguments, []], strict=False))
        expanded: dict[str, list[PpToken]] = {}

        def expansion(name: str) -> list[PpToken]:
            if name not in expanded:
                expanded[name] = self._expand(raw[name], depth + 1, iter(()))
            return expanded[name]

        body = macro.body
        variable = parameters[-1] if macro.is_variadic else None
        if variable and _OPTIONAL in body:
            body = _with_optional(
                body, any(t.role is not BLANK for t in expansion(variable)), place
            )
        result: list[PpToken] = []
        has_left = False
        words = ("", *body, "")
        for index, word in enumerate(body, start=1):
            if word == "##" or (word == "#" and macro.parameters is not None):
                continue
            is_string = words[index - 1] == "#" and word in raw
            pastes = words[index - 1 - is_string] == "##"
            if word not in raw:
                part = [PpToken(word, place, BLANK if word == " " else CODE)] if word else []
            elif is_string:
                part = [PpToken(_as_string(raw[word]), place)]
            else:
                part = raw[word] if pastes or words[index + 1] == "##" else expansion(word)
            if pastes and word == variable and words[index - 2] == "," and not is_string:
                if len(arguments) < len(parameters):
                    result.pop()  # GNU's `, ## __VA_ARGS__`
            elif pastes and has_left and part:
                part = [*self._pasted(result.pop(), part[0]), *part[1:]]
            result += part
            has_left = bool(part) or (pastes and has_left and bool(result))
            if len(result) > self._tokens_left:
                break  # the caller refuses it
        return result

    def _pasted(self, left: PpToken, right: PpToken) -> list[PpToken]:
        """What makes no one token stays two, as in `vec4<##T`."""
        text = left.text + right.text
        self._characters_left -= len(text)
        self._check_limits(left.place)
        return tokens_of(text, left.place)


def _with_optional(body: tuple[str, ...], keep: bool, place: Location) -> tuple[str, ...]:
    """Resolves each `__VA_OPT__(...)`. An empty word stands for one that gives nothing."""
    result: list[str] = []
    words = iter(body)
    for word in words:
        if word != _OPTIONAL:
            result.append(word)
            continue
        inner, depth = [], int(next((word for word in words if word != " "), "") == "(")
        while depth and (word := next(words, "")):
            depth += (word == "(") - (word == ")")
            inner.append(word)
        if depth or not inner:
            raise DirectiveError(f"{_OPTIONAL} needs parentheses", place)
        kept = inner[inner[0] == " " : -2 if inner[-2:-1] == [" "] else -1]
        result += kept if keep and kept else [""]
    return tuple(result)


def _as_string(tokens: list[PpToken]) -> str:
    def escaped(text: str) -> str:
        return text.replace("\\", "\\\\").replace('"', '\\"') if text[0] in "\"'" else text

    return '"' + "".join(escaped(token.text) for token in tokens) + '"'
