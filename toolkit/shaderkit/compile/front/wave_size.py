"""The subgroup sizes that `[WaveSize]` allows. Slang leaves the attribute out of its SPIR-V."""

import re
from contextlib import suppress
from itertools import chain

from shaderkit.compile.front import hlsl
from shaderkit.compile.preprocess.conditions import value_of
from shaderkit.compile.preprocess.definitions import BLANK, DirectiveError, tokens_of
from shaderkit.compile.preprocess.lexer import NAME, CodeTokens, without_comments
from shaderkit.compile.preprocess.preprocessor import Preprocessor
from shaderkit.compile.staging import StagedSources, gather, language_of
from shaderkit.errors import ShaderkitError
from shaderkit.model.behaviour import SUBGROUP_SIZES
from shaderkit.model.names import SUBGROUP_SIZE_MACRO
from shaderkit.model.source import Source
from shaderkit.spirv.module import Location

WaveSizes = dict[str, tuple[int, ...]]
"""By entry point, for those that have the attribute. Empty where it cannot be worked out."""

_CONSTANT = re.compile(r"\bconst\s+(?:static\s+)?u?int(?:32_t)?\s+(\w+)\s*=([^;]*);")
_MOST_STEPS = 8


def wave_sizes(source: Source) -> WaveSizes:
    """On a device with subgroups. One that follows `SK_SUBGROUP_SIZE` allows every size."""
    with suppress(ShaderkitError):  # the build says what is wrong
        if language_of(source.path) in ("hlsl", "slang"):
            return stated(gather(source, {"SK_SUBGROUPS": True}))
    return {}


def stated(staged: StagedSources) -> WaveSizes:
    texts = {name: staged.text(name) for name in staged.files}
    if not any("WaveSize" in text for text in (*texts.values(), *staged.defines.values())):
        return {}
    code = CodeTokens(_expanded(texts, staged))
    imported = (_CONSTANT.findall(without_comments(text)) for text in texts.values())
    constants = dict(chain(*imported, _CONSTANT.findall(code.text)))
    found: WaveSizes = {}
    for start in code.find("WaveSize", "("):
        end = code.closer(start + 1)
        if code.words[start - 1] in ("[", ",") and (entry := _function_after(code, end + 1)):
            found[entry] = _allowed(" ".join(code.words[start + 2 : end]), constants)
    return found


def warnings(staged: StagedSources) -> list[str]:
    return [
        f"only Direct3D holds {entry} to its `[WaveSize]`; elsewhere the host must require "
        f"subgroups of {' or '.join(map(str, sizes)) or 'that size'}"
        for entry, sizes in stated(staged).items()
    ]


def _expanded(texts: dict[str, str], staged: StagedSources) -> str:
    run = Preprocessor(texts, {}, wgsl=False)
    own = hlsl.MACROS if staged.language == "hlsl" else {"__SLANG__": "1"}
    words: list[str] = []
    with suppress(DirectiveError):
        for name, value in {"__SLANG_COMPILER__": "1", **own, **staged.defines}.items():
            run.macros.define(f"{name} {value}")
        stretches = chain.from_iterable(map(run.stretches, (staged.preamble, staged.main)))
        for stretch in stretches:
            words += (t.text for t in run.macros.expand(stretch, stretches) if t.role is not BLANK)
    return " ".join(words)


def _function_after(code: CodeTokens, index: int) -> str | None:
    """`index` is within its attributes."""
    is_attribute = True
    while index < len(code.words) and (word := code.words[index]) not in ("{", ";"):
        if word == "(" and not is_attribute:
            return code.words[index - 1]
        is_attribute = word == "[" or (is_attribute and word != "]")
        index = (code.closer(index) if word == "(" else index) + 1
    return None


def _allowed(arguments: str, constants: dict[str, str]) -> tuple[int, ...]:
    """They are a size, or the least, the most and a preferred one."""
    for _ in range(_MOST_STEPS):
        arguments = NAME.sub(lambda n: f"({constants.get(n[0], n[0])})", arguments)
    if SUBGROUP_SIZE_MACRO in arguments:
        return SUBGROUP_SIZES
    with suppress(DirectiveError):
        bounds = [tokens_of(each, Location("", 0)) for each in arguments.split(",")[:2]]
        if not any(NAME.fullmatch(token.text) for token in chain(*bounds)):
            least, most = value_of(bounds[0]), value_of(bounds[-1])
            return tuple(size for size in SUBGROUP_SIZES if least <= size <= most)
    return ()
