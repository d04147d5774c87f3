"""Finding the files that a source includes or imports, where glslang would look for them."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shaderkit.compile import limits
from shaderkit.compile.edits import edited, keeping_lines
from shaderkit.compile.preprocess.lexer import CodeTokens, directives
from shaderkit.errors import CompileError
from shaderkit.paths import normalized

TOO_DEEP = f"includes are nested more than {limits.INCLUDE_DEPTH} deep"
TOO_MANY = (
    f"includes exceed the limit of {limits.INCLUDES:,} directives "
    f"or {limits.SOURCE_BYTES >> 20} MiB"
)
_QUOTED = re.compile(r'"[^"]*"|<[^>]*>')
_BARE = re.compile(r"[\w./:-]+")
_Folders = tuple[Path, ...]


def not_found(reference: str) -> str:
    return f"cannot find {reference or 'a file with no name'}; add its folder with `include` or -I"


def file_identity(staged_name: str) -> str:
    """The same for all copies of one file, such as `f3.comp` and `f3_1.comp`."""
    return staged_name.partition(".")[0].partition("_")[0]


@dataclass
class _StagedCopy:
    """A file needs another copy where its own includes lead elsewhere."""

    name: str
    folder: Path
    outer: _Folders
    """Where it looks after its own folder."""
    references: set[str] = field(default_factory=set)
    """Those that it, or what it includes, looked for there."""


class IncludeResolver:
    """Looks beside the including file, beside each file that led to it, then in the given folders.

    The system resolves each path, so `..` leaves the folder that a symlink points to. Conditionals
    are not evaluated, so a file that is missing is left for the compiler to report.
    """

    def __init__(
        self, suffix: str, main: Path, folders: Sequence[Path], read: Callable[[Path], str]
    ) -> None:
        self.texts: dict[str, str] = {}
        """By staged name, with each reference that was found rewritten to its staged name."""
        self.paths = {f"f0{suffix}": main}
        self.missing: set[Path] = set()
        self._suffix, self._main, self._read = suffix, main, read
        self._folders = tuple(folders)
        root = _StagedCopy(f"f0{suffix}", main.parent.resolve(), self._folders)
        self._copies = {main.resolve(): [root]}
        self._contents: dict[Path, str] = {}

    def add_root(self, name: str, text: str) -> None:
        """The main file, or a text that stands in its folder."""
        self._stage(_StagedCopy(name, self._main.parent, self._folders), self._main, text, 0)

    def _stage(self, copy: _StagedCopy, path: Path, text: str, depth: int) -> None:
        self.texts[copy.name] = text
        # Slang has one module for each file, so where that is included from cannot matter.
        first = self._main.parent if self._suffix == ".slang" else path.parent
        outer = tuple(dict.fromkeys((first, *copy.outer)))
        edits = []
        for start, end, reference, pattern in _references(self._suffix, text):
            candidates = self._candidates(reference, (path.parent, *outer))
            target = next(filter(os.path.isfile, candidates), None)
            if target is None or target != self._find(reference, (path.parent,)):
                copy.references.add(reference)
            if target is None:
                self.missing.update(map(normalized, candidates))
            elif depth <= 2 * limits.INCLUDE_DEPTH:  # refused long before, if it is ever reached
                included = self._copy(normalized(target), outer, depth + 1)
                copy.references |= included.references
                name = pattern.replace("\0", f'"{included.name}"', 1)
                edits.append(keeping_lines(text, start, end, name))
        self.texts[copy.name] = edited(text, edits)

    def _copy(self, path: Path, outer: _Folders, depth: int) -> _StagedCopy:
        real, folder = path.resolve(), path.parent.resolve()
        copies = self._copies.setdefault(real, [])
        for copy in copies:
            if self._suffix in (".slang", ".hlsl") or self._serves(copy, folder, outer):
                return copy
        if len(self.paths) > limits.INCLUDES:
            raise CompileError(f"preprocessor: {TOO_MANY}", str(path))
        stem = f"f{len(self._copies) - 1}"
        stem = f"{file_identity(copies[0].name)}_{len(copies)}" if copies else stem
        copies.append(copy := _StagedCopy(stem + self._suffix, folder, outer))
        self.paths[copy.name] = path
        if real not in self._contents:
            self._contents[real] = self._read(path)
        self._stage(copy, path, self._contents[real], depth)
        return copy

    def _serves(self, copy: _StagedCopy, folder: Path, outer: _Folders) -> bool:
        def found(reference: str, folders: _Folders) -> Path | None:
            return target.resolve() if (target := self._find(reference, folders)) else None

        return copy.folder == folder and (
            copy.outer == outer
            or all(found(name, outer) == found(name, copy.outer) for name in copy.references)
        )

    def _candidates(self, reference: str, folders: _Folders) -> list[Path]:
        names = _file_names(self._suffix, reference)
        return [folder / name for name in names for folder in dict.fromkeys(folders)]

    def _find(self, reference: str, folders: _Folders) -> Path | None:
        return next(filter(os.path.isfile, self._candidates(reference, folders)), None)


def _references(suffix: str, text: str) -> Iterator[tuple[int, int, str, str]]:
    """Each span that names a file, that name, and the span's text with a NUL in its place."""
    if not any(word in text for word in ("include", "import", "implementing")):
        return
    is_wgsl = suffix == ".wgsl"
    for line, keyword, rest in directives(text, wgsl=is_wgsl):
        if keyword == "include" or (is_wgsl and keyword == "import"):
            found = _QUOTED.match(rest) or (_BARE.match(rest) if is_wgsl else None)
            if found:
                yield line.start, line.end, found[0], f"#{keyword} \0{rest[found.end() :]}"
    if suffix == ".slang":
        code = CodeTokens(text)
        for first, last in module_names(code, "import", "__include", "implementing"):
            yield *code.span(first, last), "".join(code.words[first : last + 1]), "\0"


def module_names(code: CodeTokens, *keywords: str) -> Iterator[tuple[int, int]]:
    """The first and last token of the name in each Slang declaration such as `import a.b;`."""
    for index, word in enumerate(code.words):
        if word in keywords:
            last = index + 1
            while code.has(last + 1, "."):
                last += 2
            if code.has(last + 1, ";") and not code.has(last, ";"):
                yield index + 1, last


def _file_names(suffix: str, reference: str) -> list[str]:
    if reference[0] in '"<':
        name = reference[1:-1].replace("\\", "/")
        return [name] if suffix == ".comp" or Path(name).suffix else [name, name + suffix]
    if suffix == ".slang":
        name = reference.replace(".", "/")
        return list(dict.fromkeys([name + suffix, name.replace("_", "-") + suffix]))
    if reference.lower().endswith(suffix):
        return [reference]
    parts = reference.strip(":").split("::")  # the last parts may name items, not files
    return ["/".join(parts[:end]) + suffix for end in range(len(parts), 0, -1)] + [reference]
