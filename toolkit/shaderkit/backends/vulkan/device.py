"""Opening a Vulkan device with some extensions, and every feature that it has of them."""

from collections.abc import Collection
from typing import Any

import vulkan as vk

from shaderkit.backends.vulkan.physical import PhysicalDevice
from shaderkit.backends.vulkan.structs import Structs, pointer_to
from shaderkit.backends.vulkan.support import members_of


def open_device(physical: PhysicalDevice, extensions: Collection[str], *, robust: bool) -> Any:
    structs = Structs()
    chain = physical.features(structs, [*physical.report.versions, *sorted(extensions)])
    for name, struct in chain.items():
        for field in members_of(name):
            # Robust access would hide the overruns that guard bands are there to catch.
            hides_overruns = "robust" in field.lower() and not robust
            if hides_overruns or "CaptureReplay" in field or field == "protectedMemory":
                setattr(struct, field, 0)
    queue = structs.new(
        "DeviceQueueCreateInfo",
        queueFamilyIndex=physical.queue_family,
        queueCount=1,
        pQueuePriorities=structs.array("float", [1.0]),
    )
    info = structs.new(
        "DeviceCreateInfo",
        pNext=pointer_to(next(iter(chain.values()))),
        queueCreateInfoCount=1,
        pQueueCreateInfos=queue,
        **structs.extensions(extensions),
    )
    return vk.vkCreateDevice(physical.handle, info[0], None)
