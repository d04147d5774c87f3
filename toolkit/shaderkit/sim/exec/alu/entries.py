"""The rows of the tables of operations."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from shaderkit.sim.exec.values import LaneData
from shaderkit.sim.ir.dtypes import Signedness


class ScalarFunction(NamedTuple):
    function: Callable[..., LaneData]
    signedness: Signedness | None
    """`None` where the operands are read as the result is, or else as the first of them."""


def table(
    functions: Mapping[str, Callable[..., LaneData]], signedness: Signedness | None = None
) -> dict[str, ScalarFunction]:
    return {name: ScalarFunction(function, signedness) for name, function in functions.items()}
