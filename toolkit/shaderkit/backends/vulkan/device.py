"""Opening a Vulkan device with every compute feature that it has."""

from dataclasses import dataclass
from typing import Any

import vulkan as vk

from shaderkit.backends.driver import choose
from shaderkit.backends.environments import DeviceFilter
from shaderkit.backends.vulkan import statistics
from shaderkit.backends.vulkan.matrices import NV2_EXTENSION, matrix_support, nv2_features
from shaderkit.backends.vulkan.structs import Structs, ffi, text_of
from shaderkit.errors import ToolError
from shaderkit.model.artifact import Feature
from shaderkit.model.job import Device
from shaderkit.model.limits import Limits
from shaderkit.model.matrices import MatrixSupport

_RANKS = {vk.VK_PHYSICAL_DEVICE_TYPE_CPU: 0, vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: 2}
_EXTENSION_FEATURES = {
    "VK_KHR_cooperative_matrix": "CooperativeMatrixFeaturesKHR",
    "VK_EXT_shader_atomic_float": "ShaderAtomicFloatFeaturesEXT",
    "VK_KHR_workgroup_memory_explicit_layout": "WorkgroupMemoryExplicitLayoutFeaturesKHR",
    "VK_KHR_shader_subgroup_uniform_control_flow": "ShaderSubgroupUniformControlFlowFeaturesKHR",
    statistics.EXTENSION: "PipelineExecutablePropertiesFeaturesKHR",
}
_PRINTING = "VK_KHR_shader_non_semantic_info"
"""What `debugPrintfEXT` needs, before Vulkan 1.3."""
_FEATURES: dict[str, Feature] = {
    "shaderFloat16": "f16",
    "shaderFloat64": "f64",
    "shaderInt8": "int8",
    "shaderInt16": "int16",
    "shaderInt64": "int64",
    "storageBuffer8BitAccess": "storage8",
    "storageBuffer16BitAccess": "storage16",
    "shaderBufferInt64Atomics": "int64-atomics",
    "shaderBufferFloat32AtomicAdd": "float-atomics",
    "shaderIntegerDotProduct": "integer-dot",
    "bufferDeviceAddress": "device-addresses",
    "runtimeDescriptorArray": "buffer-arrays",
    "cooperativeMatrix": "cooperative-matrix",
}
_VULKAN_1_2 = 1 << 22 | 2 << 12
_VULKAN_1_3 = 1 << 22 | 3 << 12


@dataclass(frozen=True)
class OpenDevice:
    instance: Any
    handle: Any
    queue: Any
    queue_family: int
    memory_flags: list[int]
    """The property flags of each memory type."""
    tick_nanoseconds: float
    description: Device
    full_subgroup_size: int | None
    """`None` before Vulkan 1.3, from which on a pipeline may require full subgroups."""


def open_device(wanted: DeviceFilter, *, robust: bool) -> OpenDevice:
    structs = Structs()
    application = structs.new("ApplicationInfo", apiVersion=_VULKAN_1_3)
    try:
        instance = vk.vkCreateInstance(
            structs.new("InstanceCreateInfo", pApplicationInfo=application)[0], None
        )
        devices = [
            (each, _properties(structs, each)) for each in vk.vkEnumeratePhysicalDevices(instance)
        ]
    except vk.VkError as error:
        raise ToolError(f"no Vulkan driver was found ({type(error).__name__})") from None
    physical, (properties, more) = choose(
        [
            ((each, found), text_of(found[0].deviceName), _RANKS.get(found[0].deviceType, 1))
            for each, found in devices
            if found[0].apiVersion >= _VULKAN_1_2
        ],
        wanted,
    )
    families = vk.vkGetPhysicalDeviceQueueFamilyProperties(physical)
    family = next(i for i, f in enumerate(families) if f.queueFlags & vk.VK_QUEUE_COMPUTE_BIT)
    handle, features, nv2 = _create(structs, physical, family, properties.apiVersion, robust)
    if more.subgroups.supportedOperations & vk.VK_SUBGROUP_FEATURE_ARITHMETIC_BIT:
        features.add("subgroups")
    matrices = MatrixSupport(offers=())
    if "cooperative-matrix" in features:
        matrices = matrix_support(instance, physical, more.subgroups.subgroupSize, nv2)
    memory = vk.vkGetPhysicalDeviceMemoryProperties(physical)
    software = properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_CPU
    description = Device(
        text_of(properties.deviceName),
        f"{text_of(more.driver.driverName)} {text_of(more.driver.driverInfo)}",
        software,
        frozenset(features),
        _limits(properties.limits),
        timestamps=families[family].timestampValidBits > 0 and not software,
        matrices=matrices,
        discrete=properties.deviceType == vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
        reports_statistics=statistics.EXTENSION in _extensions(physical),
    )
    return OpenDevice(
        instance,
        handle,
        vk.vkGetDeviceQueue(handle, family, 0),
        family,
        [memory.memoryTypes[index].propertyFlags for index in range(memory.memoryTypeCount)],
        properties.limits.timestampPeriod,
        description,
        more.subgroups.subgroupSize if properties.apiVersion >= _VULKAN_1_3 else None,
    )


