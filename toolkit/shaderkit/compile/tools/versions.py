"""Which compilers this machine has. Finding out loads none of them."""

import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from shaderkit.toolchain import programs

TOOLS = (*programs.REQUIREMENTS, "slang", "dawn")


def _package_folder(name: str) -> Path | None:
    spec = find_spec(name)
    folders = list(spec.submodule_search_locations or ()) if spec else []
    return Path(folders[0]) if folders else None


def slang_library() -> Path | None:
    folder = _package_folder("slangpy")
    found = sorted(folder.glob("*slang-compiler*")) if folder else []
    return next((path for path in found if path.suffix not in (".lib", ".a", ".pdb")), None)


def _package_version(name: str) -> str | None:
    if (folder := _package_folder(name)) is None:
        return None
    records = sorted(folder.parent.glob(f"{name}-*.dist-info"))
    return records[-1].stem.partition("-")[2] if records else "unknown"


@cache
def version_of(tool: str) -> str | None:
    if tool == "dawn":
        return _package_version("wgpudawn")
    if tool == "slang":
        if (library := slang_library()) is None:
            return None
        in_name = re.search(r"20\d\d(\.\d+)+", library.name)
        return in_name[0] if in_name else _package_version("slangpy")
    program = programs.find(tool)
    return program.version if program else None


def tool_versions() -> dict[str, str]:
    """Of those that are installed."""
    return {tool: version for tool in TOOLS if (version := version_of(tool))}
