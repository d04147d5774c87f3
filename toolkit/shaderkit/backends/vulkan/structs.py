"""Vulkan structs whose nested parts stay alive.

The `vulkan` package frees what a struct points to once a nested struct is copied into its parent.
"""

from functools import cache
from typing import Any

import vulkan as vk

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


def text_of(field: Any) -> str:
    return field if isinstance(field, str) else str(ffi.string(field).decode(errors="replace"))
