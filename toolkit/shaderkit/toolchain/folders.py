"""Where shaderkit keeps things for one user."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def _folder(variable: str, name: str) -> Path:
    chosen = os.environ.get(variable)
    return Path(chosen).absolute() if chosen else user_cache_path("shaderkit", False) / name


def tools_folder() -> Path:
    """What `shaderkit setup` installed."""
    return _folder("SHADERKIT_TOOLS", "tools")


def cache_folder() -> Path:
    """Compiled shaders. Safe to delete, and to copy to another machine."""
    return _folder("SHADERKIT_CACHE", "compiled")


def naga_prefix() -> Path:
    return tools_folder() / "naga"


def conda_prefix() -> Path:
    return tools_folder() / "conda"
