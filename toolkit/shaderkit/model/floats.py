"""The floating-point types of a spec's arrays. numpy takes bfloat16 for raw bytes."""

from typing import Any

import ml_dtypes
import numpy as np

BFLOAT16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
"""Importing it also teaches numpy the name."""


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == BFLOAT16


def float_info(dtype: np.dtype[Any] | str) -> Any:
    return ml_dtypes.finfo(np.dtype(dtype))  # type: ignore[no-untyped-call]
