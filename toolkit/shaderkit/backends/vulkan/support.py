"""Which extensions a module needs on a device, by the tables of vk.json. Loads no driver."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from shaderkit.errors import UnsupportedError
from shaderkit.model.artifact import Requirements
from shaderkit.model.behaviour import SUBGROUP_SIZES
from shaderkit.model.subgroups import SubgroupSupport

OLDEST, NEWEST = "VK_VERSION_1_2", "VK_VERSION_1_3"
SIZE_CONTROL = "VK_EXT_subgroup_size_control"
_SPIRV_VERSIONS = {OLDEST: (1, 5), NEWEST: (1, 6)}
_COMPUTE_STAGE = 0x20


@cache
def table(name: str) -> dict[str, Any]:
    """A provider is a version of Vulkan or an extension."""
    found: dict[str, Any] = json.loads(Path(__file__).with_name("vk.json").read_bytes())[name]
    return found


def members_of(struct: str) -> list[str]:
    return str(table("structs")[struct][1]).split()


def feature_structs(provider: str) -> list[str]:
    return list(table("providers")[provider].get("features", ()))


@dataclass(frozen=True)
class DeviceReport:
    """What a physical device says of itself."""

    versions: tuple[str, ...]
    """Those from `OLDEST` to `NEWEST` that it has."""
    extensions: Collection[str]
    properties: Mapping[str, int]
    features_of: Callable[[str], Collection[str]]
    """Those that it has of a provider's. Asked only about providers that it has."""

    def enabling(self, provider: str) -> frozenset[str] | None:
        """The extensions that a provider takes, if the device has it."""
        if self._core(provider):
            return frozenset()
        if provider not in self.extensions:
            return None
        for names in table("providers")[provider].get("depends", [[]]):
            parts = [part for name in names if (part := self.enabling(name)) is not None]
            if len(parts) == len(names):
                return frozenset({provider}).union(*parts)
        return None

    def has(self, provider: str, feature: str) -> bool:
        if self.enabling(provider) is None:
            return False
        return feature in self.features_of(self._core(provider) or provider)

    def extensions_for(self, needs: Requirements) -> frozenset[str]:
        """Raises `UnsupportedError` for the first thing that the device lacks."""
        if needs.version > (newest := _SPIRV_VERSIONS[self.versions[-1]]):
            versions = (".".join(map(str, each)) for each in (needs.version, newest))
            raise UnsupportedError("it is SPIR-V {}, and the device takes {}".format(*versions))
        found = [self._for_declaration(name) for name in needs.declared]
        found += [self._for_feature(name) for name in needs.features]
        return frozenset[str]().union(*found)

    def subgroups(self) -> SubgroupSupport:
        size = self.properties["subgroupSize"]
        least = self.properties.get("minSubgroupSize", min(SUBGROUP_SIZES))
        most = self.properties.get("maxSubgroupSize", size)
        sizes = tuple(each for each in SUBGROUP_SIZES if least <= each <= most)
        has_control = self.has(SIZE_CONTROL, "subgroupSizeControl")
        stages = self.properties.get("requiredSubgroupSizeStages", 0)
        return SubgroupSupport(
            sizes if len(sizes) > 1 else (),
            size,
            can_vary=has_control,
            can_require_full=self.has(SIZE_CONTROL, "computeFullSubgroups"),
            can_require_size=has_control and bool(stages & _COMPUTE_STAGE),
            most_per_workgroup=self.properties.get("maxComputeWorkgroupSubgroups", 0),
        )

    def _core(self, provider: str) -> str | None:
        version = table("providers").get(provider, {}).get("promoted", provider)
        return version if version in self.versions else None

    def _for_declaration(self, name: str) -> frozenset[str]:
        what = f"the SPIR-V {'extension' if name.startswith('SPV_') else 'capability'} {name}"
        if not (ways := table("spirv").get(name)):
            raise UnsupportedError(f"it needs {what}, which no Vulkan that shaderkit knows has")
        return self._first(ways, what)

    def _for_feature(self, name: str) -> frozenset[str]:
        if self.properties.get(name):
            return frozenset()
        return self._first(list(_ways_to(name)), f"the Vulkan feature {name}")

    def _first(self, ways: list[list[Any]], what: str) -> frozenset[str]:
        """A way is a provider, then a feature or a property and its bit, if any."""
        for provider, *test in sorted(ways, key=lambda way: not self._core(way[0])):
            if (extensions := self.enabling(provider)) is None:
                continue
            if test[1:]:
                if self.properties.get(test[0], 0) & test[1]:
                    return extensions
            elif not test or self.has(provider, test[0]):
                return extensions
        raise UnsupportedError(f"it needs {what}, which this device lacks")


def _ways_to(feature: str) -> Iterator[list[str]]:
    for provider in table("providers"):
        if any(feature in members_of(struct) for struct in feature_structs(provider)):
            yield [provider, feature]
