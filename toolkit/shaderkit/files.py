"""Reading text as people save it, and writing files whole or not at all."""

import io
import os
from pathlib import Path

from shaderkit import system

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def decode_text(data: bytes) -> str:
    """Decodes UTF-8, UTF-16, UTF-32 or Windows' Latin-1, with every line ending as a newline."""
    import chardet  # slow to load, and `--help` reads nothing

    found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)
    return io.TextIOWrapper(io.BytesIO(data), found["encoding"], "replace").read()


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes())


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old contents or the new, also when the disk fills or two runs collide."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # a pipe or device, such as /dev/stdout, cannot be replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        partial.write_bytes(data)
        system.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def shown(path: str | Path) -> str:
    """A path as reports give it: relative to the working folder when it lies inside."""
    absolute = Path(path).absolute()
    try:
        return absolute.relative_to(Path.cwd()).as_posix()
    except ValueError:
        return absolute.as_posix()
