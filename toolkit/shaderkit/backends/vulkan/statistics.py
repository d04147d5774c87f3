"""What a driver says of a pipeline that it compiled: registers, spills and the like."""

from typing import Any

import vulkan as vk

from shaderkit.backends.vulkan.structs import Structs, ffi, text_of

EXTENSION = "VK_KHR_pipeline_executable_properties"
CAPTURE = 0x40
"""VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR."""
_FORMATS = ("b32", "i64", "u64", "f64")
_LOCAL_MEMORY = "Local Memory Size"
"""NVIDIA's driver adds 2³⁶ to it."""


def statistics_of(device: Any, pipeline: Any) -> dict[str, float]:
    """Of its first executable, which is the compute shader. It must have been made to `CAPTURE`."""
    structs = Structs()
    address = vk.lib.vkGetDeviceProcAddr(device, b"vkGetPipelineExecutableStatisticsKHR")
    query = ffi.cast("int(*)(void *, void *, uint32_t *, void *)", address)
    executable = structs.new("PipelineExecutableInfoKHR", pipeline=pipeline)
    count = ffi.new("uint32_t *")
    query(device, executable, count, ffi.NULL)
    blank = structs.new("PipelineExecutableStatisticKHR")[0]
    found = structs.array("VkPipelineExecutableStatisticKHR", [blank] * count[0])
    query(device, executable, count, found)
    statistics = {
        text_of(each.name): getattr(each.value, _FORMATS[each.format])
        for each in (found[index] for index in range(count[0]))
    }
    if _LOCAL_MEMORY in statistics:
        statistics[_LOCAL_MEMORY] %= 1 << 32
    return statistics
