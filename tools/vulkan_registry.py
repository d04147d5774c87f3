"""Writes backends/vulkan/vk.json from checkouts of KhronosGroup/Vulkan-Docs and SPIRV-Headers.

python tools/vulkan_registry.py Vulkan-Docs SPIRV-Headers \
    > toolkit/shaderkit/backends/vulkan/vk.json
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from spirv_numbers import name_of

_OLDEST = ("VK_VERSION_1_0", "VK_VERSION_1_1", "VK_VERSION_1_2")
"""What every device that shaderkit opens has."""
_BEYOND_SPIRV = (
    "VK_EXT_subgroup_size_control",
    "VK_KHR_maintenance4",
    "VK_KHR_pipeline_executable_properties",
    "VK_KHR_portability_subset",
    "VK_KHR_zero_initialize_workgroup_memory",
)
"""Extensions that no capability asks for, but a pipeline or a run-time rule does."""
_MATRIX_PROPERTIES = re.compile(r"Vk\w*CooperativeMatrix\w*Properties(KHR|NV)")
_VERSIONS = {
    "VK_VERSION_1_2": ("Features2", "Vulkan11Features", "Vulkan12Features"),
    "VK_VERSION_1_3": ("Vulkan13Features",),
}


def _for_vulkan(element: ElementTree.Element, path: str) -> list[ElementTree.Element]:
    found = element.findall(path)
    return [e for e in found if "vulkan" in e.get("api", e.get("supported", "vulkan")).split(",")]


class VkXml:
    def __init__(self, root: ElementTree.Element) -> None:
        self._root = root
        self._extensions = {e.attrib["name"]: e for e in _for_vulkan(root, "extensions/extension")}
        self._types = {
            e.get("name", e.findtext("name")): e for e in _for_vulkan(root, "types/type")
        }
        parents = [*root.findall("enums"), *root.findall("feature"), *self._extensions.values()]
        self._enums = {
            enum.attrib["name"]: (enum, parent.get("number"))
            for parent in parents
            for enum in parent.iter("enum")
            if enum.attrib.keys() & {"value", "bitpos", "offset", "alias"}
        }
        self.providers: dict[str, Any] = {}
        self.structs: dict[str, Any] = {}

    def _value(self, name: str) -> int:
        enum, extension = self._enums[name]
        if alias := enum.get("alias"):
            return self._value(alias)
        if offset := enum.get("offset"):
            return 10**9 + (int(enum.get("extnumber") or extension or 0) - 1) * 1000 + int(offset)
        return 1 << int(bit) if (bit := enum.get("bitpos")) else int(enum.attrib["value"], 0)

    def _type(self, name: str) -> ElementTree.Element:
        found = self._types[name]
        return self._type(alias) if (alias := found.get("alias")) else found

    def _add_struct(self, struct: ElementTree.Element) -> str:
        """One whose members, after `sType` and `pNext`, all have 32 bits."""
        name = struct.attrib["name"].removeprefix("Vk")
        kind, _, *members = _for_vulkan(struct, "member")
        if name == "PhysicalDeviceFeatures2":
            members = _for_vulkan(self._type("VkPhysicalDeviceFeatures"), "member")
        for member in members:
            type_ = member.findtext("type", "")
            is_enum = self._type(type_).get("category") in ("enum", "bitmask")
            assert is_enum or type_ in ("VkBool32", "uint32_t"), f"{name} has a {type_}"
        words = " ".join(member.findtext("name", "") for member in members)
        self.structs[name] = [self._value(kind.attrib["values"]), words]
        return name

    def _is_given(self, name: str) -> bool:
        """Whether it is part of the oldest Vulkan that will do."""
        extension = self._extensions.get(name)
        return (name if extension is None else extension.get("promotedto")) in _OLDEST

    def _alternatives(self, tokens: Iterator[str]) -> list[list[str]]:
        """Of a `depends`, whose "+" (and) and "," (or) bind equally, from the left."""
        found: list[list[str]] = [[]]
        operator = "+"
        for token in tokens:
            if token == ")":
                break
            if token in "+,":
                operator = token
                continue
            term = self._alternatives(tokens) if token == "(" else [[token]]
            found = found + term if operator == "," else [a + b for a in found for b in term]
        return found

    def provider(self, name: str) -> str:
        """Adds a version or an extension, with its structs and all that it depends on."""
        if self._is_given(name):
            return _OLDEST[-1]
        if name in self.providers or (extension := self._extensions.get(name)) is None:
            return name
        entry = self.providers[name] = {}
        if (version := extension.get("promotedto", "")).startswith("VK_VERSION"):
            entry["promoted"] = version
        tokens = iter(re.findall(r"\w+|\S", extension.get("depends", "")))
        alternatives = [
            [self.provider(each) for each in names if not self._is_given(each)]
            for names in self._alternatives(tokens)
        ]
        if all(alternatives):
            entry["depends"] = list(dict.fromkeys(map(tuple, alternatives)))
        required = (e for part in _for_vulkan(extension, "require") for e in part.findall("type"))
        for struct in dict.fromkeys(self._type(each.attrib["name"]) for each in required):
            if "VkPhysicalDeviceFeatures2" in struct.get("structextends", ""):
                entry.setdefault("features", []).append(self._add_struct(struct))
            elif _MATRIX_PROPERTIES.fullmatch(struct.get("name", "")):
                self._add_struct(struct)
        return name

    def add_version(self, version: str) -> None:
        structs = (self._type(f"VkPhysicalDevice{name}") for name in _VERSIONS[version])
        self.providers[version] = {"features": list(map(self._add_struct, structs))}

    def spirv(self, names: dict[str, str]) -> dict[str, list[list[Any]]]:
        """For each capability and extension of SPIR-V, the ways to have it."""
        found: dict[str, list[list[Any]]] = {}
        for item in (*self._root.iter("spirvextension"), *self._root.iter("spirvcapability")):
            ways = found.setdefault(names.get(item.attrib["name"], item.attrib["name"]), [])
            for enable in (each.attrib for each in item.iter("enable")):
                test: list[Any] = [enable["feature"]] if "feature" in enable else []
                if "member" in enable:
                    test = [enable["member"], self._value(enable["value"])]
                given = enable.get("version") or enable.get("extension") or enable["requires"]
                for provider in map(self.provider, given.split(",")):
                    ways += [way for way in [[provider, *test]] if way not in ways]
        return found


def _capability_names(grammar: dict[str, Any]) -> dict[str, str]:
    """From each alias to the name in numbers.txt."""
    (kind,) = (each for each in grammar["operand_kinds"] if each["kind"] == "Capability")
    return {
        alias: name_of(item, "enumerant")
        for item in kind["enumerants"]
        for alias in (item["enumerant"], *item.get("aliases", ()))
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("docs", type=Path)
    parser.add_argument("headers", type=Path)
    arguments = parser.parse_args()
    xml = (arguments.docs / "xml" / "vk.xml").read_text("utf-8")
    grammar = arguments.headers / "include" / "spirv" / "unified1" / "spirv.core.grammar.json"
    registry = VkXml(ElementTree.fromstring(xml))
    for version in _VERSIONS:
        registry.add_version(version)
    for extension in _BEYOND_SPIRV:
        registry.provider(extension)
    tables = {
        "spirv": registry.spirv(_capability_names(json.loads(grammar.read_bytes()))),
        "providers": registry.providers,
        "structs": registry.structs,
    }
    revision = re.findall(r"VK_HEADER_VERSION</name> (\d+)", xml)[0]
    about = f"From revision {revision} of vk.xml. Written by tools/vulkan_registry.py; do not edit."
    parts = [f'"about": "{about}"']
    for title, table in tables.items():
        rows = (f'"{name}": {json.dumps(row)}' for name, row in sorted(table.items()))
        parts.append(f'"{title}": {{\n' + ",\n".join(rows) + "\n}")
    print("{", ",\n".join(parts), "}", sep="\n")


if __name__ == "__main__":
    main()
