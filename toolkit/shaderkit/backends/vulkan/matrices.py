"""Asks a Vulkan device for the shapes and types of its cooperative matrices.

The `vulkan` package predates VK_NV_cooperative_matrix2, so that extension's structs are words here.
"""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import vulkan as vk

from shaderkit.backends.vulkan.structs import Structs, ffi
from shaderkit.model.matrices import (
    NV2_CAPABILITIES,
    MatrixOffer,
    MatrixScope,
    MatrixSupport,
    MultiplyAdd,
)

NV2_EXTENSION = "VK_NV_cooperative_matrix2"

_PROPERTIES = 1000506001
_NV2_FEATURES, _FLEXIBLE_PROPERTIES, _NV2_PROPERTIES = range(1000593000, 1000593003)
_HEADER, _WORDS = 4, 14
"""A struct starts with its type and a pointer. None of these has more words, padding included."""
_SCOPES: dict[int, MatrixScope] = {2: "workgroup", 3: "subgroup"}
_COMPONENTS = [
    *(f"float{bits}" for bits in (16, 32, 64)),
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
]


def _struct(kind: int) -> list[int]:
    return [kind] + [0] * (_WORDS - 1)


def nv2_features(structs: Structs) -> Any:
    """For the end of a chain of features."""
    return structs.array("uint32_t", _struct(_NV2_FEATURES))


def matrix_support(instance: Any, physical: Any, subgroup_size: int, nv2: Any) -> MatrixSupport:
    """`nv2` is what `nv2_features` gave, filled in, if the device has that extension."""
    _, flexible, *features = nv2[_HEADER : _HEADER + 7] if nv2 else [0] * 7
    offers = list(_offers(instance, physical, "PropertiesKHR", _PROPERTIES, 0))
    if flexible:
        structs = Structs()
        limits = structs.array("uint32_t", _struct(_NV2_PROPERTIES))
        chain = structs.new("PhysicalDeviceProperties2", pNext=limits)
        vk.lib.vkGetPhysicalDeviceProperties2(physical, chain)
        query, up_to = "FlexibleDimensionsPropertiesNV", limits[_HEADER + 1]
        offers += _offers(instance, physical, query, _FLEXIBLE_PROPERTIES, up_to)
    return MatrixSupport(tuple(offers), tuple(compress(NV2_CAPABILITIES, features)), subgroup_size)


def _offers(
    instance: Any, physical: Any, what: str, kind: int, up_to: int
) -> Iterator[MatrixOffer]:
    name = f"vkGetPhysicalDeviceCooperativeMatrix{what}"
    address = vk.lib.vkGetInstanceProcAddr(instance, name.encode())
    query = ffi.cast("int(*)(void *, uint32_t *, void *)", address)
    count = ffi.new("uint32_t *")
    query(physical, count, ffi.NULL)
    words = ffi.new("uint32_t[]", _struct(kind) * count[0])
    query(physical, count, words)
    for start in range(0, _WORDS * count[0], _WORDS):
        m, n, k, *types, saturating, scope, invocations = words[start + _HEADER : start + _WORDS]
        if max(types) < len(_COMPONENTS) and scope in _SCOPES:
            a, b, c, result = (_COMPONENTS[number] for number in types)
            offered = MultiplyAdd((m, n, k), (a, b, c, result), bool(saturating), _SCOPES[scope])
            is_for_one_size = up_to and offered.scope == "workgroup"
            yield MatrixOffer(offered, up_to, invocations if is_for_one_size else 0)
