"""Vulkan structs whose nested parts stay alive.

The `vulkan` package frees what a struct points to once a nested struct is copied into its parent.
"""

import ctypes
from collections.abc import Collection
from functools import cache
from typing import Any

import vulkan as vk

from shaderkit.backends.vulkan.support import members_of, table

ffi: Any = vk.ffi


class Structs:
    """Holds all that it made until it is dropped."""

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def new(self, name: str, **fields: Any) -> Any:
        """A pointer to a `Vk<name>`, with its `sType` set."""
        if (kind := _structure_type(name)) is not None:
            fields["sType"] = kind
        return self._keep(ffi.new(f"Vk{name} *", fields))

    def generated(self, name: str, count: int = 1) -> Any:
        """An array of a struct of vk.json, which may be newer than the package."""
        layout, (kind, _) = _layout(name), table("structs")[name]
        return self._keep((layout * count)(*(layout(kind) for _ in range(count))))

    def extensions(self, names: Collection[str]) -> dict[str, Any]:
        """The fields that enable them."""
        texts = self.array("char *", list(map(self.text, sorted(names))))
        return {"enabledExtensionCount": len(names), "ppEnabledExtensionNames": texts}

    def array(self, element: str, items: list[Any]) -> Any:
        return self._keep(ffi.new(f"{element}[]", items)) if items else ffi.NULL

    def text(self, text: str) -> Any:
        return self._keep(ffi.new("char[]", text.encode()))

    def data(self, data: bytes, element: str = "char") -> Any:
        return self._keep(ffi.from_buffer(f"{element}[]", self._keep(bytearray(data))))

    def _keep(self, value: Any) -> Any:
        self._kept.append(value)
        return value


@cache
def _structure_type(name: str) -> int | None:
    """The package's constructors know each struct's `sType`."""
    return getattr(getattr(vk, f"Vk{name}")(), "sType", None)


@cache
def _layout(name: str) -> type[ctypes.Structure]:
    header = [("sType", ctypes.c_uint32), ("pNext", ctypes.c_void_p)]
    words = [(member, ctypes.c_uint32) for member in members_of(name)]
    return type(name, (ctypes.Structure,), {"_fields_": header + words})


def pointer_to(generated: Any) -> Any:
    """It does not keep the struct alive."""
    return ffi.cast("void *", ctypes.addressof(generated))


def text_of(field: Any) -> str:
    return field if isinstance(field, str) else str(ffi.string(field).decode(errors="replace"))
