"""A project's settings: shaderkit.toml, or [tool.shaderkit] in pyproject.toml."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from shaderkit import tables
from shaderkit.errors import UsageError
from shaderkit.files import shown
from shaderkit.model import names
from shaderkit.model.result import AccessKind, FindingKind
from shaderkit.profiles.profile import Profile, load, located
from shaderkit.tables import TEXT, list_of, one_of

FORMAT_VERSION = 1
_OWN_FILE, _PYPROJECT = "shaderkit.toml", "pyproject.toml"


@dataclass(frozen=True)
class KnownFailure:
    kernel: str
    reason: str
    backend: str | None = None
    device: str | None = None
    kind: str | None = None
    access: str | None = None
    text: str | None = None
    """A part of the line that the finding is on."""
    profiles: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    root: Path
    """The folder of the settings file, else the working folder."""
    file: Path | None
    paths: tuple[Path, ...]
    backends: tuple[str, ...]
    targets: tuple[str, ...]
    out: Path
    cases: int
    timeout: float
    failures: Path
    known_failures: tuple[KnownFailure, ...]
    profiles: tuple[str, ...]
    """Built-in names, or paths from the working folder."""

    def places(self) -> Iterator[Path]:
        """Its file, after all that would have come before it, had they held settings."""
        start = Path.cwd() if Path.cwd().is_relative_to(self.root) else self.root
        for folder in (start, *start.parents):
            for path in (folder / _OWN_FILE, folder / _PYPROJECT):
                yield path
                if path == self.file:
                    return

    def with_profiles(self, given: Sequence[str]) -> "Settings":
        """Those of the command line take the place of the setting."""
        return replace(self, profiles=_located(given, Path.cwd(), "--profile")) if given else self

    def load_profiles(self) -> tuple[Profile, ...]:
        return tuple(map(load, self.profiles))


_RULES: dict[str, tables.KeyRule] = {
    "version": tables.version(FORMAT_VERSION),
    "paths": list_of(TEXT),
    "backends": list_of(one_of(names.BACKENDS)),
    "targets": list_of(one_of(names.TARGETS)),
    "profiles": list_of(TEXT, least=0),
    "out": TEXT,
    "cases": tables.POSITIVE,
    "timeout": ("seconds above 0", lambda value: type(value) in (int, float) and value > 0),
    "failures": TEXT,
    "known_failures": list_of(tables.TABLE, least=0),
}
_KNOWN_FAILURE_RULES: dict[str, tables.KeyRule] = {
    "kernel": TEXT,
    "reason": TEXT,
    "backend": one_of(names.BACKENDS),
    "device": TEXT,
    "kind": one_of(get_args(FindingKind)),
    "access": one_of(get_args(AccessKind)),
    "text": TEXT,
    "profiles": list_of(TEXT),
}


def load_settings(start: Path | None = None) -> Settings:
    """From the nearest folder at or above `start` that has any."""
    start = start or Path.cwd()
    file, table = _find(start)
    root = file.parent if file else start
    where = shown(file or root)
    tables.check(table, _RULES, where)
    for entry in table.get("known_failures", ()):
        tables.check(entry, _KNOWN_FAILURE_RULES, f"{where}: known_failures")
        if missing := [key for key in ("kernel", "reason") if key not in entry]:
            raise UsageError(f"{where}: a known failure needs a `{missing[0]}`")
    return Settings(
        root,
        file,
        tuple(root / path for path in table.get("paths", ["shaders"])),
        tuple(table.get("backends", ())),
        tuple(table.get("targets", names.DEFAULT_TARGETS)),
        root / table.get("out", "build/shaders"),
        table.get("cases", names.DEFAULT_CASES),
        table.get("timeout", names.DEFAULT_TIMEOUT),
        root / table.get("failures", "shaderkit-failures.json"),
        tuple(
            KnownFailure(**entry | {"profiles": _located(entry.get("profiles", ()), root, where)})
            for entry in table.get("known_failures", ())
        ),
        _located(table.get("profiles", ()), root, where),
    )


def _located(profiles: Iterable[str], folder: Path, where: str) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(located(name, folder) for name in profiles))
    except UsageError as error:
        raise UsageError(f"{where}: {error}") from None


def settings_file_in(folder: Path) -> Path | None:
    if (file := folder / _OWN_FILE).is_file():
        return file
    file = folder / _PYPROJECT
    # Another tool's pyproject.toml is not ours to find fault with.
    is_ours = (
        file.is_file()
        and "shaderkit" in tables.read(file)
        and "shaderkit" in tables.parse(file).get("tool", {})
    )
    return file if is_ours else None


def _find(start: Path) -> tuple[Path | None, Mapping[str, Any]]:
    for file in filter(None, map(settings_file_in, (start, *start.parents))):
        table = tables.parse(file)
        return file, table["tool"]["shaderkit"] if file.name == "pyproject.toml" else table
    return None, {}
