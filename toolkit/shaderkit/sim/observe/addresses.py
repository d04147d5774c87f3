"""Says what is wrong with an access through a device address."""

from collections.abc import Sequence

import numpy as np

from shaderkit.model.job import View
from shaderkit.sim.exec.access import BadIndex
from shaderkit.sim.exec.addresses import address_of, target_of
from shaderkit.sim.exec.values import known

_FOUR_GIB = 1 << 32


def is_null(bad: BadIndex, lane: int) -> bool:
    """Null, or an offset from it."""
    return bad.op.access.variable.addressed and int(known(bad.indices[0])[lane]) < _FOUR_GIB // 2


def describe_stray(bad: BadIndex, lane: int, views: Sequence[View]) -> str:
    access = bad.op.access
    number, base = map(int, target_of(access, [known(x)[lane] for x in bad.indices], len(views)))
    first, width = min(access.offsets), access.dtype.itemsize
    size = max(access.offsets) + width - first
    if number == len(views):
        address = int(np.int64(base + first).view(np.uint64))
        hint = "; it is null, or was cut to 32 bits" if address < 2 * _FOUR_GIB else ""
        return f"{size} bytes at the address {address:#x}, which is in no buffer{hint}"
    view = views[number]
    byte = base + first - address_of(view, views)
    place = f"{size} bytes at byte {byte:,} of `{view.name}`"
    if 0 <= byte <= view.size - size:
        declared, offset = access.alignment
        return (
            f"{place}, but the address is no multiple of "
            f"{declared if (base + offset) % declared else width}, the alignment of its type "
            "(in GLSL, `buffer_reference_align`, which is 16 unless it is set)"
        )
    wrapped = abs(byte) >= _FOUR_GIB // 2 and byte % _FOUR_GIB < view.size
    hint = "; a carry or a sign did not reach the address's upper 32 bits" if wrapped else ""
    return f"{place}, which has {view.size:,}{hint}"
