"""The types of scalars, as numpy's."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

Dtype = np.dtype[Any]
Signedness = Callable[[Dtype], Dtype]
"""How an instruction reads its integer operands: `signed` or `unsigned`."""

BOOL: Dtype = np.dtype(np.bool_)
U8: Dtype = np.dtype(np.uint8)
U32: Dtype = np.dtype(np.uint32)
U64: Dtype = np.dtype(np.uint64)
I32: Dtype = np.dtype(np.int32)
F16: Dtype = np.dtype(np.float16)
F32: Dtype = np.dtype(np.float32)
F64: Dtype = np.dtype(np.float64)


@cache
def unsigned(dtype: Dtype) -> Dtype:
    return dtype if dtype == BOOL else np.dtype(f"u{dtype.itemsize}")


@cache
def signed(dtype: Dtype) -> Dtype:
    return np.dtype(f"i{dtype.itemsize}")


@cache
def all_bits(dtype: Dtype) -> Any:
    return ~unsigned(dtype).type(0)


def stored_as(dtype: Dtype) -> Dtype:
    return U32 if dtype == BOOL else dtype
