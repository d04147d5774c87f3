"""Where a device puts the scalars of a workgroup variable.

The simulator packs them. WGSL's layout and std430, the most that Vulkan lets a driver take, both
align a vector to its size, and one of three components as one of four.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shaderkit.sim.exec.values import Indices
from shaderkit.sim.ir.types import Type, Variable
from shaderkit.spirv.layout import round_up


class _AlignedLayout(NamedTuple):
    size: int
    alignment: int
    packed: Indices
    aligned: Indices
    """Those two hold the offset of each byte of each scalar."""


@lru_cache(64)
def aligned_offsets(variable: Variable) -> Indices | None:
    """By the simulator's offset; `None` if they are the same."""
    if variable.space != "workgroup" or variable.overlaid:
        return None
    layout = _layout(variable.type)
    if np.array_equal(layout.packed, layout.aligned):
        return None
    offsets = np.zeros(variable.type.size, np.intp)
    offsets[layout.packed] = layout.aligned
    return offsets


def _layout(type_: Type) -> _AlignedLayout:
    if type_.kind == "scalar":
        return _AlignedLayout(type_.size, type_.size, np.arange(type_.size), np.arange(type_.size))
    if type_.element:
        part, count = _layout(type_.element), type_.count or 0
        stride, index = round_up(part.size, part.alignment), np.arange(count)[:, None]
        return _AlignedLayout(
            stride * count,
            stride * (count + count % 2) if type_.kind == "vector" else part.alignment,
            (index * type_.stride + part.packed).ravel(),
            (index * stride + part.aligned).ravel(),
        )
    end, alignment, packed, aligned = 0, 1, [], []
    for field in type_.fields:
        part = _layout(field.type)
        start = round_up(end, part.alignment)
        packed.append(field.offset + part.packed)
        aligned.append(start + part.aligned)
        end, alignment = start + part.size, max(alignment, part.alignment)
    size = round_up(end, alignment)
    return _AlignedLayout(size, alignment, np.concatenate(packed), np.concatenate(aligned))
