"""A source with every file that it may include, under names that say nothing of this machine.

Compilers see only these copies: plain UTF-8 in one folder, called `f0.comp`, `f1.comp` and so on.
So no path or encoding can upset them, and the texts alone make a cache key.
"""

import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from shaderkit.compile import limits
from shaderkit.compile.preprocess.includes import IncludeResolver
from shaderkit.compile.preprocess.lexer import NAME, without_comments
from shaderkit.errors import CompileError, NoEntryPointError, ShaderkitError, SpecError
from shaderkit.files import decode_text, shown
from shaderkit.model.source import Language, Scalar, Source

LANGUAGES: dict[str, Language] = {
    ".wgsl": "wgsl",
    ".comp": "glsl",
    ".glsl": "glsl",
    ".slang": "slang",
    ".hlsl": "hlsl",
    ".spv": "spirv",
}
OTHER_STAGES = {
    ".vert": "vertex",
    ".frag": "fragment",
    ".geom": "geometry",
    ".tesc": "tessellation",
    ".tese": "tessellation",
    ".mesh": "mesh",
    ".task": "task",
    ".rgen": "ray tracing",
}
_SUFFIXES = {"wgsl": ".wgsl", "glsl": ".comp", "slang": ".slang", "hlsl": ".hlsl", "spirv": ".spv"}
_MACRO_NAME = re.compile(rf"{NAME.pattern}(\([\w\s,.]*\))?")


@dataclass
class StagedSources:
    language: Language
    defines: dict[str, str]
    files: dict[str, bytes] = field(default_factory=dict)
    """By staged name, with each include that was found rewritten to its staged name."""
    paths: dict[str, Path] = field(default_factory=dict)
    author_lines: list[int] | None = None
    """For each line of the main file, where `Source.preprocess` changed it."""

    @property
    def main(self) -> str:
        return f"f0{_SUFFIXES[self.language]}"

    @property
    def preamble(self) -> str:
        return f"preamble{_SUFFIXES[self.language]}"

    def text(self, name: str) -> str:
        return self.files.get(name, b"").decode()

    def locate(self, name: str | None, line: int | None) -> tuple[str, int | None]:
        """A place in the staged files as the author's file and line."""
        if self.language == "spirv" and name and line:
            # It names its source as seen from where it was built: most likely its own folder.
            folder = self.paths[self.main].parent
            found = filter(
                os.path.isfile, (folder / name, Path(name).absolute(), folder / Path(name).name)
            )
            return os.path.normpath(next(found, folder / name)), line
        if name is None or name not in self.paths:
            return str(self.paths[self.main]), None
        if name == self.main and self.author_lines and line:
            line = self.author_lines[min(line, len(self.author_lines)) - 1]
        return str(self.paths[name]), line or None

    def unstaged(self, message: str) -> str:
        """With the author's file names and lines for staged ones."""
        message = re.sub(
            rf"\b({re.escape(self.main)}):(\d+)",
            lambda found: f"{found[1]}:{self.locate(found[1], int(found[2]))[1] or 0}",
            message,
        )
        for name, path in self.paths.items():
            message = re.sub(rf"\b{re.escape(name)}\b", shown(path).replace("\\", "/"), message)
        return message


def not_compute(stage: str) -> str:
    return f"this is a {stage} shader; only compute shaders are supported"


def language_of(path: Path) -> Language:
    suffixes = [suffix.lower() for suffix in path.suffixes[-2:]] or [""]
    stage = suffixes[0] if suffixes[-1] == ".glsl" else suffixes[-1]
    if stage in OTHER_STAGES:
        raise NoEntryPointError(not_compute(OTHER_STAGES[stage]), str(path))
    if suffixes[-1] not in LANGUAGES:
        known = ", ".join(LANGUAGES)
        raise SpecError(f"{shown(path)}: the name of a shader must end in one of {known}")
    return LANGUAGES[suffixes[-1]]


