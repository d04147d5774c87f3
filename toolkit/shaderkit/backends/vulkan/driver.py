"""Buffers and command submission on Vulkan."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import vulkan as vk

from shaderkit.backends import compiling
from shaderkit.backends.driver import Command, Copy, Dispatch
from shaderkit.backends.vulkan import pipeline as pipelines
from shaderkit.backends.vulkan.device import open_device
from shaderkit.backends.vulkan.physical import PhysicalDevice
from shaderkit.backends.vulkan.statistics import CAPTURE, statistics_of
from shaderkit.backends.vulkan.structs import Structs, ffi
from shaderkit.errors import CrashError
from shaderkit.model.artifact import Artifact, EntryPoint
from shaderkit.model.behaviour import Assumption
from shaderkit.model.job import Bytes, Launch
from shaderkit.model.subgroups import pipeline_subgroups

_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
_USAGE_SHADER_DEVICE_ADDRESS, _ALLOCATE_DEVICE_ADDRESS = 0x20000, 0x2
"""The `vulkan` package lacks these bits."""
_HOST = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_SHADER = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
_ANY_STAGE = (
    _SHADER
    | vk.VK_PIPELINE_STAGE_DRAW_INDIRECT_BIT
    | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
    | vk.VK_PIPELINE_STAGE_HOST_BIT
)
_BIND_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE


@dataclass(frozen=True)
class _VulkanBuffer:
    handle: Any
    memory: Any


class VulkanDriver:
    def __init__(
        self, physical: PhysicalDevice, extensions: Collection[str], assumes: frozenset[Assumption]
    ) -> None:
        self._physical = physical
        self._assumes_full = "full-subgroups" in assumes
        self.device = physical.description
        self._handle = handle = open_device(physical, extensions, robust="robust-access" in assumes)
        self._queue = vk.vkGetDeviceQueue(handle, physical.queue_family, 0)
        self._structs = new = Structs()
        pool_info = new.new(
            "CommandPoolCreateInfo",
            flags=vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
            queueFamilyIndex=physical.queue_family,
        )
        pool = vk.vkCreateCommandPool(handle, pool_info[0], None)
        allocation = new.new("CommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
        (self._commands,) = vk.vkAllocateCommandBuffers(handle, allocation[0])
        self._begin = new.new("CommandBufferBeginInfo")
        self._submission = new.new(
            "SubmitInfo",
            commandBufferCount=1,
            pCommandBuffers=new.array("VkCommandBuffer", [self._commands]),
        )
        self._memory_barrier = new.new(
            "MemoryBarrier",
            srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
        )
        self._shader_barrier = new.new(
            "MemoryBarrier",
            srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_SHADER_READ_BIT
            | vk.VK_ACCESS_SHADER_WRITE_BIT
            | vk.VK_ACCESS_UNIFORM_READ_BIT,
        )
        queries = new.new("QueryPoolCreateInfo", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)
        self._queries = vk.vkCreateQueryPool(handle, queries[0], None)
        self._staging, self._mapped = self._create_staging(1 << 20)

    def create_pipeline(
        self, artifact: Artifact, entry: EntryPoint, launch: Launch, flags: int = 0
    ) -> Any:
        subgroups = pipeline_subgroups(
            self.device.subgroups, artifact, entry, assumes_full=self._assumes_full
        )
        return pipelines.create_pipeline(self._handle, artifact, entry, launch, subgroups, flags)

    def statistics(self, artifact: Artifact, launch: Launch) -> dict[str, float]:
        """From a pipeline of its own, since a driver may keep such a one out of its cache."""
        entry = next(each for each in artifact.entry_points if each.name == launch.entry)
        with compiling.announced():
            pipeline = self.create_pipeline(artifact, entry, launch, CAPTURE)
        found = statistics_of(self._handle, pipeline.handle)
        self.destroy_pipeline(pipeline)
        return found

    def destroy_pipeline(self, pipeline: pipelines.Pipeline) -> None:
        pipeline.destroy(self._handle)

    def create_buffer(self, size: int) -> _VulkanBuffer:
        return self._allocate(size, [vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0])

    def destroy_buffer(self, buffer: _VulkanBuffer) -> None:
        vk.vkDestroyBuffer(self._handle, buffer.handle, None)
        vk.vkFreeMemory(self._handle, buffer.memory, None)

    def address(self, buffer: _VulkanBuffer) -> int:
        info = Structs().new("BufferDeviceAddressInfo", buffer=buffer.handle)
        return int(vk.lib.vkGetBufferDeviceAddress(self._handle, info))

    def run(
        self,
        uploads: Sequence[tuple[Any, Bytes]],
        commands: Sequence[Command],
        downloads: Sequence[tuple[Any, int]],
    ) -> list[Bytes]:
        sent = [0, *accumulate(data.size for _, data in uploads)]
        received = [0, *accumulate(size for _, size in downloads)]
        if (needed := max(sent[-1], received[-1])) > self._mapped.size:
            self.destroy_buffer(self._staging)
            self._staging, self._mapped = self._create_staging(needed + needed // 4)
        with self._recording(commands) as pool:
            for (buffer, data), offset in zip(uploads, sent, strict=False):
                self._mapped[offset : offset + data.size] = data
                self._copy(self._staging, offset, buffer, 0, data.size)
            self._record(commands, pool)
            for (buffer, size), offset in zip(downloads, received, strict=False):
                self._copy(buffer, 0, self._staging, offset, size)
            self._wait_for_all()
        return [self._mapped[start:end].copy() for start, end in pairwise(received)]

    def time(self, before: Sequence[Command], commands: Sequence[Command]) -> float:
        self.run([], before, [])
        with self._recording(commands) as pool:
            vk.vkCmdResetQueryPool(self._commands, self._queries, 0, 2)
            self._stamp(0)
            self._record(commands, pool, alone=True)
            self._stamp(1)
            start = time.perf_counter()
        if not self.device.timestamps:
            return time.perf_counter() - start
        ticks = ffi.new("uint64_t[2]")
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        vk.vkGetQueryPoolResults(self._handle, self._queries, 0, 2, 16, ticks, 8, flags)
        return (
            float((ticks[1] - ticks[0]) * self._physical.properties.limits.timestampPeriod) * 1e-9
        )

    @contextmanager
    def _recording(self, commands: Sequence[Command]) -> Iterator[Any]:
        """Gives a descriptor pool for the commands; submits and waits on the way out."""
        dispatches = [command for command in commands if isinstance(command, Dispatch)]
        pool = pipelines.create_descriptor_pool(self._handle, dispatches)
        vk.vkBeginCommandBuffer(self._commands, self._begin[0])
        self._wait_for_all()
        yield pool
        vk.vkEndCommandBuffer(self._commands)
        try:
            vk.vkQueueSubmit(self._queue, 1, self._submission, ffi.NULL)
            vk.vkQueueWaitIdle(self._queue)
        except vk.VkErrorDeviceLost:
            raise CrashError("VK_ERROR_DEVICE_LOST") from None
        vk.vkDestroyDescriptorPool(self._handle, pool, None)

    def _record(self, commands: Sequence[Command], pool: Any, alone: bool = False) -> None:
        """`alone`: nothing but dispatches, so that the lighter barrier will do between them."""
        if not alone:
            self._wait_for_all()
        alone &= not any(isinstance(each, Dispatch) and each.launch.indirect for each in commands)
        for command in commands:
            if isinstance(command, Copy):
                self._copy(command.source, 0, command.destination, 0, command.size)
            else:
                self._dispatch(command, pool)
            if alone:
                self._barrier(_SHADER, self._shader_barrier)
            else:
                self._wait_for_all()

    def _dispatch(self, dispatch: Dispatch, pool: Any) -> None:
        pipeline, launch = dispatch.pipeline, dispatch.launch
        vk.lib.vkCmdBindPipeline(self._commands, _BIND_POINT, pipeline.handle)
        if pipeline.set_layouts:
            sets = pipelines.descriptor_sets(self._handle, pool, dispatch)
            vk.lib.vkCmdBindDescriptorSets(
                self._commands, _BIND_POINT, pipeline.layout, 0, len(sets), sets, 0, ffi.NULL
            )
        if push := launch.push:
            vk.lib.vkCmdPushConstants(
                self._commands, pipeline.layout, pipelines.COMPUTE, 0, len(push), push
            )
        if launch.indirect:
            view = launch.indirect.view
            counts = dispatch.buffers[view.memory].handle
            vk.lib.vkCmdDispatchIndirect(self._commands, counts, view.start)
        else:
            vk.lib.vkCmdDispatch(self._commands, *launch.groups)

    def _copy(
        self, source: _VulkanBuffer, start: int, to: _VulkanBuffer, offset: int, size: int
    ) -> None:
        region = ffi.new("VkBufferCopy *", (start, offset, size))
        vk.lib.vkCmdCopyBuffer(self._commands, source.handle, to.handle, 1, region)

    def _wait_for_all(self) -> None:
        self._barrier(_ANY_STAGE, self._memory_barrier)

    def _barrier(self, stages: int, barrier: Any) -> None:
        vk.lib.vkCmdPipelineBarrier(
            self._commands, stages, stages, 0, 1, barrier, 0, ffi.NULL, 0, ffi.NULL
        )

    def _stamp(self, query: int) -> None:
        if self.device.timestamps:
            stage = vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT
            vk.vkCmdWriteTimestamp(self._commands, stage, self._queries, query)

    def _create_staging(self, size: int) -> tuple[_VulkanBuffer, Bytes]:
        buffer = self._allocate(size, [_HOST | vk.VK_MEMORY_PROPERTY_HOST_CACHED_BIT, _HOST])
        mapped = vk.vkMapMemory(self._handle, buffer.memory, 0, size, 0)
        return buffer, np.frombuffer(mapped, np.uint8)

    def _allocate(self, size: int, preferences: list[int]) -> _VulkanBuffer:
        structs = Structs()
        usage, extra = _USAGE, ffi.NULL
        if "device-addresses" in self.device.features:
            usage |= _USAGE_SHADER_DEVICE_ADDRESS
            extra = structs.new("MemoryAllocateFlagsInfo", flags=_ALLOCATE_DEVICE_ADDRESS)
        info = structs.new("BufferCreateInfo", size=size, usage=usage)
        buffer = vk.vkCreateBuffer(self._handle, info[0], None)
        needs = vk.vkGetBufferMemoryRequirements(self._handle, buffer)
        kind = next(
            index
            for wanted in preferences
            for index, flags in enumerate(self._physical.memory_flags)
            if needs.memoryTypeBits >> index & 1 and flags & wanted == wanted
        )
        info = structs.new(
            "MemoryAllocateInfo", pNext=extra, allocationSize=needs.size, memoryTypeIndex=kind
        )
        memory = vk.vkAllocateMemory(self._handle, info[0], None)
        vk.vkBindBufferMemory(self._handle, buffer, memory, 0)
        return _VulkanBuffer(buffer, memory)
