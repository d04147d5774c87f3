"""The axes of a kernel's `variants`: lists of values, and tables of named rows."""

from collections.abc import Mapping
from typing import Any

from shaderkit.errors import SpecError
from shaderkit.model.source import Scalar
from shaderkit.spec import arguments

Defines = Mapping[str, Scalar]
Rows = Mapping[str, Mapping[Scalar, Defines]]
"""For each axis that is a table, the defines of each row by its name."""


def axes(given: Any, defines: Defines) -> tuple[dict[str, tuple[Scalar, ...]], Rows]:
    """The values of each axis, which for a table are its rows' names; and the tables."""
    choices, tables = {}, {}
    set_by: dict[str, str] = {}
    for axis, values in arguments.named("variants", given).items():
        name, macros = f"variants[{axis!r}]", [axis]
        if isinstance(values, Mapping) and values:
            tables[axis] = table = _table(name, values, defines)
            macros += {macro for row in table.values() for macro in row}
            values = list(table)
        choices[axis] = _values(name, values)
        for macro in macros:
            if macro in set_by:
                raise SpecError(f"{set_by[macro]} and {name} both set {macro}; leave it to one")
            set_by[macro] = name
    return choices, tables


def _values(name: str, given: Any) -> tuple[Scalar, ...]:
    values = tuple(arguments.scalar(name, value) for value in arguments.listed(name, given))
    if not values or len(set(map(repr, values))) < len(values):
        arguments.reject(name, given, "a list of at least one value, with no repeats")
    return values


def _table(name: str, given: Mapping[Any, Any], defines: Defines) -> dict[Scalar, Defines]:
    table: dict[Scalar, Defines] = {}
    for label, row in arguments.named(name, given).items():
        if not isinstance(row, Mapping):
            arguments.reject(f"{name}[{label!r}]", row, 'a dict of defines, such as {"T": "f32"}')
        table[label] = arguments.scalars(f"{name}[{label!r}]", row)
    macros = dict.fromkeys(macro for row in table.values() for macro in row)
    for key, row in table.items():
        for macro in (macro for macro in macros if macro not in row and macro not in defines):
            raise SpecError(
                f"{name}[{key!r}] lacks {macro}, which another row defines; "
                f'give it a value, or write "{macro}": None to leave it undefined'
            )
    return table
