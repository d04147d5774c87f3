"""Choosing a Vulkan device, and asking what it offers."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import vulkan as vk

from shaderkit.backends.driver import choose
from shaderkit.backends.environments import DeviceFilter
from shaderkit.backends.vulkan import matrices, statistics
from shaderkit.backends.vulkan.structs import Structs, ffi, pointer_to, text_of
from shaderkit.backends.vulkan.support import (
    NEWEST,
    OLDEST,
    SIZE_CONTROL,
    DeviceReport,
    feature_structs,
    members_of,
)
from shaderkit.errors import ToolError
from shaderkit.model.artifact import Feature
from shaderkit.model.job import Device
from shaderkit.model.limits import Limits
from shaderkit.model.matrices import MatrixSupport

_RANKS = {vk.VK_PHYSICAL_DEVICE_TYPE_CPU: 0, vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: 2}
_VERSIONS = {OLDEST: 1 << 22 | 2 << 12, NEWEST: 1 << 22 | 3 << 12}
_PORTABILITY_ENUMERATION, _ENUMERATE_PORTABILITY = "VK_KHR_portability_enumeration", 0x1
"""Without these the loader hides drivers that do not fully conform, such as MoltenVK."""
_USUAL_EXTENSIONS = (
    "VK_KHR_portability_subset",  # a device that has it must be opened with it
    "VK_EXT_shader_atomic_float",
    matrices.EXTENSION,
    matrices.NV2_EXTENSION,
    SIZE_CONTROL,
    statistics.EXTENSION,
)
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


class PhysicalDevice:
    def __init__(self, wanted: DeviceFilter) -> None:
        self._structs = Structs()
        self._instance, self.handle = _chosen(self._structs, wanted)
        self.properties = self._ask("Properties2").properties
        versions = (
            name for name, least in _VERSIONS.items() if self.properties.apiVersion >= least
        )
        numbers: dict[str, int] = {}
        offered = _names(vk.vkEnumerateDeviceExtensionProperties(self.handle, None))
        self.report = DeviceReport(tuple(versions), offered, numbers, cache(self._features_of))
        groups = ["Vulkan11Properties", "Vulkan12Properties"]
        groups += ["SubgroupSizeControlProperties"] * (
            self.report.enabling(SIZE_CONTROL) is not None
        )
        for group in map(self._ask, groups):
            numbers |= {
                name: x for name in dir(group) if isinstance(x := getattr(group, name), int)
            }
        usual = (self.report.enabling(name) or () for name in _USUAL_EXTENSIONS)
        self.usual_extensions = frozenset[str]().union(*usual)
        """Enabled for every module. Any other is only for the modules that need it."""
        families = vk.vkGetPhysicalDeviceQueueFamilyProperties(self.handle)
        self.queue_family, family = next(
            each for each in enumerate(families) if each[1].queueFlags & vk.VK_QUEUE_COMPUTE_BIT
        )
        memory = vk.vkGetPhysicalDeviceMemoryProperties(self.handle)
        self.memory_flags: list[int] = [
            memory.memoryTypes[index].propertyFlags for index in range(memory.memoryTypeCount)
        ]
        self.description = self._described(family.timestampValidBits > 0)

    def features(self, structs: Structs, providers: Iterable[str]) -> dict[str, Any]:
        """Their structs by name, filled in and chained behind the first, `Features2`."""
        names = [feature_structs(OLDEST)[0], *(x for p in providers for x in feature_structs(p))]
        chain = {name: structs.generated(name)[0] for name in dict.fromkeys(names)}
        head = ffi.NULL
        for struct in reversed(chain.values()):
            struct.pNext, head = int(ffi.cast("uintptr_t", head)), pointer_to(struct)
        vk.lib.vkGetPhysicalDeviceFeatures2(self.handle, head)
        return chain

    def _features_of(self, provider: str) -> set[str]:
        chain = self.features(Structs(), [provider])
        fields = ((s, name) for s in feature_structs(provider) for name in members_of(s))
        return {name for struct, name in fields if getattr(chain[struct], name)}

    def _ask(self, properties: str) -> Any:
        head = asked = self._structs.new(f"PhysicalDevice{properties}")
        if properties != "Properties2":
            head = self._structs.new("PhysicalDeviceProperties2", pNext=asked)
        vk.lib.vkGetPhysicalDeviceProperties2(self.handle, head)
        return asked

    def _described(self, has_timestamps: bool) -> Device:
        report, kind = self.report, self.properties.deviceType
        offered = (report.features_of(each) for each in (*report.versions, *self.usual_extensions))
        features = {_FEATURES[name] for names in offered for name in names if name in _FEATURES}
        operations = report.properties["subgroupSupportedOperations"]
        if operations & vk.VK_SUBGROUP_FEATURE_ARITHMETIC_BIT:
            features.add("subgroups")
        subgroups, matrix_support = report.subgroups(), MatrixSupport(offers=())
        if not subgroups.can_require_full:
            features.discard("cooperative-matrix")
        if "cooperative-matrix" in features:
            matrix_support = matrices.matrix_support(self._instance, self.handle, report)
        driver, software = self._ask("DriverProperties"), kind == vk.VK_PHYSICAL_DEVICE_TYPE_CPU
        return Device(
            text_of(self.properties.deviceName),
            f"{text_of(driver.driverName)} {text_of(driver.driverInfo)}".strip(),
            software,
            frozenset(features),
            _limits(self.properties.limits),
            timestamps=has_timestamps and not software,
            matrices=matrix_support,
            discrete=kind == vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
            reports_statistics=statistics.EXTENSION in report.extensions,
            subgroups=subgroups,
        )


def _chosen(structs: Structs, wanted: DeviceFilter) -> tuple[Any, Any]:
    """An instance, and the best of its devices."""
    try:
        offered = _names(vk.vkEnumerateInstanceExtensionProperties(None))
        extensions = offered & {_PORTABILITY_ENUMERATION}
        info = structs.new(
            "InstanceCreateInfo",
            flags=_ENUMERATE_PORTABILITY if extensions else 0,
            pApplicationInfo=structs.new("ApplicationInfo", apiVersion=_VERSIONS[NEWEST]),
            **structs.extensions(extensions),
        )
        instance = vk.vkCreateInstance(info[0], None)
        devices = vk.vkEnumeratePhysicalDevices(instance)
    except vk.VkError as error:
        raise ToolError(f"no Vulkan driver was found ({type(error).__name__})") from None
    candidates: list[tuple[Any, str, int]] = []
    too_old: list[tuple[Any, str, int]] = []
    for device in devices:
        found = structs.new("PhysicalDeviceProperties")
        vk.lib.vkGetPhysicalDeviceProperties(device, found)
        candidate = device, text_of(found.deviceName), _RANKS.get(found.deviceType, 1)
        (candidates if found.apiVersion >= _VERSIONS[OLDEST] else too_old).append(candidate)
    if too_old and not candidates:
        raise ToolError(f"it needs Vulkan 1.2, and the driver of {too_old[0][1]} is older")
    return instance, choose(candidates, wanted)


def _names(extensions: Iterable[Any]) -> set[str]:
    return {text_of(each.extensionName) for each in extensions}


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
