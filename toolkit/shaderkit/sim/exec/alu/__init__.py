"""The pure operations on scalars, by name. Those that SPIR-V has go by its names.

They use only ufuncs, `astype`, `view` and `select`, which `Undefined` follows.
"""

from collections.abc import Callable, Sequence

import numpy as np

from shaderkit.sim.exec.alu import bits, conversions, core, extended
from shaderkit.sim.exec.values import LaneData
from shaderkit.sim.ir.dtypes import Dtype
from shaderkit.sim.ir.nodes import Operand

FUNCTIONS = core.FUNCTIONS | bits.FUNCTIONS | extended.FUNCTIONS


def function_of(name: str, source: Dtype, result: Dtype) -> Callable[..., LaneData]:
    if name in FUNCTIONS:
        return FUNCTIONS[name].function
    return conversions.CONVERSIONS[name](source, result)


def folded(name: str, operands: Sequence[Operand], result: Dtype) -> Operand | None:
    """The result, if all operands are constants."""
    if not all(isinstance(operand.value, np.generic) for operand in operands):
        return None
    value = function_of(name, operands[0].dtype, result)(*[operand.value for operand in operands])
    return Operand(value.dtype, value=value)
