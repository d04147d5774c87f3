"""Holds GLSL and Slang to the limits. Their own preprocessors would run until memory ends."""

import contextlib
import re

from shaderkit.compile import limits
from shaderkit.compile.staging import StagedSources
from shaderkit.compile.text import scan
from shaderkit.compile.text.macros import DirectiveError, LimitError, Macros
from shaderkit.compile.text.preprocessor import TOO_DEEP, TOO_MANY
from shaderkit.errors import CompileError

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"(f\d+\.\w+)"', re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define\b((?:.*\\\n)*.*)", re.MULTILINE)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|pragma[ \t]+once)", re.MULTILINE)


def check(staged: StagedSources) -> None:
    """Conditionals are not evaluated, so this refuses only what is far past any real use."""
    codes = {name: scan.masked(staged.text(name), nested=False) for name in staged.files}
    _check_includes(codes, staged.main)
    _check_macros(codes, staged.defines)


def _check_includes(codes: dict[str, str], main: str) -> None:
    counts: dict[str, int] = {}

    def followed(name: str, depth: int) -> int:
        if depth > limits.INCLUDE_DEPTH:
            raise CompileError(f"preprocessor: {TOO_DEEP}", name)
        if name not in counts:
            counts[name] = 0  # for a cycle, which is reported where it is met
            included = (other for other in INCLUDE.findall(codes[name]) if other in codes)
            total = sum(1 + followed(other, depth + 1) for other in included)
            counts[name] = 0 if _CONDITIONAL.search(codes[name]) else total
        return counts[name]

    if followed(main, 0) > limits.INCLUDES:
        raise CompileError(f"preprocessor: {TOO_MANY}")


def _check_macros(codes: dict[str, str], defines: dict[str, str]) -> None:
    macros = Macros()
    definitions = [f"{name} {value}" for name, value in defines.items()]
    definitions += [text for code in codes.values() for text in _DEFINE.findall(code)]
    for definition in definitions:
        with contextlib.suppress(DirectiveError):
            macros.define(definition.replace("\\\n", " "))
    table = macros.table
    growing = {name for name, m in table.items() if m.parameters or table.keys() & m.body}
    for name, code in codes.items() if growing else ():
        rest = _DEFINE.sub(lambda found: scan.blank(found[0]), code)
        for number, line in enumerate(rest.split("\n"), start=1):
            if growing.intersection(re.findall(r"\w+", line)):
                try:
                    Macros(table).expand(line)
                except LimitError as error:
                    raise CompileError(f"preprocessor: {error}", name, number) from None
                except DirectiveError:
                    continue  # the compiler judges the rest
