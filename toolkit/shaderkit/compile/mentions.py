"""What a source's text says about a name, before any define is chosen."""

import re
from contextlib import suppress
from dataclasses import replace

from shaderkit.compile.preprocess.lexer import NAME, without_comments
from shaderkit.compile.staging import dependencies, language_of
from shaderkit.errors import ShaderkitError, SpecError
from shaderkit.files import read_text
from shaderkit.model.names import SUBGROUP_SIZE_MACRO
from shaderkit.model.source import Constants, Source
from shaderkit.spirv import binary
from shaderkit.spirv.editor import Editor

_OVERRIDE = re.compile(r"\boverride\s+(\w+)")
_SPECIALIZATION = re.compile(
    r"(?:constant_id|SpecializationConstant|specialization_constant)\b[^;{]*?\bconst\b[^;=]*?"
    r"(\w+)\s*[=;]"
)
_CONDITION = re.compile(r"#\s*(?:el)?if.*")


def _text(source: Source) -> str:
    texts = [read_text(path) for path in sorted(dependencies(source)) if path.is_file()]
    return "\n".join([*texts, source.preamble, *map(str, source.defines.values())])


def words(source: Source) -> set[str]:
    """In it, its includes, its preamble and the values of its defines."""
    return set(NAME.findall(_text(source)))


def asks_subgroup_size(source: Source) -> bool:
    return SUBGROUP_SIZE_MACRO not in source.defines and SUBGROUP_SIZE_MACRO in words(source)


def split_variant(source: Source) -> tuple[Source, Constants]:
    """The constants that its variant sets, and the source without those as macros."""
    declared, tested = _constants(source) if source.varied else (set(), set())
    constants: dict[str | int, int | float] = {}
    for name in sorted(source.varied & declared):
        if isinstance(value := source.defines[name], int | float):
            constants[name] = value
        elif value is not None and name not in tested:
            raise SpecError(
                f"{name} is a constant of the shader, so give it numbers, not {value!r}"
            )
    macros = {k: v for k, v in source.defines.items() if k in tested or k not in constants}
    return replace(source, defines=macros, varied=frozenset()), constants


def _constants(source: Source) -> tuple[set[str], set[str]]:
    """Those that it declares; and the names that `#if` tests, which must stay macros."""
    with suppress(ShaderkitError, OSError):  # the build says what is wrong
        language = language_of(source.path)
        if language == "spirv":
            editor = Editor(binary.read(source.path.read_bytes()))
            ids = (inst.id for inst in editor.module.globals)
            return {
                editor.name(each) for each in ids if "SpecId" in editor.decorations(each)
            }, set()
        text = without_comments(_text(source))
        declared = (_OVERRIDE if language == "wgsl" else _SPECIALIZATION).findall(text)
        return set(declared), set(NAME.findall(" ".join(_CONDITION.findall(text))))
    return set(), set()
