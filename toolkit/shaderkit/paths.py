"""The paths that a command is given."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from shaderkit.errors import UsageError
from shaderkit.files import shown

_LONGEST_SHOWN = 300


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


def relative(path: Path, folder: Path) -> str:
    """As a stored file names it. Nothing but the whole path leads to another drive."""
    return (Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path).as_posix()


def absolute(path: Path) -> Path:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(f"{shown(path)} does not exist") from None
    except OSError as error:
        raise UsageError(f"{shown(path)[:_LONGEST_SHOWN]}: {error.strerror}") from None
    return normalized(path.absolute())


def normalized(path: Path) -> Path:
    """Without `..`. A symlink is followed only where that changes what `..` means."""
    parts = path.parts
    if ".." not in parts or "\0" in str(path):
        return path
    end = len(parts) - parts[::-1].index("..")
    plain, real = os.path.normpath(Path(*parts[:end])), os.path.realpath(Path(*parts[:end]))
    return Path(plain if os.path.realpath(plain) == real else real, *parts[end:])
