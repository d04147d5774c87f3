"""Results on disk, by a digest of what went in. Any trouble with the cache is only a miss."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from shaderkit.compile.tools.versions import version_of
from shaderkit.errors import UsageError
from shaderkit.files import write_atomically
from shaderkit.toolchain.folders import cache_folder

CacheEntry = tuple[Any, dict[str, bytes]]
"""Anything that JSON holds, and files by name."""

_LIMIT_VARIABLE, _DEFAULT_MEGABYTES = "SHADERKIT_CACHE_MB", 1000
_SWEEPS = 50
"""How often the cache is measured while as many bytes are stored as it may hold."""
_KEPT_SHARE = 0.9
_ENTRIES = "[0-9a-f]" * 2 + "/" + "[0-9a-f]" * 30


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
    with contextlib.suppress(OSError):
        os.utime(_path(key))
    return description, files


def store(key: str, tools: Iterable[str], description: object, files: Mapping[str, bytes]) -> None:
    packed = _pack([{tool: version_of(tool) for tool in tools}, description], files)
    stored, limit = _checksum(key, packed) + b"\n" + packed, _limit()
    with contextlib.suppress(OSError):
        write_atomically(_path(key), stored)
        # The key decides, as dice would, so that processes need no count in common.
        if int(key[:8], 16) / 2**32 * limit <= _SWEEPS * len(stored):
            _evict(limit)


def _limit() -> int:
    given = os.environ.get(_LIMIT_VARIABLE) or str(_DEFAULT_MEGABYTES)
    if not given.strip().isdecimal():
        raise UsageError(
            f"{_LIMIT_VARIABLE} is {given!r}, but it must be a whole number, as in 500"
        )
    return int(given) * 10**6


def _evict(limit: int) -> None:
    """The least recently used entries go. The folder may hold other files, and those stay."""
    entries = []
    for path in cache_folder().glob(_ENTRIES):
        with contextlib.suppress(OSError):  # another process was first
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    excess = sum(size for _, size, _ in entries) - _KEPT_SHARE * limit
    for _, size, path in sorted(entries):
        if excess <= 0:
            break
        with contextlib.suppress(OSError):
            path.unlink()
        excess -= size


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