@dataclass(frozen=True)
class _MoreProperties:
    subgroups: Any
    driver: Any


def _properties(structs: Structs, physical: Any) -> tuple[Any, _MoreProperties]:
    subgroups = structs.new("PhysicalDeviceSubgroupProperties")
    driver = structs.new("PhysicalDeviceDriverProperties", pNext=subgroups)
    properties = structs.new("PhysicalDeviceProperties2", pNext=driver)
    vk.lib.vkGetPhysicalDeviceProperties2(physical, properties)
    return properties.properties, _MoreProperties(subgroups, driver)


def _extensions(physical: Any) -> set[str]:
    offered = vk.vkEnumerateDeviceExtensionProperties(physical, None)
    return {text_of(each.extensionName) for each in offered}


def _create(
    structs: Structs, physical: Any, family: int, version: int, robust: bool
) -> tuple[Any, set[Feature], Any]:
    """The device, its features, and those of VK_NV_cooperative_matrix2 or a null pointer."""
    available = _extensions(physical)
    extensions = sorted(_EXTENSION_FEATURES.keys() & available)
    names = ["Vulkan11Features", "Vulkan12Features", *map(_EXTENSION_FEATURES.get, extensions)]
    if version >= _VULKAN_1_3:
        names.append("Vulkan13Features")
    elif _PRINTING in available:
        extensions.append(_PRINTING)
    chain = [ffi.NULL]
    if NV2_EXTENSION in available:
        extensions.append(NV2_EXTENSION)
        chain = [nv2_features(structs)]
    for name in (*names, "Features2"):
        chain.append(structs.new(f"PhysicalDevice{name}", pNext=chain[-1]))
    vk.lib.vkGetPhysicalDeviceFeatures2(physical, chain[-1])

    features: set[Feature] = set()
    for group in (*chain[1:-1], chain[-1].features):
        for field in dir(group):
            # Robust access would hide the overruns that guard bands are there to catch.
            hides_overruns = "robust" in field.lower() and not robust
            if hides_overruns or "CaptureReplay" in field or field == "protectedMemory":
                setattr(group, field, 0)
            elif field in _FEATURES and getattr(group, field):
                features.add(_FEATURES[field])
    if version < _VULKAN_1_3:  # which brings the full subgroups that matrices need
        features.discard("cooperative-matrix")
    queue = structs.new(
        "DeviceQueueCreateInfo",
        queueFamilyIndex=family,
        queueCount=1,
        pQueuePriorities=structs.array("float", [1.0]),
    )
    info = structs.new(
        "DeviceCreateInfo",
        pNext=chain[-1],
        queueCreateInfoCount=1,
        pQueueCreateInfos=queue,
        enabledExtensionCount=len(extensions),
        ppEnabledExtensionNames=structs.array("char *", list(map(structs.text, extensions))),
    )
    return vk.vkCreateDevice(physical, info[0], None), features, chain[0]


def _limits(limits: Any) -> Limits:
    x, y, z = limits.maxComputeWorkGroupSize
    return Limits(
        storage_buffers=limits.maxPerStageDescriptorStorageBuffers,
        uniform_buffers=limits.maxPerStageDescriptorUniformBuffers,
        storage_bytes=limits.maxStorageBufferRange,
        uniform_bytes=limits.maxUniformBufferRange,
        push_bytes=limits.maxPushConstantsSize,
        bind_groups=limits.maxBoundDescriptorSets,
        workgroup_bytes=limits.maxComputeSharedMemorySize,
        workgroup_invocations=limits.maxComputeWorkGroupInvocations,
        workgroup_size=(x, y, z),
        storage_alignment=limits.minStorageBufferOffsetAlignment,
        uniform_alignment=limits.minUniformBufferOffsetAlignment,
    )
