"""The environment variables with which a developer watches the passes."""

import os
from pathlib import Path


def dump_folder() -> Path | None:
    folder = os.environ.get("SHADERKIT_DUMP_PASSES")
    return Path(folder) if folder else None


def validates_passes() -> bool:
    return os.environ.get("SHADERKIT_VALIDATE_PASSES", "0") not in ("", "0")


def watches_passes() -> bool:
    return dump_folder() is not None or validates_passes()