def gather(source: Source, defaults: Mapping[str, Scalar]) -> StagedSources:
    """`defaults` are macros for the source's own defines to override."""
    staged = StagedSources(language_of(source.path), {})
    staged.paths[staged.main] = source.path
    data = _read(source.path, limits.SOURCE_BYTES)
    if staged.language == "spirv":
        staged.files[staged.main] = data
        return staged
    text = decode_text(data)
    if source.preprocess:
        processed = _preprocessed(source, text, {**defaults, **source.defines})
        staged.author_lines = _matching_lines(text, processed)
        text = processed
    _stage(staged, source, text)
    staged.defines = _macro_texts({**defaults, **source.defines})
    _drop_idle_defines(staged, source)
    return staged


def _drop_idle_defines(staged: StagedSources, source: Source) -> None:
    """One that nothing mentions would only split the cache, by device or by variant."""
    texts = [*map(staged.text, staged.files), *staged.defines.values()]
    mentions = "\n".join(texts).replace("\\\n", "")
    can_paste_names = "##" in mentions
    staged.defines = {
        name: value
        for name, value in staged.defines.items()
        if name.partition("(")[0] in mentions or (can_paste_names and name in source.defines)
    }


def dependencies(source: Source) -> set[Path]:
    """The source and every file that it may include or import, under any defines."""
    found = {source.path}
    with contextlib.suppress(ShaderkitError):
        language = language_of(source.path)
        if language == "spirv":
            return found
        texts = [decode_text(_read(source.path, limits.SOURCE_BYTES)), source.preamble]
        with contextlib.suppress(SpecError):
            texts.append(_preprocessed(source, texts[0], dict(source.defines)))
        resolver = IncludeResolver(_SUFFIXES[language], source.path, source.include, _text_if_any)
        with contextlib.suppress(ShaderkitError):
            for text in texts:
                resolver.add_root("", text)
        # A file that is gone matters too: deleting it changed this source.
        found |= {*resolver.paths.values(), *resolver.missing}
    return found


def _text_if_any(path: Path) -> str:
    try:
        return decode_text(_read(path, limits.SOURCE_BYTES))
    except ShaderkitError:
        return ""


def _read(path: Path, room: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(min(room, os.fstat(file.fileno()).st_size) + 1)
    except OSError as error:
        raise SpecError(f"{shown(path)} cannot be read: {error.strerror}") from None
    if len(data) > room:
        message = f"the source and its includes exceed the limit of {limits.SOURCE_BYTES >> 20} MiB"
        raise CompileError(message, str(path))
    return data


def _stage(staged: StagedSources, source: Source, text: str) -> None:
    room = limits.SOURCE_BYTES - len(text) - len(source.preamble)

    def read(path: Path) -> str:
        nonlocal room
        data = _read(path, max(room, 0))
        room -= len(data)
        return decode_text(data)

    resolver = IncludeResolver(_SUFFIXES[staged.language], source.path, source.include, read)
    resolver.add_root(staged.main, text)
    resolver.add_root(staged.preamble, source.preamble)
    staged.paths = resolver.paths
    staged.files = {name: text.encode(errors="replace") for name, text in resolver.texts.items()}


def _preprocessed(source: Source, text: str, defines: dict[str, Scalar]) -> str:
    if source.preprocess is None:
        return text
    try:
        result = source.preprocess(text, defines)
    except Exception as error:
        cause = error if isinstance(error, SpecError) else f"{type(error).__name__}: {error}"
        raise SpecError(f"`preprocess` failed on {shown(source.path)}: {cause}") from error
    if not isinstance(result, str):
        raise SpecError(f"`preprocess` must return text, not {type(result).__name__}")
    return result.replace("\r\n", "\n")


def _matching_lines(original: str, processed: str) -> list[int] | None:
    """For each processed line, the author's line that it most likely came from."""
    before, after = original.split("\n"), processed.split("\n")
    if len(before) == len(after):
        return None
    from difflib import SequenceMatcher

    lines = []
    for _, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        lines += [min(start + i + 1, max(end, 1)) for i in range(last - first)]
    return lines


def _macro_texts(defines: Mapping[str, Scalar]) -> dict[str, str]:
    texts = {}
    for name, value in sorted(defines.items()):
        if not _MACRO_NAME.fullmatch(name):
            raise SpecError(f"the define {name!r} is not an identifier")
        if value is not None:
            text = str(int(value) if isinstance(value, bool) else value)
            texts[name] = without_comments(text).strip(" ")
    return texts
