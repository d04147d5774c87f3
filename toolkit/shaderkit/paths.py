"""The paths that a command is given."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shaderkit.errors import UsageError
from shaderkit.files import shown


def files_under(folder: Path) -> Iterator[Path]:
    """In a fixed order, leaving out hidden folders and installed packages."""
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen or "pyvenv.cfg" in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "node_modules")
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def source_stem(path: Path) -> str:
    """The path less its extension, which `.comp.glsl` is as a whole."""
    return re.sub(r"(?i)(\.comp)?\.\w+$", "", path.as_posix())


def absolute(path: Path) -> Path:
    if not path.exists():
        raise UsageError(f"{shown(path)} does not exist")
    return Path(os.path.normpath(path.absolute()))
