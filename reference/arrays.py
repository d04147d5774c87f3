"""Array types and padding that the references share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def ceil_div(count: int, step: int) -> int:
    return -(-count // step)


def pad_columns(array: NDArray[Any], multiple: int, value: float = 0) -> NDArray[Any]:
    """Extends the last axis to a multiple of `multiple`."""
    widths = [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % multiple)]
    return np.pad(array, widths, constant_values=value)
