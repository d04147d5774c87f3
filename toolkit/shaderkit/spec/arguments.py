"""Checks on what a spec passes in. Each message names the argument and its value."""

import reprlib
from collections.abc import Iterable, Mapping
from math import isfinite
from numbers import Integral, Real
from typing import Any, NoReturn

import numpy as np

from shaderkit.errors import SpecError
from shaderkit.model.source import Scalar


def reject(name: str, value: object, wanted: str) -> NoReturn:
    raise SpecError(f"{name}={reprlib.repr(value)}, but it must be {wanted}")


def whole(name: str, value: Any, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int | Integral) or value < least:
        reject(name, value, f"a whole number, at least {least}")
    return int(value)


def non_negative(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not isfinite(value) or float(value) < 0:
        reject(name, value, "a finite number, at least 0")
    return float(value)


def scalar(name: str, value: Any) -> Scalar:
    plain = value.item() if isinstance(value, np.generic) else value
    if plain is None or isinstance(plain, bool | int | str):
        return plain
    if isinstance(plain, float) and isfinite(plain):
        return plain
    reject(name, value, "a JSON scalar: a finite number, a string, a bool or None")


def named(name: str, value: Any) -> Mapping[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        reject(name, value, "a dict keyed by names")
    return value


def scalars(name: str, given: Any) -> dict[str, Scalar]:
    return {key: scalar(f"{name}[{key!r}]", value) for key, value in named(name, given).items()}


def listed(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        reject(name, value, "a list")
    return list(value)


def array_shape(value: Any) -> tuple[int, ...]:
    sizes = value if isinstance(value, tuple | list) else (value,)
    return tuple(whole("a size in shape", size) for size in sizes)


def element_type(value: Any) -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = np.dtype(value)
    except TypeError:
        reject("dtype", value, 'a numpy type such as "float32"')
    if dtype.kind not in "biufcV" or dtype.hasobject or not dtype.itemsize:
        reject("dtype", value, "a numeric type")
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def specials(given: Any, dtype: np.dtype[Any]) -> list[Any]:
    found = list(listed("special", () if given is None else given))
    for value in found:
        if not isinstance(value, int | float | np.integer | np.floating):
            reject("special", given, "a list of numbers, such as [-np.inf, np.nan]")
        if dtype.kind in "iu" and not (
            np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value % 1 == 0
        ):
            reject("special", given, f"a list of {dtype} values")
    return found
