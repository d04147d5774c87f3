"""Values for the overrides and specialization constants that a host would have to set."""

import re

from shaderkit.model.artifact import Artifact, Constant, EntryPoint
from shaderkit.model.names import USUAL_SUBGROUP_SIZE
from shaderkit.model.source import Constants, Number

_USUAL = 64
_SUBGROUP_SIZE = re.compile(
    r"(?i)(?:\w+_)?(?:(?:sub_?group|sg|warp|wave|simd)_?(?:size|width)|warp|wave)"
)


def key_of(constant: Constant) -> str | int:
    return constant.name or constant.id or 0


def open_constants(artifact: Artifact, entry: EntryPoint, given: Constants) -> list[Constant]:
    used = (artifact.constants[index] for index in entry.constants)
    return [each for each in used if each.name not in given and each.id not in given]


def names_subgroup_size(name: str | None) -> bool:
    return bool(_SUBGROUP_SIZE.fullmatch(name or ""))


def open_axes(artifact: Artifact, entry: EntryPoint, given: Constants) -> list[Constant]:
    """A constant with no name stands in `local_size_x_id` and its kin."""
    unset = open_constants(artifact, entry, given) if entry.workgroup_size == (1, 1, 1) else ()
    return [each for each in unset if not each.name and each.default == 1]


def made_up_constants(
    artifact: Artifact, entry: EntryPoint, given: Constants, size: int = USUAL_SUBGROUP_SIZE
) -> dict[str | int, Number]:
    """`given`, and a value for each constant whose default no host would keep.

    `artifact` may have been built with `entries=()`. `size` is that of a subgroup.
    """
    made: dict[str | int, Number] = {}
    axes = open_axes(artifact, entry, given)
    for each in open_constants(artifact, entry, given):
        is_whole = "int" in each.dtype
        if is_whole and names_subgroup_size(each.name):
            if size != each.default:
                made[key_of(each)] = size
        elif each.default is None:
            made[key_of(each)] = _USUAL if is_whole else False if each.dtype == "bool" else 1.0
        elif each in axes[:2]:
            made[key_of(each)] = _USUAL if len(axes) == 1 else 8
    return {**made, **given}


def one_row(axes: list[Constant]) -> dict[str | int, Number]:
    return {key_of(each): 1 if number else _USUAL for number, each in enumerate(axes[:2])}


def pipeline_constants(artifact: Artifact, values: Constants) -> dict[str, Number]:
    """With the defaults, since in GLSL an id may have another as the workgroup's size."""
    chosen = {}
    for each in artifact.constants:
        value = next((v for k, v in values.items() if k in (each.name, each.id)), each.default)
        if each.key is not None and value is not None:
            chosen[each.key] = value
    return chosen
