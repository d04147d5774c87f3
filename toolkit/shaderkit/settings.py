"""A project's settings: shaderkit.toml, or [tool.shaderkit] in pyproject.toml."""

import difflib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from shaderkit.errors import UsageError
from shaderkit.files import read_text, shown
from shaderkit.model import names
from shaderkit.model.result import FindingKind

FORMAT_VERSION = 1


@dataclass(frozen=True)
class KnownFailure:
    kernel: str
    reason: str
    backend: str | None = None
    device: str | None = None
    kind: str | None = None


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


Rule = tuple[str, Callable[[Any], bool]]
_TEXT: Rule = ("text", lambda value: isinstance(value, str) and bool(value.strip()))


def _one_of(allowed: tuple[str, ...]) -> Rule:
    return f"one of {', '.join(allowed)}", lambda value: value in allowed


def _list_of(rule: Rule, least: int = 1) -> Rule:
    wanted, test = rule
    return (
        f"a list, each item {wanted}",
        lambda value: isinstance(value, list) and len(value) >= least and all(map(test, value)),
    )


_RULES: dict[str, Rule] = {
    "version": (
        f"{FORMAT_VERSION} (for a higher one, upgrade shaderkit)",
        lambda value: value == FORMAT_VERSION,
    ),
    "paths": _list_of(_TEXT),
    "backends": _list_of(_one_of(names.BACKENDS)),
    "targets": _list_of(_one_of(names.TARGETS)),
    "out": _TEXT,
    "cases": ("a whole number above 0", lambda value: type(value) is int and value > 0),
    "timeout": ("seconds above 0", lambda value: type(value) in (int, float) and value > 0),
    "failures": _TEXT,
    "known_failures": _list_of(("a table", lambda value: isinstance(value, dict)), least=0),
}
_KNOWN_FAILURE_RULES: dict[str, Rule] = {
    "kernel": _TEXT,
    "reason": _TEXT,
    "backend": _one_of(names.BACKENDS),
    "device": _TEXT,
    "kind": _one_of(get_args(FindingKind)),
}


def load_settings(start: Path | None = None) -> Settings:
    """From the nearest folder at or above `start` that has any."""
    start = start or Path.cwd()
    file, table = _find(start)
    root = file.parent if file else start
    where = shown(file or root)
    _check(table, _RULES, where)
    for entry in table.get("known_failures", ()):
        _check(entry, _KNOWN_FAILURE_RULES, f"{where}: known_failures")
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
        tuple(KnownFailure(**entry) for entry in table.get("known_failures", ())),
    )


def settings_file_in(folder: Path) -> Path | None:
    if (file := folder / "shaderkit.toml").is_file():
        return file
    file = folder / "pyproject.toml"
    # Another tool's pyproject.toml is not ours to find fault with.
    is_ours = (
        file.is_file()
        and "shaderkit" in _read(file)
        and "shaderkit" in _parse(file).get("tool", {})
    )
    return file if is_ours else None


def _find(start: Path) -> tuple[Path | None, Mapping[str, Any]]:
    for file in filter(None, map(settings_file_in, (start, *start.parents))):
        table = _parse(file)
        return file, table["tool"]["shaderkit"] if file.name == "pyproject.toml" else table
    return None, {}


def _read(file: Path) -> str:
    try:
        return read_text(file)
    except OSError as error:
        raise UsageError(f"{shown(file)} cannot be read: {error.strerror}") from None


def _parse(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read(file))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{shown(file)} is not valid TOML: {error}") from None


def _check(table: Mapping[str, Any], rules: Mapping[str, Rule], where: str) -> None:
    for key, value in table.items():
        if key not in rules:
            close = difflib.get_close_matches(key, rules, 1)
            hint = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(rules)}"
            raise UsageError(f"{where}: unknown key `{key}`; {hint}")
        wanted, test = rules[key]
        if not test(value):
            raise UsageError(f"{where}: `{key}` is {value!r}, but it must be {wanted}")
