"""The devices that a bare shader is checked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf

from shaderkit import compile as compiler
from shaderkit.compile.breaches import macros_off, with_macros
from shaderkit.launches.constants import names_subgroup_size
from shaderkit.model.behaviour import RULED_OUT_BY, SUBGROUP_SIZES, Freedom
from shaderkit.model.source import Constants, Source
from shaderkit.profiles.profile import Profile


@dataclass(frozen=True)
class DeviceClass:
    source: Source
    """With the macros for what these devices lack."""
    sizes: tuple[int, ...]
    habits: tuple[Freedom, ...] = ()


def device_classes(
    source: Source, entry: str, constants: Constants, profiles: Sequence[Profile]
) -> list[DeviceClass]:
    """One for each form that the profiles give the source."""
    stated = _stated_sizes(source, constants)
    if allowed := set(compiler.wave_sizes(source).get(entry, ())):
        stated = (stated & allowed) or allowed
    by_macros: dict[object, DeviceClass] = {}
    for profile in profiles:
        macros = macros_off(source, profile)
        known = by_macros.get(
            key := frozenset(macros), DeviceClass(with_macros(source, macros), ())
        )
        habits = profile.habits & RULED_OUT_BY["full-subgroups"]
        sizes = {*known.sizes, *stated.intersection(profile.subgroup_sizes)}
        by_macros[key] = replace(
            known, sizes=tuple(sorted(sizes)), habits=tuple(sorted(habits.union(known.habits)))
        )
    classes = by_macros.values() or [DeviceClass(source, ())]
    return [replace(each, sizes=each.sizes or tuple(sorted(stated))) for each in classes]


def macro_numbers(source: Source) -> dict[str, int]:
    """The whole numbers among the defines that it uses."""
    words = compiler.words(source)
    numbers = {k: re.fullmatch(r"(\d+)[uUi]?", str(v)) for k, v in source.defines.items()}
    return {name: int(match[1]) for name, match in numbers.items() if match and name in words}


def _stated_sizes(source: Source, constants: Constants) -> set[int]:
    """A host that tells a shader the subgroup size, or a bound of it, has asked its device."""
    sizes, words = set(SUBGROUP_SIZES), compiler.words(source)
    own = ((str(key), value) for key, value in constants.items() if key in words)
    for name, bound in (*macro_numbers(source).items(), *own):
        if names_subgroup_size(name):
            least, most = (
                bound * ("MAX" not in name.upper()),
                inf if "MIN" in name.upper() else bound,
            )
            sizes = {size for size in sizes if least <= size <= most} or sizes
    return sizes
