"""Results on disk, by a digest of what went in. Any trouble with the cache is only a miss."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from shaderkit.compile.tools.versions import version_of
from shaderkit.files import write_atomically
from shaderkit.toolchain.folders import cache_folder

CacheEntry = tuple[Any, dict[str, bytes]]
"""Anything that JSON holds, and files by name."""


def digest(description: object, files: Mapping[str, bytes]) -> str:
    total = hashlib.sha256(_pack(description, files))
    return total.hexdigest()[:32]


@cache
def own_digest() -> str:
    """Of the code that decides an artifact, so that a changed pass is never stale."""
    package = Path(__file__).parents[2]
    folders = (package / name for name in ("compile", "spirv", "model"))
    paths = sorted(
        path for folder in folders for path in folder.rglob("*") if path.suffix in (".py", ".txt")
    )
    return digest(None, {path.relative_to(package).as_posix(): path.read_bytes() for path in paths})


def load(key: str) -> CacheEntry | None:
    """An entry made by another version of a tool is a miss; one whose tool is absent is not."""
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    checksum, _, packed = stored.partition(b"\n")
    if checksum != _checksum(key, packed):
        return None
    (versions, description), files = _unpack(packed)
    if any(version_of(tool) not in (None, version) for tool, version in versions.items()):
        return None
    return description, files


def store(key: str, tools: Iterable[str], description: object, files: Mapping[str, bytes]) -> None:
    packed = _pack([{tool: version_of(tool) for tool in tools}, description], files)
    with contextlib.suppress(OSError):
        write_atomically(_path(key), _checksum(key, packed) + b"\n" + packed)


def _path(key: str) -> Path:
    return cache_folder() / key[:2] / key[2:]


def _checksum(key: str, packed: bytes) -> bytes:
    return hashlib.sha256(key.encode() + packed).hexdigest().encode()


def _pack(description: object, files: Mapping[str, bytes]) -> bytes:
    header = json.dumps([description, {name: len(data) for name, data in files.items()}])
    return b"".join([header.encode(), b"\n", *files.values()])


def _unpack(packed: bytes) -> CacheEntry:
    start = packed.index(b"\n") + 1
    description, sizes = json.loads(packed[:start])
    files = {}
    for name, size in sizes.items():
        files[name] = packed[start : start + size]
        start += size
    return description, files
