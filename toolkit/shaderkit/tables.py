"""TOML files whose keys are checked against rules, and the versions of stored formats."""

import difflib
import json
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from shaderkit.errors import UsageError
from shaderkit.files import read_text, shown

KeyRule = tuple[str, Callable[[Any], bool]]
"""What a value must be, in words, and the test of that."""

TEXT: KeyRule = ("text", lambda value: isinstance(value, str) and bool(value.strip()))
TABLE: KeyRule = ("a table", lambda value: isinstance(value, dict))
POSITIVE: KeyRule = ("a whole number above 0", lambda value: type(value) is int and value > 0)


def version(current: int) -> KeyRule:
    wanted = f"the number {current} (for a higher one, upgrade shaderkit)"
    return wanted, lambda value: value == current


def check_version(key: str, value: object, newest: int) -> None:
    """Of a JSON file. Raises `ValueError`."""
    if type(value) not in (int, float) or value not in range(1, newest + 1):
        is_newer = type(value) is int and value > newest
        cause = "needs a newer shaderkit" if is_newer else f"must be a number such as {newest}"
        raise ValueError(f"its {key}, {json.dumps(value)}, {cause}")


def one_of(allowed: tuple[object, ...]) -> KeyRule:
    return f"one of {', '.join(map(str, allowed))}", lambda value: value in allowed


def list_of(rule: KeyRule, least: int = 1) -> KeyRule:
    wanted, test = rule
    return (
        f"a list, each item {wanted}",
        lambda value: isinstance(value, list) and len(value) >= least and all(map(test, value)),
    )


def read(file: Path) -> str:
    try:
        return read_text(file)
    except OSError as error:
        raise UsageError(f"{shown(file)} cannot be read: {error.strerror}") from None


def parse(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read(file))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{shown(file)} is not valid TOML: {error}") from None


def hint(word: str, known: Collection[str], what: str) -> str:
    close = difflib.get_close_matches(word, known, 1)
    return f"did you mean `{close[0]}`?" if close else f"the {what} are {', '.join(known)}"


def check(table: Mapping[str, Any], rules: Mapping[str, KeyRule], where: str) -> None:
    for key, value in table.items():
        if key not in rules:
            raise UsageError(f"{where}: unknown key `{key}`; {hint(key, rules, 'keys')}")
        wanted, test = rules[key]
        if not test(value):
            raise UsageError(f"{where}: `{key}` is {value!r}, but it must be {wanted}")
