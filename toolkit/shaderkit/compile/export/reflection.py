"""NAME.json: what a host needs to know to run the files beside it."""

import json
import math
from collections.abc import Mapping
from typing import Any

from shaderkit.compile.tools.dawn import UNCHECKED
from shaderkit.model.artifact import (
    Artifact,
    Constant,
    EntryPoint,
    Layout,
    Resource,
    Slot,
    Specialization,
)

SCHEMA = 1
_CHECKERS = {
    "spirv": ["spirv-val"],
    "glsl": ["glslang"],
    "wgsl-naga": ["naga"],
    "wgsl": ["naga", "dawn"],
}
_OF_THIS_MACHINE = ("checked_by", "validated")
"""Keys that depend on the installed tools, and so never make a file stale."""


def section(artifact: Artifact, stem: str) -> dict[str, Any]:
    """For one target. Files are named as seen from the reflection's own folder."""
    stem = stem.rpartition("/")[2]
    checkers = _CHECKERS.get(artifact.target, [])
    unchecked = UNCHECKED in artifact.warnings
    fields = {
        "files": [stem + suffix for suffix in artifact.files],
        "validated": bool(checkers) and not unchecked,
        "checked_by": ["naga"] if unchecked else checkers,
        "entry_points": [_entry_point(entry, stem) for entry in artifact.entry_points],
        "resources": [_resource(resource) for resource in artifact.resources],
        "constants": [_constant(constant) for constant in artifact.constants],
    }
    sizes = artifact.buffer_sizes
    optional = {
        "specializations": [_specialization(each) for each in artifact.specializations],
        "compiler_options": list(artifact.compiler_options),
        "buffer_sizes": sizes and {"binding": sizes.binding, "buffers": list(sizes.buffers)},
    }
    return fields | {key: value for key, value in optional.items() if value}


def agree(stored: Mapping[str, Any], fresh: Mapping[str, Any]) -> bool:
    keys = {*fresh, "specializations"}.difference(_OF_THIS_MACHINE)
    return all(stored.get(key) == fresh.get(key) for key in keys)


def document(source: str, variant: Mapping[str, Any], sections: Mapping[str, Any]) -> bytes:
    targets = dict(sorted(sections.items()))
    fields = {"schema": SCHEMA, "source": source, "variant": dict(variant), "targets": targets}
    return json.dumps(fields, indent=2).encode() + b"\n"


def sections_of(data: bytes) -> dict[str, Any]:
    """Nothing, unless it is a file that `document` could have written."""
    try:
        fields = json.loads(data)
        targets = dict(fields["targets"])
        names = [name + "" for listed in targets.values() for name in listed["files"]]
        return targets if fields["schema"] == SCHEMA and names else {}
    except (ValueError, KeyError, TypeError):
        return {}


def source_of(data: bytes) -> str:
    return str(json.loads(data).get("source"))


def _entry_point(entry: EntryPoint, stem: str) -> dict[str, Any]:
    return {
        "name": entry.name,
        "symbol": entry.symbol,
        "file": stem + entry.file,
        "workgroup_size": list(entry.workgroup_size),
        "workgroup_bytes": entry.workgroup_bytes,
        "resources": list(entry.resources),
        "needs": sorted(entry.needs),
    }


def _specialization(specialization: Specialization) -> dict[str, Any]:
    return {
        "entry_point": specialization.entry_point,
        "constants": dict(specialization.constants),
        "workgroup_size": list(specialization.workgroup_size),
        "workgroup_bytes": specialization.workgroup_bytes,
    }


def _resource(resource: Resource) -> dict[str, Any]:
    group, binding = resource.address or (None, None)
    return {
        "names": list(resource.names),
        "kind": resource.kind,
        "set": group,
        "binding": binding,
        "writable": resource.writable,
        "array_length": resource.length,
        "loose": resource.loose,
        "min_size": resource.min_size,
        "slots": [_slot(slot) for slot in resource.slots],
        "layout": _layout(resource.layout),
    }


def _slot(slot: Slot) -> dict[str, Any]:
    if slot.kind == "push":
        return {"kind": "push"}
    fields = {
        "kind": slot.kind,
        "set": slot.group,
        "binding": slot.binding,
        "writable": slot.writable,
    }
    return fields if slot.count is None else {**fields, "count": slot.count}


def _layout(layout: Layout) -> dict[str, Any]:
    fields: dict[str, Any] = {"kind": layout.kind, "size": layout.size}
    if layout.element:
        return fields | {
            "count": layout.count,
            "stride": layout.stride,
            "element": _layout(layout.element),
        }
    if layout.kind == "scalar":
        return fields | {"dtype": layout.dtype}
    members = [{"name": m.name, "offset": m.offset, **_layout(m.layout)} for m in layout.members]
    return fields | {"members": members}


def _constant(constant: Constant) -> dict[str, Any]:
    def plain(number: Any) -> Any:
        return number if number is None or math.isfinite(number) else str(number)

    fields = {"name": constant.name, "id": constant.id, "dtype": constant.dtype}
    fields |= {"default": plain(constant.default), "fixed": constant.key is None}
    return fields | ({"key": constant.key} if constant.key else {"value": plain(constant.value)})
