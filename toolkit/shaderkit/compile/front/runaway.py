"""Holds GLSL and Slang to the limits. Their own preprocessors would run until memory ends."""

import contextlib
from collections.abc import Mapping

from shaderkit.compile import limits
from shaderkit.compile.preprocess.definitions import DirectiveError, ExpansionLimitError, tokens_of
from shaderkit.compile.preprocess.includes import TOO_DEEP, TOO_MANY
from shaderkit.compile.preprocess.lexer import NAME, LogicalLine, directives, logical_lines
from shaderkit.compile.preprocess.macros import MacroExpander
from shaderkit.compile.staging import StagedSources
from shaderkit.errors import CompileError
from shaderkit.spirv.module import Location

Directives = Mapping[str, list[tuple[LogicalLine, str, str]]]
"""By staged name, each with its keyword and the rest."""


def directives_of(staged: StagedSources) -> Directives:
    return {name: list(directives(staged.text(name), wgsl=False)) for name in staged.files}


def included(found: Directives, name: str) -> list[tuple[LogicalLine, str]]:
    """The staged files that one includes."""
    named = ((line, rest.strip('"')) for line, keyword, rest in found[name] if keyword == "include")
    return [(line, other) for line, other in named if other in found]


def is_once(keyword: str, rest: str) -> bool:
    return (keyword, rest) == ("pragma", "once")


def check(staged: StagedSources) -> None:
    """Conditionals are not evaluated, so this refuses only what is far past any real use."""
    found = directives_of(staged)
    _check_includes(found, staged.main)
    _check_macros(found, staged)


def _check_includes(found: Directives, main: str) -> None:
    counts: dict[str, int] = {}

    def followed(name: str, depth: int) -> int:
        if depth > limits.INCLUDE_DEPTH:
            raise CompileError(f"preprocessor: {TOO_DEEP}", name)
        if name not in counts:
            counts[name] = 0  # for a cycle, which is reported where it is met
            total = sum(1 + followed(other, depth + 1) for _, other in included(found, name))
            guarded = any(
                key.startswith("if") or is_once(key, rest) for _, key, rest in found[name]
            )
            counts[name] = 0 if guarded else total
        return counts[name]

    if followed(main, 0) > limits.INCLUDES:
        raise CompileError(f"preprocessor: {TOO_MANY}")


def _check_macros(found: Directives, staged: StagedSources) -> None:
    macros = MacroExpander()
    definitions = [f"{name} {value}" for name, value in staged.defines.items()]
    definitions += [rest for each in found.values() for _, key, rest in each if key == "define"]
    for definition in definitions:
        with contextlib.suppress(DirectiveError):
            macros.define(definition)
    table = macros.table
    growing = {name for name, m in table.items() if m.parameters or table.keys() & m.body}
    for name in staged.files if growing else ():
        for line in logical_lines(staged.text(name), wgsl=False):
            is_definition = line.first == "#" and line.directive()[0] == "define"
            if not (is_definition or growing.isdisjoint(NAME.findall(line.code))):
                try:
                    MacroExpander(table).expand(tokens_of(line.code, Location(name, line.number)))
                except ExpansionLimitError as error:
                    raise CompileError(f"preprocessor: {error}", name, line.number) from None
                except DirectiveError:
                    continue  # the compiler judges the rest
