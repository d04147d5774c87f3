"""A profile, and the file that holds one."""

import json
import os
from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, Literal, get_args

from shaderkit import tables
from shaderkit.errors import UsageError
from shaderkit.files import shown
from shaderkit.model.artifact import Feature
from shaderkit.model.behaviour import HABITS, SUBGROUP_SIZES, Freedom
from shaderkit.model.limits import Limits
from shaderkit.model.names import PROFILES

FORMAT_VERSION = 1
Api = Literal["vulkan", "webgpu"]


@dataclass(frozen=True)
class Profile:
    name: str
    """As `--profile` takes it."""
    api: Api
    """Whose translation is measured, and whose way of counting applies."""
    features: frozenset[Feature]
    subgroup_sizes: tuple[int, ...]
    habits: frozenset[Freedom]
    limits: Limits


_RULES: dict[str, tables.KeyRule] = {
    "version": tables.version(FORMAT_VERSION),
    "extends": tables.one_of(PROFILES),
    "api": tables.one_of(get_args(Api)),
    "features": tables.list_of(tables.one_of(get_args(Feature)), least=0),
    "subgroup_sizes": tables.list_of(tables.one_of(SUBGROUP_SIZES)),
    "habits": tables.list_of(tables.one_of(tuple(sorted(HABITS))), least=0),
    "limits": tables.TABLE,
}
_LIMIT_RULES: dict[str, tables.KeyRule] = {
    **{field.name: tables.POSITIVE for field in fields(Limits)},
    "push_bytes": ("a whole number, 0 or more", lambda value: type(value) is int and value >= 0),
    "workgroup_size": (
        "three whole numbers above 0",
        lambda value: tables.list_of(tables.POSITIVE)[1](value) and len(value) == 3,
    ),
}
_DEFAULTS = {"api": "vulkan", "features": [], "subgroup_sizes": SUBGROUP_SIZES, "habits": []}


def located(name: str, folder: Path) -> str:
    """A built-in name as it is; else the path, which is given from `folder`, as reports show it."""
    if name in PROFILES:
        return name
    path = Path(os.path.normpath(folder / name))
    if not name.isprintable() or not (path.is_file() or path.suffix or "/" in name):
        hint = tables.hint(name.lower(), PROFILES, "built-in ones")
        raise UsageError(f"`{name}` is neither a profile nor a file; {hint}")
    return f"./{text}" if (text := shown(path)) in PROFILES or text.startswith("-") else text


def load(name: str) -> Profile:
    """`name` is what `located` gave."""
    return _built_in(name) if name in PROFILES else _read(name, Path(name))


def of_vendor(description: str) -> Profile | None:
    """The built-in one that a device's description names."""
    return next((_built_in(name) for name in PROFILES if name in description.lower()), None)


@cache
def _built_in(name: str) -> Profile:
    return _read(name, Path(__file__).with_name("data") / f"{name}.toml")


def _read(name: str, file: Path) -> Profile:
    own = tables.parse(file)
    tables.check(own, _RULES, name)
    tables.check(own.get("limits", {}), _LIMIT_RULES, f"{name}: limits")
    base = _as_table(_built_in(own["extends"])) if "extends" in own else _DEFAULTS
    table: dict[str, Any] = {"limits": {}, **base}
    limits = table["limits"] | own.get("limits", {})
    table |= own
    if missing := [key for key in _LIMIT_RULES if key not in limits]:
        raise UsageError(
            f"{name}: `limits` lacks {', '.join(missing)}; "
            'give them, or take them from a built-in profile, as in extends = "webgpu"'
        )
    return Profile(
        name,
        table["api"],
        frozenset(table["features"]),
        tuple(sorted(set(map(int, table["subgroup_sizes"])))),
        frozenset(table["habits"]),
        Limits(**limits | {"workgroup_size": tuple(limits["workgroup_size"])}),
    )


def _as_table(profile: Profile) -> dict[str, Any]:
    return {
        "version": FORMAT_VERSION,
        "api": profile.api,
        "features": sorted(profile.features),
        "subgroup_sizes": profile.subgroup_sizes,
        "habits": sorted(profile.habits),
        "limits": asdict(profile.limits),
    }


def as_toml(profile: Profile, comment: str) -> str:
    table = _as_table(profile)
    limits = table.pop("limits")

    def lines(values: dict[str, Any]) -> list[str]:
        return [f"{key} = {json.dumps(value)}" for key, value in values.items()]

    return "\n".join([f"# {comment}", *lines(table), "", "[limits]", *lines(limits), ""])
