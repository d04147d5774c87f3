"""Asks a Vulkan device for the shapes and types of its cooperative matrices."""

from collections.abc import Iterator
from typing import Any

import vulkan as vk

from shaderkit.backends.vulkan.structs import Structs, ffi, pointer_to
from shaderkit.backends.vulkan.support import DeviceReport, members_of, table
from shaderkit.model.matrices import (
    NV2_CAPABILITIES,
    MatrixOffer,
    MatrixScope,
    MatrixSupport,
    MultiplyAdd,
)

EXTENSION, NV2_EXTENSION = "VK_KHR_cooperative_matrix", "VK_NV_cooperative_matrix2"

_SCOPES: dict[int, MatrixScope] = {2: "workgroup", 3: "subgroup"}
_COMPONENTS = [
    *(f"float{bits}" for bits in (16, 32, 64)),
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
]


def matrix_support(instance: Any, physical: Any, report: DeviceReport) -> MatrixSupport:
    offers = list(_offers(instance, physical, "CooperativeMatrixPropertiesKHR", 0))
    if report.has(NV2_EXTENSION, "cooperativeMatrixFlexibleDimensions"):
        structs = Structs()
        (limits,) = structs.generated("PhysicalDeviceCooperativeMatrix2PropertiesNV")
        chain = structs.new("PhysicalDeviceProperties2", pNext=pointer_to(limits))
        vk.lib.vkGetPhysicalDeviceProperties2(physical, chain)
        flexible = "CooperativeMatrixFlexibleDimensionsPropertiesNV"
        up_to = limits.cooperativeMatrixFlexibleDimensionsMaxDimension
        offers += _offers(instance, physical, flexible, up_to)
    capabilities = (
        name
        for name in NV2_CAPABILITIES
        for provider, feature in table("spirv")[name]
        if provider == NV2_EXTENSION and report.has(provider, feature)
    )
    return MatrixSupport(tuple(offers), tuple(capabilities), report.properties["subgroupSize"])


def _offers(instance: Any, physical: Any, struct: str, up_to: int) -> Iterator[MatrixOffer]:
    address = vk.lib.vkGetInstanceProcAddr(instance, f"vkGetPhysicalDevice{struct}".encode())
    query = ffi.cast("int(*)(void *, uint32_t *, void *)", address)
    count = ffi.new("uint32_t *")
    query(physical, count, ffi.NULL)
    found = Structs().generated(struct, count[0])
    query(physical, count, pointer_to(found))
    for each in found:
        m, n, k, *types = (getattr(each, name) for name in members_of(struct)[:7])
        if max(types) < len(_COMPONENTS) and (scope := _SCOPES.get(each.scope)):
            a, b, c, result = (_COMPONENTS[number] for number in types)
            saturating = bool(each.saturatingAccumulation)
            offered = MultiplyAdd((m, n, k), (a, b, c, result), saturating, scope)
            is_for_one_size = up_to and scope == "workgroup"
            yield MatrixOffer(offered, up_to, each.workgroupInvocations if is_for_one_size else 0)
