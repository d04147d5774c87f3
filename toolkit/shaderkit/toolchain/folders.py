"""Where shaderkit keeps things for one user."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from shaderkit import system
from shaderkit.errors import ToolError

_IN_MEMORY = "/dev/shm"
_SCRATCH_BYTES = 8 << 20


def _folder(variable: str, name: str) -> Path:
    chosen = os.environ.get(variable)
    return Path(chosen).absolute() if chosen else user_cache_path("shaderkit", False) / name


def tools_folder() -> Path:
    """What `shaderkit setup` installed."""
    return _folder("SHADERKIT_TOOLS", "tools")


def cache_folder() -> Path:
    """Compiled shaders. Safe to delete, and to copy to another machine."""
    return _folder("SHADERKIT_CACHE", "compiled")


def scratch_folder() -> str:
    """For temporary files; in memory when the disk is full."""
    for candidate in (tempfile.gettempdir, lambda: _IN_MEMORY):
        with contextlib.suppress(OSError):
            if shutil.disk_usage(folder := candidate()).free >= _SCRATCH_BYTES:
                return folder
    raise ToolError("there is no room for temporary files; free some disk space, or set TMPDIR")


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """A new folder. One that Windows will not yet delete, as it is in use, is no error."""
    with tempfile.TemporaryDirectory(
        prefix="shaderkit-", dir=scratch_folder(), ignore_cleanup_errors=True
    ) as folder:
        yield Path(folder)


def naga_prefix() -> Path:
    return tools_folder() / "naga"


def conda_prefix() -> Path:
    return tools_folder() / "conda"


def conda_files() -> Path:
    """Where its packages put `bin`, `lib` and `share`."""
    return conda_prefix() / "Library" if system.NAME == "Windows" else conda_prefix()
