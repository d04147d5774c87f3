"""Finding and running the compilers."""

import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from shaderkit import system
from shaderkit.errors import ToolError
from shaderkit.toolchain import timeout
from shaderkit.toolchain.children import Child
from shaderkit.toolchain.folders import conda_files, naga_prefix

NAGA_VERSION = "30.0.1"


@dataclass(frozen=True)
class Requirement:
    executables: tuple[str, ...]
    version_pattern: str
    oldest: tuple[int, ...]
    newest: tuple[int, ...] | None = None
    """Compared with as many leading parts of the version."""

    def accepts(self, version: str) -> bool:
        parts = version_parts(version)
        return parts >= self.oldest and (
            not self.newest or parts[: len(self.newest)] <= self.newest
        )


REQUIREMENTS = {
    # naga's flags and output change between major releases, and the lowering depends on both.
    "naga": Requirement(("naga",), r"^(\d+\.\d+\.\d+)", (30, 0), (30, 0)),
    "glslang": Requirement(("glslang", "glslangValidator"), r"Version: \d+:([\d.]+)", (12, 0)),
    "spirv-val": Requirement(("spirv-val",), r"SPIRV-Tools v?([\d.]+)", (2023, 1)),
    "spirv-opt": Requirement(("spirv-opt",), r"SPIRV-Tools v?([\d.]+)", (2023, 1)),
}


@dataclass(frozen=True)
class Executable:
    name: str
    path: Path
    version: str


def version_parts(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _copies(name: str) -> Iterator[str]:
    """Those of `shaderkit setup` come first."""
    for folder in (naga_prefix() / "bin", conda_files() / "bin", *map(Path, os.get_exec_path())):
        if path := system.program(REQUIREMENTS[name].executables, [folder]):
            yield path


def installed(name: str) -> Iterator[Executable]:
    """Every copy of a program that answers `--version`."""
    for path in _copies(name):
        try:
            answer = _run(path, [path, "--version"], None)
        except ToolError:
            continue
        text = (answer.stdout + answer.stderr).decode(errors="replace")
        if match := re.search(REQUIREMENTS[name].version_pattern, text):
            yield Executable(name, Path(path), match[1])


@cache
def find(name: str) -> Executable | None:
    return next((p for p in installed(name) if REQUIREMENTS[name].accepts(p.version)), None)


def require(name: str) -> Executable:
    if program := find(name):
        return program
    wanted = ".".join(map(str, REQUIREMENTS[name].oldest))
    if other := next(installed(name), None):
        cause = f"{name} {other.version} at {other.path} is not supported ({wanted} is)"
    elif path := next(_copies(name), None):
        cause = f"{path} does not answer --version"
    else:
        cause = f"{name} is not installed"
    raise ToolError(f"{cause}. Run `shaderkit setup` to install it.")


def run(
    name: str, arguments: Sequence[str], *, cwd: Path | None = None
) -> subprocess.CompletedProcess[bytes]:
    """Runs a compiler to its end. Its exit status is the caller's to judge; a hang is not."""
    return _run(name, [str(require(name).path), *arguments], cwd)


def _run(name: str, command: Sequence[str], cwd: Path | None) -> subprocess.CompletedProcess[bytes]:
    timeout.applied().check(name)
    try:
        child = Child(
            command,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={**os.environ, "NO_COLOR": "1", "RUST_BACKTRACE": "0"},
        )
    except OSError as error:
        raise ToolError(f"{name} could not be started: {error.strerror}") from None
    try:
        with timeout.applied().watching(name, child):
            printed = child.communicate()
    finally:
        child.stop()
    return subprocess.CompletedProcess(command, child.returncode, *printed)
