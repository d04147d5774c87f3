"""Vulkan compute pipelines, and the descriptor sets that feed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import vulkan as vk

from shaderkit.backends.driver import Dispatch
from shaderkit.backends.vulkan.structs import Structs, ffi
from shaderkit.errors import CompileError
from shaderkit.model.artifact import Artifact, EntryPoint, Slot
from shaderkit.model.job import Launch
from shaderkit.model.subgroups import PipelineSubgroups

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
_UNIFORM = vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
_FULL_SUBGROUPS = vk.lib.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT
_VARYING_SIZE = vk.lib.VK_PIPELINE_SHADER_STAGE_CREATE_ALLOW_VARYING_SUBGROUP_SIZE_BIT


@dataclass(frozen=True)
class Pipeline:
    handle: Any
    layout: Any
    set_layouts: list[Any]

    def destroy(self, device: Any) -> None:
        vk.vkDestroyPipeline(device, self.handle, None)
        vk.vkDestroyPipelineLayout(device, self.layout, None)
        for layout in self.set_layouts:
            vk.vkDestroyDescriptorSetLayout(device, layout, None)


def _descriptor_type(slot: Slot) -> Any:
    return _UNIFORM if slot.kind == "uniform" else _STORAGE


def create_pipeline(
    device: Any,
    artifact: Artifact,
    entry: EntryPoint,
    launch: Launch,
    subgroups: PipelineSubgroups,
    flags: int,
) -> Pipeline:
    structs = Structs()
    groups = max((binding.slot.group + 1 for binding in launch.bindings), default=0)
    set_layouts = [_set_layout(device, launch, group) for group in range(groups)]
    layout_info = structs.new(
        "PipelineLayoutCreateInfo",
        setLayoutCount=groups,
        pSetLayouts=structs.array("VkDescriptorSetLayout", set_layouts),
        pushConstantRangeCount=int(bool(launch.push)),
        pPushConstantRanges=structs.array("VkPushConstantRange", [(COMPUTE, 0, len(launch.push))]),
    )
    layout = vk.vkCreatePipelineLayout(device, layout_info[0], None)
    code = artifact.files[entry.file]
    module_info = structs.new(
        "ShaderModuleCreateInfo", codeSize=len(code), pCode=structs.data(code, "uint32_t")
    )
    required = structs.new(
        "PipelineShaderStageRequiredSubgroupSizeCreateInfo",
        requiredSubgroupSize=subgroups.required_size or 0,
    )
    try:
        module = vk.vkCreateShaderModule(device, module_info[0], None)
        stage = structs.new(
            "PipelineShaderStageCreateInfo",
            pNext=required if subgroups.required_size else ffi.NULL,
            flags=_FULL_SUBGROUPS * subgroups.full | _VARYING_SIZE * subgroups.varying,
            stage=COMPUTE,
            module=module,
            pName=structs.text(entry.symbol),
            pSpecializationInfo=_specialization(structs, artifact, launch),
        )
        info = structs.new("ComputePipelineCreateInfo", flags=flags, stage=stage[0], layout=layout)
        (handle,) = vk.vkCreateComputePipelines(device, ffi.NULL, 1, info, None)
    except vk.VkError as error:
        raise CompileError(f"the Vulkan driver: {type(error).__name__}") from None
    vk.vkDestroyShaderModule(device, module, None)
    return Pipeline(handle, layout, set_layouts)


def _set_layout(device: Any, launch: Launch, group: int) -> Any:
    structs = Structs()
    bindings = [
        (binding.slot.binding, _descriptor_type(binding.slot), len(binding.views), COMPUTE)
        for binding in launch.bindings
        if binding.slot.group == group
    ]
    info = structs.new(
        "DescriptorSetLayoutCreateInfo",
        bindingCount=len(bindings),
        pBindings=structs.array("VkDescriptorSetLayoutBinding", bindings),
    )
    return vk.vkCreateDescriptorSetLayout(device, info[0], None)


def _specialization(structs: Structs, artifact: Artifact, launch: Launch) -> Any:
    if not launch.constants:
        return ffi.NULL
    dtypes = {constant.key: constant.dtype for constant in artifact.constants}
    entries, data = [], b""
    for key, value in launch.constants.items():
        packed = np.array(value, "uint32" if dtypes[key] == "bool" else dtypes[key]).tobytes()
        entries.append((int(key), len(data), len(packed)))
        data += packed.ljust(8, b"\0")
    return structs.new(
        "SpecializationInfo",
        mapEntryCount=len(entries),
        pMapEntries=structs.array("VkSpecializationMapEntry", entries),
        dataSize=len(data),
        pData=structs.data(data),
    )


def create_descriptor_pool(device: Any, dispatches: Sequence[Dispatch]) -> Any:
    structs = Structs()
    count = 1 + sum(len(b.views) for each in dispatches for b in each.launch.bindings)
    info = structs.new(
        "DescriptorPoolCreateInfo",
        maxSets=1 + sum(len(each.pipeline.set_layouts) for each in dispatches),
        poolSizeCount=2,
        pPoolSizes=structs.array("VkDescriptorPoolSize", [(_STORAGE, count), (_UNIFORM, count)]),
    )
    return vk.vkCreateDescriptorPool(device, info[0], None)


def descriptor_sets(device: Any, pool: Any, dispatch: Dispatch) -> Any:
    structs = Structs()
    layouts = dispatch.pipeline.set_layouts
    info = structs.new(
        "DescriptorSetAllocateInfo",
        descriptorPool=pool,
        descriptorSetCount=len(layouts),
        pSetLayouts=structs.array("VkDescriptorSetLayout", layouts),
    )
    sets = vk.vkAllocateDescriptorSets(device, info[0])
    writes = []
    for binding in dispatch.launch.bindings:
        # A range of one byte is the nearest that Vulkan has to an empty array.
        least = binding.min_size if binding.slot.kind == "uniform" else 1
        ranges = [
            (dispatch.buffers[view.memory].handle, view.start, max(view.size, least))
            for view in binding.views
        ]
        write = structs.new(
            "WriteDescriptorSet",
            dstSet=sets[binding.slot.group],
            dstBinding=binding.slot.binding,
            descriptorCount=len(ranges),
            descriptorType=_descriptor_type(binding.slot),
            pBufferInfo=structs.array("VkDescriptorBufferInfo", ranges),
        )
        writes.append(write[0])
    array = structs.array("VkWriteDescriptorSet", writes)
    vk.lib.vkUpdateDescriptorSets(device, len(writes), array, 0, ffi.NULL)
    return sets
