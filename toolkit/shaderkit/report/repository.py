"""Paths as a code host wants them."""

from pathlib import Path


def in_repository(file: str) -> str:
    """Relative to the top of the checkout, which need not be the working folder."""
    path = Path(file).absolute()
    here = Path.cwd()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return path.relative_to(top).as_posix() if path.is_relative_to(top) else file
