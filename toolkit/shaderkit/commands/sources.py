"""Bare shaders: the flags that complete them, and which of a folder's files they are."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shaderkit import compile as compiler
from shaderkit.errors import UsageError
from shaderkit.files import read_text, shown
from shaderkit.model.names import SOURCE_SUFFIXES
from shaderkit.model.source import Source
from shaderkit.paths import absolute

_ENTRY_POINT = re.compile(r'@compute\b|\bnumthreads\b|"compute"|\blocal_size_x|\bmain\s*\(')
_OTHER_STAGES = (".vert", ".frag", ".geom", ".tesc", ".tese")


@dataclass(frozen=True)
class SourceFlags:
    """`-D`, `-I` and `--preamble`."""

    defines: Mapping[str, str] = field(default_factory=dict)
    include: Sequence[Path] = ()
    preamble: Path | None = None

    def applied(self, source: Source) -> Source:
        """The preamble is included, so it keeps its own lines and counts as a dependency."""
        preamble = [source.preamble] if source.preamble else []
        if self.preamble:
            path = absolute(self.preamble)
            if re.search(r'["\\\n]', path.as_posix()):
                raise UsageError(f"no #include can name {shown(path)}; rename the preamble")
            preamble.append(f'#include "{path.as_posix()}"')
        return replace(
            source,
            defines={**source.defines, **self.defines},
            include=(*source.include, *map(absolute, self.include)),
            preamble="\n".join(preamble),
        )


def shaders_among(files: Sequence[Path], flags: SourceFlags) -> tuple[list[Path], list[Path]]:
    """The compute shaders, and the sources that are neither one nor a header of another."""
    preamble = flags.preamble and absolute(flags.preamble)
    sources = [f for f in files if f.suffix.lower() in SOURCE_SUFFIXES and f != preamble]
    needs = {path: compiler.dependencies(flags.applied(Source(path))) for path in sources}
    included = {other for path, others in needs.items() for other in others if other != path}
    shaders, passed_over = [], []
    for path in sources:
        if path.suffix.lower() in (".spv", ".comp") and path not in included:
            shaders.append(path)
        elif path in included and not _names_entry_point(path):
            continue
        elif Path(path.stem).suffix.lower() in _OTHER_STAGES:
            passed_over.append(path)
        else:
            (shaders if any(map(_names_entry_point, needs[path])) else passed_over).append(path)
    return shaders, passed_over


def has_entry_point(source: Source) -> bool:
    """False for a header, which need not even compile by itself."""
    is_binary = source.path.suffix.lower() == ".spv"
    return is_binary or any(map(_names_entry_point, compiler.dependencies(source)))


def _names_entry_point(file: Path) -> bool:
    return file.is_file() and bool(_ENTRY_POINT.search(read_text(file)))
